//go:build unix

package executor

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

func holdForeground() foreground {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return foreground{}
	}
	if group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP); err != nil || group != unix.Getpgrp() {
		_ = tty.Close()
		return foreground{}
	}
	return foreground{tty}
}

// restore takes the terminal back from a process group that has ended. A shell in a pid namespace
// cannot give it back, because the group outside has no id in that namespace.
func (f foreground) restore() {
	if f.tty == nil {
		return
	}
	defer func() { _ = f.tty.Close() }()
	group, err := unix.IoctlGetInt(int(f.tty.Fd()), unix.TIOCGPGRP)
	if err != nil || group == unix.Getpgrp() || unix.Kill(-group, 0) == nil {
		return
	}
	signal.Ignore(unix.SIGTTOU)
	defer signal.Reset(unix.SIGTTOU)
	_ = unix.IoctlSetPointerInt(int(f.tty.Fd()), unix.TIOCSPGRP, unix.Getpgrp())
}
