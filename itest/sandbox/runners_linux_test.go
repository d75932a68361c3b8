package sandbox

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func wantUnavailable(t *testing.T, e *harness.Env, detail ...string) {
	t.Helper()
	got := e.JSON(`touch ran $O/ran`)
	if got.Error.Code != "SANDBOX_UNAVAILABLE" || got.Status != 125 {
		t.Fatalf("want SANDBOX_UNAVAILABLE and status 125, got %+v", got)
	}
	for _, want := range detail {
		if !strings.Contains(got.Error.Message, want) {
			t.Errorf("the error does not say %q: %s", want, got.Error.Message)
		}
	}
	e.WantMissing("ran")
	e.WantMissing(e.O + "/ran")
}

func fakeBwrap(e *harness.Env, dir, script string) {
	e.WriteMode(dir+"/bwrap", "#!/bin/sh\n"+script+"\n", 0o755)
	e.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

const skipToCommand = `while [ "$1" != -- ]; do shift; done; shift; `

func useRunner(e *harness.Env, program string) {
	e.Configure("sandbox", fmt.Sprintf("runner_command = [%q]", program), `runner_failure_signatures = ["my-runner: "]`)
}

func TestAnUnusableBwrapFallsToLandlock(t *testing.T) {
	for name, script := range map[string]string{
		"fails":        `echo 'bwrap: No permissions to create new namespace' >&2; exit 1`,
		"hangs":        `sleep 60`,
		"does nothing": `exit 0`,
		"lies":         skipToCommand + `exec "$@"`,
	} {
		t.Run(name, func(t *testing.T) {
			harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
				e.Configure("sandbox", `runners = ["bwrap", "landlock"]`, `probe_timeout = "1s"`)
				fakeBwrap(e, e.Dir+"/fake", script)
				if got := e.JSON(`touch in; touch $O/out`); got.Sandbox.Backend != "landlock" || !got.DeniedPath(e.O+"/out") {
					t.Errorf("%+v", got)
				}
				e.WantFile("in", "")
				e.WantMissing(e.O + "/out")
			})
		})
	}
}

func TestWithNoUsableRunnerNothingRuns(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		e.Configure("sandbox")
		fakeBwrap(e, e.Dir+"/fake", `echo 'bwrap: No permissions to create new namespace' >&2; exit 1`)
		e.CopyBin(e.Dir + "/bin")
		e.Sh("rm " + e.Bin + "/{ns,landlock}-run")
		wantUnavailable(t, e, "reinstall ns-run", "bwrap: No permissions", "user and mount namespaces", "reinstall landlock-run")
	})
}

func TestALandlockProbeLeavesNoProcess(t *testing.T) {
	e := harness.NewOn(t, "landlock", os.Getuid())
	e.Configure("sandbox", `runners = ["landlock", "bwrap"]`, `probe_timeout = "300ms"`)
	e.CopyBin(e.Dir + "/bin")
	for _, ending := range []string{"exit 1", "wait"} {
		// The child holds the lock for as long as it lives.
		e.Sh("rm -f " + e.Bin + "/landlock-run $O/held")
		e.WriteMode(e.Bin+"/landlock-run", "#!/bin/sh\n[ $1 = --probe ] || exit 1\nexec 9>"+e.O+"/held\nflock 9\nsleep 9 &\n"+ending+"\n", 0o755)
		if got := e.JSON("true"); got.Sandbox.Backend == "landlock" || !e.Exists(e.O+"/held") {
			t.Fatalf("the probe must run and fail: %+v", got)
		}
		e.Sh("flock --wait 3 $O/held true")
	}
}

func TestAPlantedBwrapIsNeverRun(t *testing.T) {
	harness.On(t, "bwrap", func(t *testing.T, e *harness.Env) {
		fakeBwrap(e, e.W+"/bin", "touch "+e.O+"/planted")
		e.Setenv("PATH", "bin:"+e.W+"/bin:"+os.Getenv("PATH"))
		if got := e.JSON(`echo "$PATH"`); got.Sandbox.Backend != "bwrap" || !strings.HasPrefix(got.Stdout.Text, "bin:"+e.W) {
			t.Errorf("the real bwrap must run, and the command keep its PATH: %+v", got)
		}
		e.WantMissing(e.O + "/planted")
	})
}

func TestAScriptRunnerLoadsNothingFromTheWorkspace(t *testing.T) {
	harness.On(t, "bwrap", func(t *testing.T, e *harness.Env) {
		fakeBwrap(e, e.W+"/bin", "touch "+e.O+"/planted")
		e.Setenv("BASH_ENV", e.Write("env.sh", "touch "+e.O+"/planted"))
		e.Setenv("LD_LIBRARY_PATH", e.W+"/lib")
		runner := "#!/bin/bash\necho -n $LD_LIBRARY_PATH >> " + e.O + "/libraries\nexec bwrap \"$@\"\n"
		useRunner(e, e.WriteMode(e.Dir+"/runner", runner, 0o755))
		got := e.JSON(`touch in $O/out`)
		e.WantFile(e.O+"/libraries", "")
		if got.Sandbox.Backend != "runner_command" || !got.DeniedPath(e.O+"/out") || got.Sandbox.Evidence != "witness" {
			t.Errorf("%+v", got)
		}
		e.WantFile("in", "")
		e.WantMissing(e.O + "/planted")
	})
}

func TestRunnerFailures(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		for program, detail := range map[string]string{
			e.Dir + "/missing": "no such file",
			e.WriteMode(e.Dir+"/plain", "#!/bin/sh\n", 0o644):                                                "permission denied",
			e.WriteMode(e.Dir+"/orphan", "#!/nonexistent/sh\n", 0o755):                                       "interpreter",
			e.WriteMode(e.Dir+"/fatal", "#!/bin/sh\necho 'MY-RUNNER: Permission denied' >&2; exit 3", 0o755): "MY-RUNNER: Permission denied",
		} {
			useRunner(e, program)
			wantUnavailable(t, e, detail)
		}
		// A workdir that is gone fails a spawn with the same errno as a runner that is.
		useRunner(e, e.Dir+"/missing")
		if got := e.MCP().Call("bash", harness.Args{"command": "true", "workdir": "nowhere"}); got.Facts.Error.Code != "INVALID_WORKDIR" {
			t.Errorf("a bad workdir is not the runner's fault: %s", got.Text)
		}
	})
}

func TestASoleRunnerThatFailsIsNotAFailedCommand(t *testing.T) {
	harness.On(t, "bwrap", func(t *testing.T, e *harness.Env) {
		fakeBwrap(e, e.Dir+"/fake", `echo 'bwrap: setting up uid map: Read-only file system' >&2; exit 1`)
		wantUnavailable(t, e, "setting up uid map")
	})
}

func TestACommandsOwnStatusIsOrdinary(t *testing.T) {
	const notice = `echo 'landlock-run: partial enforcement (older Landlock ABI)' >&2; `
	for _, witness := range []string{"true", "false"} {
		t.Run("witness="+witness, func(t *testing.T) {
			harness.Each(t, func(t *testing.T, e *harness.Env) {
				e.Configure("shell", "witness = "+witness)
				c := e.MCP()
				want := map[string]int{`echo 'bwrap: oops' >&2; exit 1`: 1, `no-such-program`: 127, `exit 137`: 137}
				for _, code := range []int{125, 126, 127} {
					want[fmt.Sprint("exit ", code)], want[fmt.Sprint(notice, "exit ", code)] = code, code
				}
				if witness == "true" {
					want[`echo 'landlock-run: oops' >&2; exit 125`] = 125
				}
				for script, code := range want {
					if got := c.Bash(script); got.IsError || got.Facts.ExitCode != code || got.Facts.Sandbox.Denied {
						t.Errorf("%s: want a plain exit %d, got %s", script, code, got.Text)
					}
				}
				for _, verb := range []string{"run", "exec"} {
					if got := e.Cordon(verb, "--", "no-such-program", "x"); got.Code != 127 {
						t.Errorf("%s of a missing program: %v", verb, got)
					}
				}
			})
		})
	}
}

func TestRequiringFullEnforcement(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		e.Configure("shell", "witness = false")
		got := e.JSON(`touch $O/x`).Sandbox
		if got.Enforcement != "partial" || !strings.Contains(fmt.Sprint(got.Gaps), "metadata") || got.Evidence != "stderr" || !got.Denied {
			t.Errorf("%+v", got)
		}
		e.Policy("require_full_enforcement = true")
		wantUnavailable(t, e, "metadata")
	})
	harness.On(t, "bwrap", func(t *testing.T, e *harness.Env) {
		e.Policy("require_full_enforcement = true")
		if got := e.JSON(`true`); got.ExitCode != 0 || got.Sandbox.Enforcement != "full" {
			t.Errorf("%+v", got)
		}
	})
}

func TestLandlockRunByItself(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		run := func(args ...string) harness.Result { return e.Finish(e.Program(e.Bin+"/landlock-run", args...)) }
		if got := run("--probe"); got.Code != 0 || !strings.HasPrefix(got.Stdout, "landlock: ") || !strings.Contains(got.Stdout, "enforced") {
			t.Errorf("probe: %v", got)
		}
		e.Sh("ln -s $O link")
		for _, args := range [][]string{
			{}, {"--ro"}, {"--ro", "/"}, {"--ro", "/", "--"}, {"--probe", "--ro", "/"}, {"touch", "ran"},
			{"--rw", "/", "--rw", "/no\nsuch", "--", "touch", "ran"},
			{"--exact", "--rw", "/", "--rw", "link", "--", "touch", "ran"},
			{"--ro", "/", "--", "no-such-program"},
		} {
			got := run(args...)
			fatal := strings.TrimPrefix(got.Stderr, "landlock-run: partial enforcement (older Landlock ABI)\n")
			if got.Code != 125 || !strings.HasPrefix(fatal, "landlock-run: ") || strings.Count(fatal, "\n") != 1 {
				t.Errorf("%q: want one line and 125, got %v", args, got)
			}
			e.WantMissing("ran")
		}
		granted := e.Write(e.O+"/granted", "")
		run("--ro", "/", "--rw", granted, "--", "sh", "-c", `echo x > $O/granted; echo x > $O/other; rm $O/granted`)
		e.WantFile(granted, "x\n")
		e.WantMissing(e.O + "/other")
	})
}
