//go:build unix

package sandboxlocal

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/executor"
	"github.com/cordon/cordon/sdk"
)

// standIn is the Seatbelt runner with a script in the place of sandbox-exec. It confines nothing.
type standIn string

func (s standIn) Confine(_ context.Context, argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	c, err := seatbelt{}.confine(argv, policy)
	c.Argv[0] = string(s)
	return c, err
}

func TestANestedSandboxExecMessageIsTheCommandsOwn(t *testing.T) {
	const refusal = `echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71`
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Fatal(err)
	}
	run := func(runner string) (sdk.Outcome, string, error) {
		program := filepath.Join(t.TempDir(), "sandbox-exec")
		if err := os.WriteFile(program, []byte("#!/bin/sh\n"+runner), 0o755); err != nil {
			t.Fatal(err)
		}
		e := executor.New(standIn(program), executor.Options{Bash: bash})
		defer func() { _ = e.Close() }()
		var out strings.Builder
		cmd := sdk.Command{Script: `echo started; echo >&3 && echo leaked; ` + refusal, Dir: "/", Policy: probePolicy}
		outcome, err := e.Run(t.Context(), cmd, sdk.Streams{Stdout: &out})
		return outcome, out.String(), err
	}
	if outcome, out, err := run(`shift 3; exec "$@"`); err != nil || outcome.ExitCode != 71 || out != "started\n" {
		t.Errorf("the command's own failure: %+v, %q, %v", outcome, out, err)
	}
	if _, out, err := run(refusal); sdk.CodeOf(err) != sdk.ErrSandboxUnavailable || out != "" {
		t.Errorf("the runner's failure: %q, %v", out, err)
	}
}
