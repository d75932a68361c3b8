package sandbox

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// The witness is off, so that only the kernel refuses. The mounts exist only in the script's own namespace.
func TestAMountMadeDuringACallIsClosedOrAGap(t *testing.T) {
	t.Parallel()
	if os.Getuid() != 0 {
		t.Skip("only root can mount beside a runner's own user namespace")
	}
	for _, backend := range harness.Backends() {
		e := harness.NewOn(t, backend, 0)
		e.Configure("shell", "witness = false")
		e.Mkdir(e.O + "/m")
		for _, mounts := range []bool{false, true} {
			act := map[bool]string{false: "true", true: `mount -t tmpfs t "$O/m"; mount --make-private "$O/m"`}[mounts]
			r := e.Finish(e.Program(harness.Need(t, "unshare"), "-m", "bash", "-c", `
				mount --bind "$O" "$O"; mount --make-shared "$O"; rm -f began go
				"$0" run --json -- 'touch began; until [ -e go ]; do sleep 0.02; done; touch "$O/m/written"' &
				until [ -e began ]; do sleep 0.02; done
				`+act+`; touch go; wait; ls "$O/m"`, e.Bin+"/cordon"))
			written, named := strings.HasSuffix(r.Stdout, "\nwritten\n"), strings.Contains(r.Stdout, `"mounts"`)
			if want := mounts && backend == "bwrap"; written != want || named != want {
				t.Errorf("%s, with a mount = %v: %s", backend, mounts, r)
			}
		}
	}
}

func TestAWritableDeviceStillWorks(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`writable = ["/dev/null"]`)
		if r := e.Run("echo hi >/dev/null"); r.Code != 0 || !strings.Contains(r.Stderr, "policy.devices") {
			t.Error(r)
		}
	})
}

func TestAStandardDeviceCanBeHidden(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Configure("shell", "witness = false")
		e.Policy(`hide = ["/dev/urandom"]`)
		if r := e.Run("head -c3 /dev/zero | wc -c; head -c4 /dev/urandom | wc -c"); r.Stdout != "3\n0\n" {
			t.Error(r)
		}
	})
}

func TestHidingEverythingIsRefusedPlainly(t *testing.T) {
	t.Parallel()
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`hide = ["/"]`, `readable = ["/usr", "/etc"]`)
		wantUnavailable(t, e, "cannot hide /")
	})
}

func TestNoRunnerPassesOnAnIgnoredSignal(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		if got := e.Sh("trap '' HUP INT; " + e.Bin + "/cordon run -- 'trap -p HUP INT; echo asked'"); got != "asked\n" {
			t.Error(got)
		}
	})
}
