package main

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/become"
	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/linux/netclose"
)

// enter returns only if it fails.
func enter(o options, env []string) error {
	dir, err := unix.Getwd()
	if err != nil {
		return launch.Failure("cannot find the working folder", err)
	}
	if err := o.plan.Build(); err != nil {
		return err
	}
	if o.shared {
		if err := shutOthersOut(); err != nil {
			return launch.Failure("cannot keep other sandboxes' processes out of reach", err)
		}
	}
	if err := launch.DropPrivilege(); err != nil {
		return err
	}
	if o.closeSockets {
		if err := netclose.Thread(o.reachable, false); err != nil {
			return err
		}
	}
	if err := unix.Chdir(dir); err != nil {
		return launch.Failure("cannot enter "+strconv.Quote(dir), err)
	}
	return become.Program(o.argv, env, func() { o.report("started") })
}

// shutOthersOut enters a Landlock domain that forbids nothing new. The domain itself is the point: a
// process in a domain cannot trace one outside it, read its memory, or follow its links in /proc.
func shutOthersOut() error {
	abi, err := landlock.Detect()
	if err != nil {
		return err
	}
	if abi.RefusesRenames() {
		return errors.New("this kernel's Landlock would fail every rename between folders")
	}
	rules, err := landlock.NewRuleset(unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK|abi.Bit(landlock.Refer), 0)
	if err != nil {
		return err
	}
	if err := rules.Grant("/", abi.Bit(landlock.Refer), true); err != nil {
		return err
	}
	return rules.Enforce()
}

// report writes a line to the status descriptor, which the program must not inherit.
func (o options) report(word string) {
	if o.status != 0 {
		unix.CloseOnExec(o.status)
		_, _ = unix.Write(o.status, []byte(word+"\n"))
	}
}
