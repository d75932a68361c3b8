package laststep

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/reaper"
	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/timerslack"
)

// The step's first argument is one of these. With the second it must scope signals.
const (
	name       = "cordon-inside-the-sandbox"
	scopedName = name + "-scoped"
)

// ScopesSignals reports whether the kernel lets the step keep `kill 0` from the rest of the process group.
func ScopesSignals() bool {
	abi, _ := landlock.Detect()
	return abi.Has(landlock.Signals)
}

// These exit statuses are a shell's.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// Before returns argv behind the step.
// A command that runs on a terminal under a runner must start with it.
func Before(argv []string) ([]string, error) {
	self, err := os.Executable()
	step := name
	if ScopesSignals() {
		step = scopedName
	}
	return append([]string{self, step}, argv...), err
}

func init() {
	if len(os.Args) < 3 || os.Args[1] != name && os.Args[1] != scopedName {
		return
	}
	if !reaper.IsShielded() {
		_, _ = os.Stderr.WriteString("cordon: this process is not inside a sandbox of `cordon exec`, so nothing ran\n")
		os.Exit(launch.FailureExit)
	}
	// Initialisation runs on one thread, which is the one that becomes the program.
	if os.Args[1] == scopedName {
		if err := launch.Failure("cordon: cannot confine the program's signals, so nothing ran", scopeSignals()); err != nil {
			_, _ = os.Stderr.WriteString(err.Error() + "\n")
			os.Exit(launch.FailureExit)
		}
	}
	os.Exit(execute(os.Args[2:]))
}

func scopeSignals() error {
	// A layer that does not grant REFER would break renames across folders.
	rules, err := landlock.NewRuleset(unix.LANDLOCK_ACCESS_FS_REFER, unix.LANDLOCK_SCOPE_SIGNAL)
	if err == nil {
		err = rules.Grant("/", unix.LANDLOCK_ACCESS_FS_REFER, true)
	}
	if err == nil {
		err = rules.Enforce()
	}
	return err
}

// execute returns only if the program cannot be run.
func execute(argv []string) (status int) {
	// A signal with a handler is back at its default after exec.
	signal.Notify(make(chan os.Signal, 1), reaper.KeyboardSignals...)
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
