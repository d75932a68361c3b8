//go:build kernels

package kernels

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

const (
	// doctorCannotShare and resultCannotShare are how doctor and a call's result say that calls share no machine.
	doctorCannotShare = "cannot share their ports or processes"
	resultCannotShare = "cannot reach the ports or processes of the session's running jobs"

	fetch = "busybox wget -qO- http://127.0.0.1:8123/page"
)

// serving starts a session with a closed network, and in it a job that answers fetch.
func serving(t *testing.T, e *harness.Env) (c *harness.Client, job string) {
	t.Helper()
	e.Policy(`network = "none"`)
	e.Write("page", "hello\n")
	c = e.MCP()
	job = c.Call("bash", harness.Args{
		"command":           `busybox httpd -f -p 127.0.0.1:8123 & echo $! > pid; until ` + fetch + ` > fetched; do sleep 0.1; done; touch ready; wait $!`,
		"run_in_background": true,
	}).Facts.JobID
	e.Eventually("the job is ready", func() bool { return e.Exists("ready") })
	e.WantFile("fetched", "hello\n")
	return c, job
}

// onDefaultChain checks, as each user, that the default chain confines with the namespace runner, and goes on with fn.
func onDefaultChain(t *testing.T, fn func(t *testing.T, e *harness.Env)) {
	t.Helper()
	harness.On(t, "", func(t *testing.T, e *harness.Env) {
		slim(e, "")
		if got := confines(t, e).Sandbox; got.Backend != "namespace" || got.Enforcement != "full" {
			t.Fatalf("got %+v, want namespace, in full", got)
		}
		fn(t, e)
	})
}

func TestOldKernelExecSignalsNothingElseInItsGroup(t *testing.T) {
	e := harness.NewOn(t, "namespace", 0)
	slim(e, "")
	r := e.Finish(e.Program("busybox", "setsid", "bash", "-c", `trap 'echo hit' TERM; "$0" exec -- bash -c 'kill 0; echo $?'; echo ended`, e.Bin+"/cordon"))
	if r.Stdout != "1\nended\n" || strings.Contains(r.Stderr, "signals") {
		t.Error(r)
	}
}

func TestOldKernelCallsShareAMachine(t *testing.T) {
	onDefaultChain(t, func(t *testing.T, e *harness.Env) {
		if r := e.Cordon("doctor"); r.Code != 0 || strings.Contains(r.Stdout, doctorCannotShare) {
			t.Errorf("doctor: %s", r)
		}
		c, job := serving(t, e)
		if r := c.Bash(fetch + `; cat /proc/$(<pid)/comm /proc/$(<pid)/cwd/page`); r.Facts.Stdout.Text != "hello\nbusybox\n" {
			t.Errorf("want the job's port and its name, and no way through it to the files: %s", r.Text)
		}
		// Sharing takes a Landlock domain, which must not stop a rename between folders.
		if r := c.Bash(`mkdir c d && touch c/f && ln c/f d/f && kill $(<pid)`); r.Facts.ExitCode != 0 {
			t.Fatal(r.Text)
		}
		if r := c.Call("job_output", harness.Args{"job_id": job, "wait": true}); r.Facts.ExitCode != 128+15 {
			t.Errorf("the job's server did not end by the other call's signal: %s", r.Text)
		}
	})
}

func TestNoLandlockCallsAreConfinedAndToldThatTheyCannotShare(t *testing.T) {
	onDefaultChain(t, func(t *testing.T, e *harness.Env) {
		if r := e.Cordon("doctor"); r.Code != 0 || !strings.Contains(r.Stdout, doctorCannotShare) {
			t.Errorf("doctor: %s", r)
		}
		c, _ := serving(t, e)
		r := c.Bash(`cat /proc/[0-9]*/comm; ` + fetch)
		if seen := r.Facts.Stdout.Text; !strings.Contains(seen, "bash") || strings.Contains(seen, "busybox") || strings.Contains(seen, "hello") {
			t.Errorf("want the call's own processes, and nothing of the job's: %s", r.Text)
		}
		if !strings.Contains(r.Text, resultCannotShare) {
			t.Errorf("the result does not say why: %s", r.Text)
		}
	})
}

func TestNoUserNamespacesTheChainStepsAside(t *testing.T) {
	t.Setenv("PATH", "/bin:/opt/bwrap")
	for name, why := range map[string]string{
		"user.max_user_namespaces":         "user namespaces are switched off",
		"kernel.unprivileged_userns_clone": "user namespaces are for root only",
	} {
		t.Run(name, func(t *testing.T) {
			wantBackend := func(uid int, want string) *harness.Env {
				t.Helper()
				e := harness.NewOn(t, "", uid)
				slim(e, "")
				if got := confines(t, e).Sandbox; got.Backend != want {
					t.Errorf("uid %d: got %+v, want %s", uid, got, want)
				}
				return e
			}
			sysctl(t, name, "0")
			wantBackend(0, "namespace")
			r := wantBackend(harness.Nobody, "landlock").Cordon("doctor")
			_, advice, _ := strings.Cut(r.Stdout, "`sysctl "+name+"=")
			value, _, advised := strings.Cut(advice, "`")
			if r.Code != 0 || !strings.Contains(r.Stdout, why) || !advised {
				t.Fatalf("doctor must pass, say that %s, and name the setting: %s", why, r)
			}

			// The control: following the advice brings the runner back.
			sysctl(t, name, value)
			wantBackend(harness.Nobody, "namespace")
		})
	}
}

// sysctl changes a setting of the guest's kernel until the test ends.
func sysctl(t *testing.T, name, value string) {
	t.Helper()
	path := "/proc/sys/" + strings.ReplaceAll(name, ".", "/")
	old, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, []byte(value), 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.WriteFile(path, old, 0); err != nil {
			t.Error(err)
		}
	})
}
