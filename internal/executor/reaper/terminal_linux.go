package reaper

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/seccomp"
)

// On a terminal, Ctrl-C reaches the runner as well as the command, and a runner
// such as bwrap would die of it and take the command along. So the runner starts
// with those signals ignored, and a last step inside the sandbox restores them.
// No shell can do that, so the step is this program again: see package laststep.
//
// The step runs nothing unless it descends from a runner that a reaper started.
// The proof is a seccomp filter, which no argument, variable or descriptor can imitate.

// The filter answers a prctl option that no kernel has with an errno that no kernel uses.
const (
	markOption = 0x436f7264
	markErrno  = unix.Errno(0xc0d)
)

// KeyboardSignals are those that a runner on a terminal ignores.
var KeyboardSignals = []os.Signal{syscall.SIGINT, syscall.SIGQUIT}

// shieldRunner lasts for the rest of the reaper's life, and needs the thread that forks the runner.
func shieldRunner() error {
	signal.Ignore(KeyboardSignals...)
	_, err := seccomp.Join(
		seccomp.Native(seccomp.Allow),
		seccomp.If(unix.SYS_PRCTL, seccomp.Arg(0), seccomp.If(markOption, seccomp.Errno(markErrno)), seccomp.Allow),
		seccomp.Allow,
	).Install(0)
	return err
}

// IsShielded reports whether this process descends from such a runner.
func IsShielded() bool { return errors.Is(unix.Prctl(markOption, 0, 0, 0, 0), markErrno) }
