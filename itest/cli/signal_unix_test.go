//go:build unix

package cli

import (
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestExecPassesSignalsOn(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		cmd := e.Command("exec", "--", "bash", "-c", `trap 'exit 5' TERM; touch started; while :; do sleep 0.05; done`)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		e.Eventually("the program starts", func() bool { return e.Exists("started") })
		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		_ = cmd.Wait()
		if got := cmd.ProcessState.ExitCode(); got != 5 {
			t.Errorf("exit status %d, want the 5 of the program's own handler", got)
		}
	})
}

func TestRunEndsWhenItsReaderDoes(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Setenv("CORDON", e.Bin+"/cordon")
		got := e.Sh(`"$CORDON" run -- yes | head -n 1; echo "${PIPESTATUS[0]}"`)
		if want := "y\n141\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestRunStartsReadOnlyInTheHomeFolder(t *testing.T) {
	e := harness.New(t)
	cmd := e.Command("run", "--", "touch x")
	cmd.Dir = e.Home
	if r := e.Finish(cmd); r.Code != 1 || !strings.Contains(r.Stderr, "--workspace") {
		t.Errorf("want a denial, and a notice that names --workspace: %s", r)
	}
	e.WantMissing(e.Home + "/x")
}
