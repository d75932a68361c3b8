package pods

import (
	"os/exec"
	"testing"
	"time"
)

func TestShortSleepsDoNotEndAPodEarly(t *testing.T) {
	t.Parallel()
	// Each sleep ends almost at once, as if a signal had cut it short.
	const interrupted = "read() { builtin read -r -t 0.02 -u 3 _; }\n"
	command := bashCommand("bash", interrupted+idleScript, t.TempDir()+"/activity", "2", "2", "2")
	began := time.Now()
	if out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	// Bash counts whole seconds, so a limit of two may be reached after one.
	if lasted := time.Since(began); lasted < time.Second {
		t.Errorf("the pod ended after %v", lasted)
	}
}
