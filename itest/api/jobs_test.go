//go:build unix

package api

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

const awaitGo = `until [ -e "$W/go" ]; do sleep 0.02; done; `

func (a *agent) background(command string) string {
	a.t.Helper()
	return a.call("bash", args{"command": command, "run_in_background": true}).has("job-").facts().JobID
}

func (a *agent) await(job string) result {
	return a.call("job_output", args{"job_id": job, "wait": true})
}

func TestJobOutputIsWhatIsNew(t *testing.T) {
	e := harness.New(t)
	a := start(t, e)
	job := a.background("echo one; " + awaitGo + "echo two; echo err >&2; exit 4")
	e.Eventually("the first line", func() bool { return a.call("job_output", args{"job_id": job}).Text == "one\n[status: running]" })
	a.call("job_output", args{"job_id": job, "wait": true, "timeout_ms": 20}).is("(no output)\n[status: running]")
	e.Write("go", "")
	if r := a.await(job).is("two\n[stderr]\nerr\n[exit code: 4]\n[status: completed]"); r.facts().ExitCode != 4 || r.facts().JobID != job {
		t.Errorf("facts: %s", r.Facts())
	}
	a.await(job).is("(no output)\n[exit code: 4]\n[status: completed]")
	a.call("job_list", nil).has(job + " [status: completed] [exit code: 4] [mode: workspace-write] echo one")
	a.await(a.background("seq 100000")).has("\n100000\n[output truncated; full output: ")
}

func TestOverlappingJobsKeepTheirModes(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		a := start(t, e)
		a.says(sdk.AllowedOnce)
		write := a.background(awaitGo + `touch in-write "$O/write"`)
		granted := a.call("bash", escalated(sdk.DangerFullAccess, args{"command": awaitGo + `touch "$O/granted"`, "run_in_background": true})).has().JobID
		a.set(host.Switch{Mode: sdk.ReadOnly})
		read := a.background(awaitGo + "touch in-read")
		a.set(host.Switch{Mode: sdk.WorkspaceWrite})
		e.Write("go", "")

		a.await(write).has(fileDenied, hint)
		a.await(granted).is("(no output)\n[status: completed]")
		a.await(read).has("[sandbox: file access denied under read-only mode]")
		e.WantFile("in-write", "")
		e.WantFile(e.O+"/granted", "")
		e.WantMissing(e.O + "/write")
		e.WantMissing("in-read")
	})
}

func TestJobsAreLimitedAndBelongToTheirSession(t *testing.T) {
	e := harness.New(t)
	rt := open(t, e)
	a, b := join(t, rt, host.SessionOptions{}), join(t, rt, host.SessionOptions{})
	var job string
	for range 10 {
		job = a.background("sleep 600")
	}
	a.call("bash", escalated(sdk.DangerFullAccess, args{"command": "true", "run_in_background": true})).fails(sdk.ErrJobLimit, "job_kill")
	if len(a.requests()) != 0 {
		t.Error("a person was asked about a job that could not start")
	}
	b.call("job_kill", args{"job_id": job}).fails(sdk.ErrJobNotFound)
	b.call("bash", args{"command": "true", "workdir": "missing", "run_in_background": true}).fails(sdk.ErrInvalidWorkdir)
	b.call("job_list", nil).is("(no jobs)")
	a.call("job_kill", args{"job_id": job}).has("[killed by signal: SIGTERM]\n[status: killed]")

	a.background(`trap 'touch stopped; exit' TERM; touch ready; sleep 600 & wait`)
	e.Eventually("the trap is set", func() bool { return e.Exists("ready") })
	_ = a.Close()
	e.WantFile("stopped", "")
	a.bash("true").fails(sdk.ErrSessionUnavailable, "closed")
}

func TestJobWhoseRunnerFails(t *testing.T) {
	e := harness.New(t)
	runner := e.WriteMode(e.O+"/runner", "#!/bin/sh\necho 'runner: broken' >&2\nexit 1\n", 0o755)
	e.Configure(sdk.SeamSandbox, fmt.Sprintf("runner_command = [%q]", runner), `runner_failure_signatures = ["runner: "]`)
	a := start(t, e)
	a.bash("touch x").fails(sdk.ErrSandboxUnavailable, "runner: broken")
	r := a.await(a.background("touch x")).lacks("[exit code").
		has("[sandbox: the sandbox runner itself failed under workspace-write mode — the command did not run; this is a sandbox problem, not a command failure]")
	if facts := string(r.Facts()); !strings.Contains(facts, `"runner_failed":true`) || !strings.Contains(facts, `"denied":false`) {
		t.Error(facts)
	}

	// The same for a runner that cannot even be started.
	e.WriteMode(runner, "#!/no/such/interpreter\n", 0o755)
	a.await(a.background("touch x")).has("the sandbox runner itself failed")

	// A grant of a confining mode still needs a working sandbox.
	a.set(host.Switch{Mode: sdk.ReadOnly})
	a.says(sdk.AllowedOnce)
	a.call("bash", escalated(sdk.WorkspaceWrite, args{"command": "touch x"})).fails(sdk.ErrSandboxUnavailable)
	e.WantMissing("x")
}

func TestJobIsRefusedWithoutARunner(t *testing.T) {
	e := harness.NewOn(t, "bwrap", os.Getuid())
	// A PATH with bash, and no bwrap.
	must(0, os.Symlink(harness.Need(t, "bash"), e.Mkdir(e.O+"/bin")+"/bash"))
	e.Setenv("PATH", e.O+"/bin")
	a := start(t, e)
	a.call("bash", args{"command": "> x", "run_in_background": true}).fails(sdk.ErrSandboxUnavailable, "bwrap")
	a.call("job_list", nil).is("(no jobs)")
	e.WantMissing("x")
}
