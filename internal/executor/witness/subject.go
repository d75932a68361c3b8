package witness

import (
	"os"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// Profile says which filter a command needs. Every profile stops keystroke injection.
type Profile struct {
	// Shared keeps a command from changing the limits of the first process of a pid namespace that others use too.
	Shared bool
	// Limited keeps a command from starting a process in another cgroup.
	Limited bool
	// SharesGroup says that a command starts in its caller's process group.
	SharesGroup bool
	// Watch reports mutating calls. Without it the fields below mean nothing.
	Watch bool
	// Reads also watches opens for reading, for a policy that hides something.
	Reads bool
	// Network also watches datagrams and the making of sockets.
	Network bool
	// Guard makes the witness carry out metadata changes itself, which closes the metadata gap. It also
	// closes every way to make a call unseen.
	Guard bool
	// MountsEnforce says that mounts enforce every rule for a path that exists. The mode,
	// owner and times of a file that the command has open are then left to them, unreported.
	MountsEnforce bool
}

// Subject is a command to watch.
type Subject struct {
	Policy sdk.Policy
	// Argv is what the runner was asked to run. Everything before its exec is the runner's own set-up.
	Argv []string
	// Refusal is the errno that the runner's own denials have.
	Refusal syscall.Errno
	// Stdio and ConfigHome are as in [denial.Judge] and [denial.Ledger].
	Stdio      []string
	ConfigHome string
	// Reaper is the pid of the process that all of the command's descend from.
	Reaper int
	// ScopesSignals says that a runner without a pid namespace refuses signals to any other process.
	ScopesSignals bool
	// Group is set if the command starts in this process's group.
	Group *Group
	// Starting, if set, is called while the runner waits to become the command.
	Starting func()
	// Dialing maps loopback ports to a function that is given each socket which the command is about to connect there.
	Dialing map[uint16]func(socket *os.File)
	// Reserved reports whether a port of the command's network is a way out for some command, and so not a server's.
	Reserved func(port uint16) bool
}

// Group describes a process group that a command shares with its caller.
type Group struct {
	// Scoped says that the kernel keeps the command's signals from the rest of the group.
	Scoped bool
	// HasTerminal says that the group has a controlling terminal, by which a job can be suspended anyway.
	HasTerminal bool
}

// Account is what the witness saw.
type Account struct {
	// Started says that the runner got as far as starting the command. Ran says that the command did something.
	Started, Ran bool
	Denials      []sdk.Denial
	Obstacles    []sdk.Obstacle
	// Wanted are reads that got an [sdk.StandIn], by processes that may have needed the secret.
	// SpareKeys are those of keys, by an ssh that had an agent to ask instead. Neither is among the denials.
	Wanted, SpareKeys []sdk.Denial
	// Signal is what killed the command's first process, where the kernel tells (Linux 6.15).
	Signal syscall.Signal
	// MissedPort says that the command tried a loopback port on which nothing in its network listened.
	MissedPort bool
}
