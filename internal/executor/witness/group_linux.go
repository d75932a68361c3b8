package witness

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/seccomp"
)

// A program on a terminal shares its caller's process group, and a pid namespace does not keep `kill 0` from the rest of that.

var stopSignals = []uint32{uint32(unix.SIGTSTP), uint32(unix.SIGSTOP), uint32(unix.SIGTTIN), uint32(unix.SIGTTOU)}

// watchedKills is the filter's verdict on kill.
func (p Profile) watchedKills() seccomp.Program {
	var stopping seccomp.Program
	if p.SharesGroup {
		// A program that handles Ctrl-Z then stops itself, which must not wait for the witness, since that has stopped too.
		stopping = seccomp.IfAny(stopSignals, seccomp.Join(seccomp.Arg(0), seccomp.If(0, seccomp.Notify), seccomp.Allow))
	}
	// The reaper sends SIGCONT from under the filter, also between two commands.
	return seccomp.Join(seccomp.Arg(1), seccomp.If(uint32(unix.SIGCONT), seccomp.Allow), stopping, seccomp.Notify)
}

// noForeignGroupKills is for the calls of another ABI, which the witness does not see.
func (p Profile) noForeignGroupKills() seccomp.Program {
	if !p.SharesGroup {
		return nil
	}
	return seccomp.IfAny(foreignKills, seccomp.Join(seccomp.Arg(0), seccomp.If(0, seccomp.Errno(unix.EPERM)), seccomp.Allow))
}

// killGroup answers a signal to the caller's own group. It lets a program suspend its job, as an editor does for
// Ctrl-Z, so that the user's shell takes the terminal back.
func (c call) killGroup(sig unix.Signal) answer {
	group := c.subject.Group
	if own, err := unix.Getpgid(c.pid); group == nil || sig == 0 || err == nil && own != unix.Getpgrp() {
		return proceed
	}
	suspends := group.HasTerminal && (sig == unix.SIGTSTP || sig == unix.SIGTTIN || sig == unix.SIGTTOU)
	switch {
	case group.Scoped && group.HasTerminal && sig == unix.SIGSTOP:
		// The others get only what Ctrl-Z would send them.
		return result(errors.Join(unix.Kill(c.pid, sig), unix.Kill(0, unix.SIGTSTP)))
	case group.Scoped && suspends:
		return result(unix.Kill(0, sig))
	case group.Scoped || suspends:
		return proceed
	}
	return answer{errno: unix.EPERM}
}
