//go:build limits

package limits

import (
	"bufio"
	"context"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func approving(e *harness.Env) *harness.Client {
	e.Configure(sdk.SeamApproval)
	return e.MCPWith(harness.MCPOptions{Client: mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "allow-once"}}, nil
		},
	}})
}

func withFullAccess(command string) harness.Args {
	return harness.Args{"command": command, "sandbox_permissions": "danger-full-access", "justification": "a test"}
}

func inBackground(command string) harness.Args {
	return harness.Args{"command": command, "run_in_background": true}
}

func TestRunawaysAreStoppedAndTheSessionGoesOn(t *testing.T) {
	eachRunner(t, func(t *testing.T, e *harness.Env) {
		c := approving(e)
		bystander := c.Call("bash", inBackground("exec sleep 1000")).Facts.JobID

		r := c.Bash(hog)
		wantKilled(t, r.Facts)
		wantText(t, r.Text, killedLine)
		// Under Landlock only the witness closes systemd's socket.
		if hasGap(r.Facts) == e.HasMounts() || r.Facts.Usage.PeakMemory < 31<<20 || r.Facts.Usage.PeakMemory > 33<<20 {
			t.Errorf("the hog's facts: %+v", r.Facts)
		}

		wantKilled(t, c.Bash(`head -c 48M /dev/zero >/dev/shm/hog; echo survived`).Facts)
		e.Sh("rm -f /dev/shm/hog")

		r = c.Bash(storm)
		wantText(t, r.Text, "[sandbox: a fork was refused at the limit of 40 processes")
		if got, _ := strconv.Atoi(strings.TrimSpace(r.Facts.Stdout.Text)); got < 20 || got >= 40 || r.Facts.LimitHit != "processes" || r.Facts.ExitCode != 1 {
			t.Errorf("the storm's facts: %+v", r.Facts)
		}

		if r = c.Bash("kill -9 $$"); r.Facts.LimitHit != "" || strings.Contains(r.Text, "memory") || r.Facts.Signal != "SIGKILL" && r.Facts.ExitCode != 137 {
			t.Errorf("kill -9 gave %+v", r)
		}

		job := c.Call("bash", inBackground(hog)).Facts.JobID
		r = c.Call("job_output", harness.Args{"job_id": job, "wait": true})
		wantKilled(t, r.Facts)
		wantText(t, r.Text, killedLine)

		r = c.Call("bash", withFullAccess(`touch "$O/free"; `+hog))
		wantKilled(t, r.Facts)
		e.WantFile(e.O+"/free", "")

		r = c.Bash(strings.Replace(hog, "48M", "16M", 1))
		if wantSurvived(t, r.Facts); r.Facts.Usage.PeakMemory < 16<<20 || r.Facts.Usage.CPUMS == 0 {
			t.Errorf("the usage of a command within its limits: %+v", r.Facts.Usage)
		}
		wantText(t, c.Call("job_output", harness.Args{"job_id": bystander}).Text, "[status: running]")
		if groups := commandsCgroups(); len(groups) != 1 {
			t.Errorf("one job is running, and the cgroups are %q", groups)
		}
	})
}

func TestWithoutLimitsNothingIsStoppedAndNoCgroupIsMade(t *testing.T) {
	e := limited(t, "", user)
	relimit(e, "")
	c := e.MCP()
	r := c.Bash(`head -c 48M /dev/zero >/dev/shm/hog && rm /dev/shm/hog && ` + hog)
	wantSurvived(t, r.Facts)
	if got := c.Bash(storm).Facts; got.Stdout.Text != "60\n" || got.ExitCode != 0 {
		t.Errorf("the storm gave %+v", got)
	}
	if found := cordonsCgroups("cordon-*"); len(found) > 0 || r.Facts.Usage != (harness.Usage{}) {
		t.Errorf("the cgroups are %q, and the usage is %+v", found, r.Facts.Usage)
	}
}

// The guest's clock counts instructions, so the load on the real machine does not bear on this.
func TestABusyLoopIsSlowed(t *testing.T) {
	const loop = `TIMEFORMAT=%P; time for ((i = 0; i < 6000; i++)); do :; done`
	share := func(t *testing.T, f harness.Facts) float64 {
		percent, err := strconv.ParseFloat(strings.TrimSpace(f.Stderr.Text), 64)
		if err != nil || f.ExitCode != 0 || f.LimitHit != "" {
			t.Fatalf("the loop gave %+v", f)
		}
		return percent
	}
	eachRunner(t, func(t *testing.T, e *harness.Env) {
		f := e.JSON(loop, "--cpus", "0.1")
		if percent := share(t, f); percent > 20 || f.Usage.ThrottledMS == 0 {
			t.Errorf("with a tenth of a core it got %g%%: %+v", percent, f.Usage)
		}
	})
	if percent := share(t, limited(t, "", user).JSON(loop)); percent < 60 {
		t.Errorf("with no limit on CPUs it got %g%%", percent)
	}
}

func TestFlagsOnlyTightenInAttachedRuns(t *testing.T) {
	e := limited(t, "", user)
	if r := e.Cordon("session", "start", "s"); r.Code != 0 {
		t.Fatal(r)
	}
	defer e.Cordon("session", "stop", "s")
	const show = `cgroup=$(</proc/self/cgroup); cd /sys/fs/cgroup${cgroup#0::} && cat memory.max pids.max cpu.max`
	// The third call finds a launcher that was started ahead of it.
	for _, step := range []struct{ flags, want string }{
		{"", "33554432\n40\nmax 100000\n"},
		{"--memory=16m --processes=35 --cpus=1.5", "16777216\n35\n150000 100000\n"},
		{"--memory=1G --processes=500", "33554432\n40\nmax 100000\n"},
	} {
		if r := e.Run(show, append(strings.Fields(step.flags), "--session=s")...); r.Stdout != step.want {
			t.Errorf("%q gave %s", step.flags, r)
		}
	}
	r := e.Run(hog, "--session=s", "--memory=2G")
	if wantText(t, r.Stderr, killedLine, "can only lower the policy's limits"); r.Code != 137 {
		t.Error(r)
	}
}

func TestALauncherFromBeforeTheFirstLimitIsNoWayAround(t *testing.T) {
	e := limited(t, "namespace", user)
	relimit(e, "")
	if r := e.Cordon("session", "start", "s"); r.Code != 0 {
		t.Fatal(r)
	}
	defer e.Cordon("session", "stop", "s")
	for range 2 {
		wantSurvived(t, e.JSON("echo survived", "--session=s"))
	}
	wantKilled(t, e.JSON(hog, "--session=s", "--memory=32m"))
	wantSurvived(t, e.JSON(hog, "--session=s"))
}

func TestExecIsLimitedAndKeepsItsTerminal(t *testing.T) {
	eachRunner(t, func(t *testing.T, e *harness.Env) {
		// A variable that would stop a Go program must not reach the gate, and the quit key must not end the runner.
		const script = `trap 'quit=1' QUIT; echo "ready $GOMEMLIMIT"; until ((quit)); do sleep 0.05; done; ` + hog
		cmd := e.Command("exec", "--memory", "24MiB", "--", "env", "GOMEMLIMIT=kept", "bash", "-c", script)
		cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
		terminal, err := pty.StartWithAttrs(cmd, nil, cmd.SysProcAttr)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = terminal.Close() }()
		var text strings.Builder
		for lines := bufio.NewScanner(terminal); lines.Scan(); text.WriteString(lines.Text() + "\n") {
			if strings.HasPrefix(lines.Text(), "ready kept") {
				_, _ = terminal.WriteString("\x1c")
			}
		}
		_ = cmd.Wait()
		if wantText(t, text.String(), "killed for using more than 24 MiB of memory"); cmd.ProcessState.ExitCode() != 137 {
			t.Errorf("%s:\n%s", cmd.ProcessState, &text)
		}
	})
}

func TestAShellThatDoesNotConfineStillLimits(t *testing.T) {
	e := limited(t, "", user)
	e.Plugin(sdk.SeamShell, `plugin "shell" "bash-local" {}`)
	wantKilled(t, e.JSON(hog))
}

func TestATimeoutEndsAForkBomb(t *testing.T) {
	e := limited(t, "landlock", user)
	relimit(e, "limits { processes = 20 }")
	f := e.JSON(`exec 2>/dev/null; bomb() { bomb | bomb & }; { sleep 0.1; bomb; } & exec sleep 1000`, "--timeout=1500ms", "--cpus=0.1")
	if f.LimitHit != "processes" || !f.TimedOut {
		t.Errorf("%+v", f)
	}
}

func TestTooFewProcessesForTheRunnerAreNamed(t *testing.T) {
	eachRunner(t, func(t *testing.T, e *harness.Env) {
		f := e.JSON(": >ran", "--processes=1")
		if !strings.Contains(f.Error.Message, "the limit of 1 process leaves no room for the "+e.Backend+" runner") {
			t.Errorf("%+v", f)
		}
		e.WantMissing("ran")
	})
}

func TestAGuardThatHitsALimitBlocksItsCall(t *testing.T) {
	e := limited(t, "", user)
	e.Block(`hook "pre_tool" { command = "read -r call; case $call in *storm*) ` + storm + `;; *hog*) ` + hog + `;; esac" }`)
	c := e.MCP()
	wantText(t, c.Bash(": >storm").Text, "HOOK_BLOCKED", "the hook hit the limit on processes")
	wantText(t, c.Bash(": >hog").Text, "HOOK_BLOCKED", "the limit on memory")
	wantSurvived(t, c.Bash("echo survived").Facts)
	e.WantMissing("storm")
	e.WantMissing("hog")
}

func TestTheShellPassesTheConformanceCheckOfMemory(t *testing.T) {
	cmd := limited(t, "", user).Command("plugin", "test", "shell")
	out, err := cmd.StdoutPipe()
	must(t, err, cmd.Start())
	var text strings.Builder
	// The checks that follow this one take long under emulation.
	for lines := bufio.NewScanner(out); !strings.Contains(text.String(), "limits-memory") && lines.Scan(); {
		text.WriteString(lines.Text() + "\n")
	}
	must(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	wantText(t, text.String(), "PASS limits-memory")
}

func TestGoNodeAndJavaStartIn512MiB(t *testing.T) {
	e := limited(t, "", user)
	relimit(e, `limits { memory = "512MiB" }`)
	e.Write("main.go", "package main\n\nfunc main() { println(1) }\n")
	c := e.MCP()
	for command, want := range map[string]string{
		`go tool compile -p main -o main.o main.go && head -c 7 main.o`: "!<arch>",
		`node -e 'console.log(6 * 7)'`:                                  "42",
		// Java has found the limit, and sizes itself by it.
		`java -Xlog:gc+init -version`: "Memory: 512M",
	} {
		f := c.Bash(command).Facts
		if !strings.Contains(f.Stdout.Text, want) || f.ExitCode != 0 || hasGap(f) || f.Usage.PeakMemory == 0 {
			t.Errorf("%s: %+v", command, f)
		}
	}
}
