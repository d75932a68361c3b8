package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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

func TestExecSignalsNothingElseInItsGroup(t *testing.T) {
	t.Parallel()
	setsid := harness.Need(t, "setsid")
	if harness.LandlockABI() < 6 {
		t.Skip("this kernel's Landlock does not scope signals")
	}
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		r := e.Finish(e.Program(setsid, "-w", "bash", "-c", `trap 'echo hit' TERM
			"$0" exec -- bash -c 'sleep 600 & trap : TERM; until [ "$(</proc/$!/comm)" = sleep ]; do :; done; kill 0; wait $!; wait $!; echo own $?; exit 3'
			echo $?`, e.Bin+"/cordon"))
		if r.Stdout != "own 143\n3\n" {
			t.Error(r)
		}
	})
}

func TestExecPassesOnTheUsersSignals(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		cmd := e.Command("exec", "--", "bash", "-c", "trap 'exit 5' USR1; touch ready; while :; do sleep 0.05; done")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		e.Eventually("the program runs", func() bool { return e.Exists("ready") })
		_ = cmd.Process.Signal(syscall.SIGUSR1)
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 5 {
			t.Error(cmd.ProcessState)
		}
	})
}

func TestSeparateRunsHaveOtherPids(t *testing.T) {
	t.Parallel()
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		for _, verb := range []string{"run", "exec"} {
			pids := map[string]bool{}
			for range 3 {
				pids[e.Cordon(verb, "--", "bash", "-c", "echo $(($$ / 100))").Stdout] = true
			}
			if len(pids) == 1 {
				t.Errorf("%s: always %v", verb, pids)
			}
		}
	})
}

func TestNoCommandRemovesAMessageQueue(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		call := func(code string) string {
			return `python3 -c 'import ctypes, os; rt, name = ctypes.CDLL("librt.so.1"), b"/` + filepath.Base(e.Dir) + `"; print(` + code + `)'`
		}
		e.Sh(call("rt.mq_open(name, os.O_CREAT, 0o600, None)"))
		if inside, outside := e.Run(call("rt.mq_unlink(name)")).Stdout, e.Sh(call("rt.mq_unlink(name)")); inside != "-1\n" || outside != "0\n" {
			t.Errorf("removing it gave %q inside, and then %q outside", inside, outside)
		}
	})
}

func TestOnlyADeadServicesSocketIsAnOrdinaryFile(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Setenv("SCREENDIR", e.Mkdir("screens"))
		e.Sh(`python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("screens/dead")'`)
		if r := e.Run("rm screens/dead"); r.Code != 0 {
			t.Error(r)
		}
		serve(t, e.W+"/screens/live")
		if err := errors.Join(os.Chown(e.W+"/screens/live", e.UID, -1), os.Chmod(e.W+"/screens/live", 0o400)); err != nil {
			t.Fatal(err)
		}
		e.Run("mv screens/live moved")
		e.WantMissing("moved")
	})
}
