package laststep

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/cordon/cordon/internal/executor/reaper"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/timerslack"
)

// name is the step's first argument.
const name = "cordon-inside-the-sandbox"

// These exit statuses are a shell's.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// Before returns argv behind the step.
// A command that runs on a terminal under a runner must start with it.
func Before(argv []string) ([]string, error) {
	self, err := os.Executable()
	return append([]string{self, name}, argv...), err
}

func init() {
	if len(os.Args) < 3 || os.Args[1] != name {
		return
	}
	if !reaper.IsShielded() {
		_, _ = os.Stderr.WriteString("cordon: this process is not inside a sandbox of `cordon exec`, so nothing ran\n")
		os.Exit(launch.FailureExit)
	}
	os.Exit(execute(os.Args[2:]))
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
