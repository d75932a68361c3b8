//go:build limits

// Package limits holds the tests of the guest that scripts/test-limits.sh boots.
// They run as root, to look at cgroups from outside, and start Cordon as an ordinary user.
package limits

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

const (
	// user has a systemd of its own, and loner has none.
	user, loner = 1000, 1001

	cgroups = "/sys/fs/cgroup"
	// usersCgroup is the user's to write, and has no limit.
	usersCgroup = cgroups + "/user.slice/user-1000.slice/user@1000.service/init.scope"

	limits = `limits {
    memory    = "32 MB"
    processes = 40
  }`
	// hog takes 48 MiB in a child, and would then succeed.
	hog = `dd if=/dev/zero of=/dev/null bs=48M count=1 2>/dev/null; echo survived`
	// storm wants 60 processes at once, and succeeds whether it gets them or not.
	storm = `exec /fixtures/storm 60`

	killedLine = "[sandbox: killed for using more than 32 MiB of memory]"
)

// TestMain keeps the tests off a real machine, whose cgroups they would change.
func TestMain(m *testing.M) {
	if os.Getenv("CORDON_KERNEL_GUEST") == "" {
		fmt.Println("these tests run inside a guest: use make test-limits")
		os.Exit(1)
	}
	m.Run()
}

// limited returns a deployment with the limits above. When the test ends, no cgroup of Cordon's may be left.
func limited(t *testing.T, backend string, uid int) *harness.Env {
	t.Helper()
	e := harness.NewOn(t, backend, uid)
	e.Policy(limits, "caches = false")
	// Under emulation, starting plugins takes most of the time.
	for _, seam := range []sdk.Seam{sdk.SeamFS, sdk.SeamPresets, sdk.SeamApproval} {
		e.Plugin(seam, "")
	}
	t.Cleanup(func() { wantNoCgroups(t) })
	return e
}

// relimit replaces the limits block. It must be the last change to the deployment.
func relimit(e *harness.Env, block string) {
	e.Config(strings.Replace(e.Read(e.ConfigFile), limits, block, 1))
}

func eachRunner(t *testing.T, fn func(t *testing.T, e *harness.Env)) {
	t.Helper()
	for _, backend := range harness.Backends() {
		t.Run(backend, func(t *testing.T) { fn(t, limited(t, backend, user)) })
	}
}

// cordonsCgroups returns those whose names match a pattern.
func cordonsCgroups(pattern string) (found []string) {
	_ = filepath.WalkDir(cgroups, func(path string, d fs.DirEntry, err error) error {
		if matches, _ := filepath.Match(pattern, filepath.Base(path)); err == nil && d.IsDir() && matches {
			found = append(found, path)
		}
		return nil
	})
	return found
}

// commandsCgroups leaves out the scopes, which last as long as their helpers.
func commandsCgroups() []string {
	return slices.DeleteFunc(cordonsCgroups("cordon-[0-9]*"), func(path string) bool { return strings.HasSuffix(path, ".scope") })
}

func wantNoCgroups(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); len(cordonsCgroups("cordon-*")) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("cgroups were left: %q", cordonsCgroups("cordon-*"))
		}
	}
}

func hasGap(f harness.Facts) bool { return slices.Contains(f.Sandbox.Gaps, "limits") }

func wantKilled(t *testing.T, f harness.Facts) {
	t.Helper()
	if f.LimitHit != "memory" || f.Signal != "SIGKILL" || strings.Contains(f.Stdout.Text, "survived") {
		t.Errorf("it was not killed for its memory: %+v", f)
	}
}

func wantSurvived(t *testing.T, f harness.Facts) {
	t.Helper()
	if f.LimitHit != "" || f.ExitCode != 0 || !strings.HasSuffix(f.Stdout.Text, "survived\n") {
		t.Errorf("it did not run to its end: %+v", f)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
