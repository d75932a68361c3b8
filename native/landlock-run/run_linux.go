package main

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/become"
	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/internal/linux/launch"
)

// deviceNodes is never granted: a node for the disk would be a way around every rule.
const deviceNodes = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK

func run() error {
	order, err := launch.Take()
	if err != nil {
		return err
	}
	o, err := parse(order.Args)
	if err != nil {
		return err
	}
	abi, err := landlock.Detect()
	if err != nil {
		return err
	}
	if err := restrict(abi, o); err != nil {
		return err
	}
	if o.probe {
		return probe(abi)
	}
	if abi.Partial() {
		_, _ = os.Stderr.WriteString(landlock.PartialNotice + "\n")
	}
	return become.Program(o.argv, order.Env, nil)
}

func restrict(abi landlock.ABI, o options) error {
	var connect uint64
	if o.sockets {
		connect = abi.Bit(landlock.PathSockets)
	}
	rules, err := landlock.NewRuleset(abi.Rights()|connect, abi.Bit(landlock.Signals))
	if err != nil {
		return launch.Failure("cannot create a ruleset", err)
	}
	writeRights := abi.Rights() &^ deviceNodes
	for _, g := range o.grants {
		rights := landlock.ReadRights | connect
		if g.write {
			rights = writeRights | connect
		} else if g.listOnly {
			rights = unix.LANDLOCK_ACCESS_FS_READ_DIR
		}
		if err := rules.Grant(g.path, rights, o.exact); err != nil && !g.optional {
			return launch.Failure("cannot grant "+strconv.Quote(g.path), err)
		}
	}
	for fd := 0; o.stdio && fd <= 2; fd++ {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err == nil && flags&unix.O_ACCMODE != unix.O_RDONLY {
			// Pipes and sockets cannot be granted, and need no grant.
			_ = rules.GrantOpen(fd, writeRights)
		}
	}
	if err := rules.Enforce(); err != nil {
		return launch.Failure("cannot enforce the ruleset", err)
	}
	return launch.DropPrivilege()
}

// probe runs under a ruleset with no grants, where even the root folder must be closed.
func probe(abi landlock.ABI) error {
	if _, err := unix.Open("/", unix.O_RDONLY|unix.O_CLOEXEC, 0); !errors.Is(err, unix.EACCES) {
		return errors.New("the kernel accepted a ruleset and does not enforce it")
	}
	verdict := landlock.ProbeFull
	if abi.Partial() {
		verdict = landlock.ProbePartial
	}
	_, err := os.Stdout.WriteString(verdict + "\n")
	return err
}
