package plugins

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// buildRunner builds a copy of the example outside the tree, as its own module.
func buildRunner(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(harness.Repo(t)+"/examples/runner-plugin")); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"mod", "edit", "-replace", "github.com/cordon/cordon=" + harness.Repo(t)},
		{"build", "-o", "built"},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	binary, err := os.ReadFile(dir + "/built")
	if err != nil {
		t.Fatal(err)
	}
	return string(binary)
}

func TestARunnerFromAnotherModuleIsSwappedInByHCL(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	harness.Need(t, "unshare")
	harness.Need(t, "setpriv")
	binary := buildRunner(t)
	// Where bwrap works, user namespaces do.
	harness.On(t, "bwrap", func(t *testing.T, e *harness.Env) {
		path := e.WriteMode(e.O+"/runner", binary, 0o755)
		e.Plugin(sdk.SeamSandbox, fmt.Sprintf("plugin \"sandbox\" \"mine\" {\n path = %q\n sha256 = \"%x\"\n}", path, sha256.Sum256([]byte(binary))))

		facts := e.JSON(`echo in >in; echo out >"$O/out"`)
		if facts.Sandbox.Backend != "unshare" || !facts.DeniedPath(e.O+"/out") {
			t.Errorf("got %+v", facts)
		}
		e.WantFile("in", "in\n")
		e.WantMissing(e.O + "/out")
		wantConforms(t, e, sdk.SeamSandbox, "write-outside metadata protect protect-parents vital proc capabilities signals")

		e.Policy(`network = "none"`)
		if facts := e.JSON("touch ran"); facts.Error.Code != "SANDBOX_UNAVAILABLE" {
			t.Errorf("a setting that it cannot enforce: %+v", facts)
		}
		e.Policy(`network = "allow"`)
		e.WriteMode(path, binary+"x", 0o755)
		if facts := e.JSON("touch ran"); !strings.Contains(facts.Error.Message, "sha256") {
			t.Errorf("a changed binary: %+v", facts)
		}
		e.WantMissing("ran")
	})
}
