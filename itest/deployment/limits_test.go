package deployment

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// withNoCgroup keeps Cordon from making one on this machine. The tests of itest/limits have real ones, in a guest.
func withNoCgroup(t *testing.T) *harness.Env {
	e := harness.New(t)
	e.Setenv("CORDON_CGROUP", e.O)
	return e
}

func TestLimitsThatCannotBeEnforcedAreAGap(t *testing.T) {
	t.Parallel()
	e := withNoCgroup(t)
	want := func(gap bool, flags ...string) {
		t.Helper()
		f := e.JSON("true", flags...)
		if f.ExitCode != 0 || slices.Contains(f.Sandbox.Gaps, "limits") != gap || gap && f.Sandbox.Enforcement != "partial" || f.Usage != (harness.Usage{}) {
			t.Errorf("%q gave %+v", flags, f)
		}
	}
	want(false)
	want(true, "--cpus=2")
	if r := e.Cordon("exec", "--memory=1G", "--", "true"); r.Code != 0 || !strings.Contains(r.Stderr, "limits") {
		t.Errorf("exec: %s", r)
	}

	e.Policy(`limits { memory = "4 GB" }`)
	want(true)
	want(true, "--mode=danger-full-access")
	if r := e.Cordon("doctor"); !strings.Contains(r.Stdout, "4 GiB of memory\n  NOT ENFORCED") || !strings.Contains(r.Stdout, "Fix: ") {
		t.Errorf("doctor: %s", r)
	}
	if r := e.MCP().Bash("true"); !strings.Contains(r.Context, "4 GiB of memory") {
		t.Errorf("the model is told: %s", r.Context)
	}
	e.Plugin(sdk.SeamShell, `plugin "shell" "bash-local" {}`)
	want(true)
}

func TestRequiringFullEnforcementRefusesLimitsThatWouldNotHold(t *testing.T) {
	t.Parallel()
	e := withNoCgroup(t)
	e.Policy("require_full_enforcement = true")
	if f := e.JSON("true", "--mode=danger-full-access"); f.ExitCode != 0 {
		t.Fatalf("with no limits: %+v", f)
	}
	for _, mode := range []string{"workspace-write", "danger-full-access"} {
		if f := e.JSON("touch ran", "--mode", mode, "--processes=100"); f.Error.Code != "SANDBOX_UNAVAILABLE" || !strings.Contains(f.Error.Message, "limits") {
			t.Errorf("under %s: %+v", mode, f)
		}
	}
	e.WantMissing("ran")
}

func TestAProfileOverlaysLimitsAndAFlagOnlyLowersThem(t *testing.T) {
	t.Parallel()
	e := withNoCgroup(t)
	e.Policy("limits {\n memory = \"4G\"\n processes = 2048\n cpus = 2\n}")
	e.Block("profile \"small\" {\n policy {\n limits { cpus = 0.5 }\n }\n}")
	r := e.Run("true", "--profile=small", "--memory=1G", "--memory=2G", "--processes=4096")
	if !strings.Contains(r.Stderr, "runs with 1 GiB of memory, 2048 processes, 0.5 CPUs") {
		t.Error(r)
	}
	if r = e.Run("true", "--memory=1G"); strings.Contains(r.Stderr, "can only lower") {
		t.Error(r)
	}
}

func TestAnUnclearLimitIsALoadError(t *testing.T) {
	t.Parallel()
	e := withNoCgroup(t)
	if r := e.Run("touch ran", "--memory=512"); r.Code != 125 || !strings.Contains(r.Stderr, `"512MiB"`) {
		t.Error(r)
	}
	e.Policy("limits {\n memory = 4096\n processes = 0\n cpus = \"200%\"\n disk = \"1G\"\n}")
	r := e.Run("touch ran")
	for _, part := range []string{"INVALID_CONFIG", "4 problems", "deploy.hcl:4:", "has no unit", "from 1 to", "such as 2 or 0.5", `"disk"`} {
		if !strings.Contains(r.Stderr, part) {
			t.Errorf("%q is missing from: %s", part, r)
		}
	}
	e.WantMissing("ran")
}
