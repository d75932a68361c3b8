package reaper

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/linux/seccomp"
	"github.com/cordon/cordon/internal/timerslack"
)

// On a terminal, Ctrl-C reaches the runner as well as the command, and a runner
// such as bwrap would die of it and take the command along. So the runner starts
// with those signals ignored, and a last step inside the sandbox restores them.
// No shell can do that, so the step is this program again.
//
// The step runs nothing unless it descends from a runner that a reaper started.
// The proof is a seccomp filter, which no argument, variable or descriptor can imitate.

// lastStep is the step's first argument.
const lastStep = "cordon-inside-the-sandbox"

// The filter answers a prctl option that no kernel has with an errno that no kernel uses.
const (
	markOption = 0x436f7264
	markErrno  = unix.Errno(0xc0d)
)

// The step's exit statuses. The last two are a shell's.
const (
	exitRefused       = 125
	exitNotExecutable = 126
	exitNotFound      = 127
)

var keyboardSignals = []os.Signal{syscall.SIGINT, syscall.SIGQUIT}

// shieldRunner lasts for the rest of the reaper's life, and needs the thread that forks the runner.
func shieldRunner() error {
	signal.Ignore(keyboardSignals...)
	_, err := seccomp.Join(
		seccomp.Native(seccomp.Allow),
		seccomp.If(unix.SYS_PRCTL, seccomp.Arg(0), seccomp.If(markOption, seccomp.Errno(markErrno)), seccomp.Allow),
		seccomp.Allow,
	).Install(0)
	return err
}

func isShielded() bool { return errors.Is(unix.Prctl(markOption, 0, 0, 0, 0), markErrno) }

// Unshielded returns argv behind the step that restores the keyboard's signals.
// A command that runs on a terminal under a runner must start with it.
func Unshielded(argv []string) ([]string, error) {
	self, err := os.Executable()
	return append([]string{self, lastStep}, argv...), err
}

func init() {
	if len(os.Args) < 3 || os.Args[1] != lastStep {
		return
	}
	if !isShielded() {
		_, _ = os.Stderr.WriteString("cordon: this process is not inside a sandbox of `cordon exec`, so nothing ran\n")
		os.Exit(exitRefused)
	}
	os.Exit(execute(os.Args[2:]))
}

// execute returns only if the program cannot be run.
func execute(argv []string) (status int) {
	// A signal with a handler is back at its default after exec.
	signal.Notify(make(chan os.Signal, 1), keyboardSignals...)
	program, err := exec.LookPath(argv[0])
	if err == nil || errors.Is(err, exec.ErrDot) {
		timerslack.Usual(func() { err = syscall.Exec(program, argv, os.Environ()) })
	}
	_, _ = os.Stderr.WriteString(launch.Failure("cordon: cannot run "+strconv.Quote(argv[0]), err).Error() + "\n")
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return exitNotFound
	}
	return exitNotExecutable
}
