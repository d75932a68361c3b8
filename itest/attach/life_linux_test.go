package attach

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

const unavailable = "SESSION_UNAVAILABLE"

func TestStopEndsTheHostAndWhatItRuns(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		h := start(t, e)
		if got := wantOK(t, e.Cordon("session", "show", "s")); !strings.Contains(got, fmt.Sprint("process ", h.pid)) {
			t.Errorf("show says %s", got)
		}
		if got := wantOK(t, e.Cordon("session", "list")); !strings.Contains(got, " hosted ") {
			t.Errorf("list says %s", got)
		}
		wantFailure(t, e.Cordon("session", "rm", "s"), 1, "in use")

		cmd := h.begin("trap 'touch graceful; exit 3' TERM")
		wantOK(t, e.Cordon("session", "stop", "s"))
		if left := procs.Marked(h.mark()); len(left) > 0 {
			t.Errorf("stop returned before these had ended: %v", left)
		}
		wantStatus(t, cmd, 3)
		e.WantFile("graceful", "")
		procs.WantNone(t, "W="+e.W)
		if got := listed(t, e); got != nil {
			t.Errorf("still listed: %+v", got)
		}

		wantOK(t, h.run("true"))
		wantFailure(t, e.Cordon("session", "stop", "s"), 0, "has no host")
		wantFailure(t, e.Cordon("session", "stop", "misspelt"), 1, "no session")
		wantOK(t, e.Cordon("session", "rm", "s"))
		e.WantMissing(h.dir())
	})
}

func TestStartsAtOnceLeaveOneHost(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		stopLater(t, e)
		said := make([]string, 4)
		var wg sync.WaitGroup
		for i := range said {
			cmd := e.Command("session", "start", "s")
			wg.Go(func() {
				out, err := cmd.CombinedOutput()
				if said[i] = string(out); err != nil {
					t.Errorf("%v: %s", err, out)
				}
			})
		}
		wg.Wait()
		if len(slices.Compact(said)) != 1 {
			t.Errorf("the starts disagree: %q", said)
		}
		h := host{t, e, listed(t, e).PID}
		e.Eventually("one host is left", func() bool {
			return len(slices.DeleteFunc(procs.Marked("W="+e.W), func(p procs.Process) bool { return !slices.Contains(p.Argv, "session") })) == 1
		})

		// A later start keeps the host, and its flags mean what they do for run.
		start(t, e, "--mode", "read-only", "--workspace", ".")
		wantFailure(t, e.Cordon("session", "start", "s", "--workspace", e.O), 1, "INVALID_WORKSPACE")
		wantFailure(t, e.Cordon("session", "start", "s", "--idle", "1h"), 0, "keeps its own idle limit")
		if got := h.json("touch x"); got.Sandbox.Mode != "read-only" {
			t.Errorf("got %+v", got)
		}
		wantOK(t, e.Cordon("session", "set", "s", "--mode", "workspace-write"))
		wantOK(t, h.run("touch x"))
		h.wantServing()
	})
}

func TestStartReportsWhatItCannotLoad(t *testing.T) {
	e := harness.New(t)
	stopLater(t, e)
	wantFailure(t, e.Cordon("session", "start", "s", "--profile", "nope"), 1, "Unknown profile")
	wantFailure(t, e.Cordon("session", "start", "s", "--workspace", "missing"), 1, "INVALID_WORKSPACE")
	wantFailure(t, e.Cordon("session", "start", "../s"), 1, "INVALID_ARGS")
	wantFailure(t, e.Cordon("session", "host"), 1, "session start")
	e.Policy(`mode = "wide-open"`)
	if got, want := e.Cordon("session", "start", "s"), e.Cordon("check"); got != want || got.Code != 1 {
		t.Errorf("start: %s\ncheck: %s", got, want)
	}
	procs.WantNone(t, "W="+e.W)
	e.WantMissing(e.State + "/hosts/s")
}

func TestTheHostOwesItsStarterNothing(t *testing.T) {
	e := harness.New(t)
	stopLater(t, e)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	cmd := e.Program("bash", "-c", "(trap '' INT; "+e.Bin+"/cordon session start s); echo over; read")
	cmd.ExtraFiles = []*os.File{w}
	term := onTerminal(t, cmd)
	_ = w.Close()
	e.Eventually("the start is over", term.shows("over"))
	h := host{t, e, listed(t, e).PID}
	if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	_, _ = term.Close(), cmd.Wait()

	_ = r.SetReadDeadline(time.Now().Add(10 * time.Second))
	if _, err := io.ReadAll(r); err != nil {
		t.Errorf("the host keeps its starter's pipe open: %v", err)
	}
	h.wantServing()
	if got := h.run("kill -INT $$; echo ignored"); got.Code != 130 {
		t.Errorf("commands ignore what the starter ignored: %s", got)
	}
}

func TestAnIdleHostEnds(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	e := harness.New(t)
	h := start(t, e, "--idle", "2s")
	wantOK(t, h.run("sleep 3"))
	if got := listed(t, e); got == nil || got.PID != h.pid || got.IdleMS != 2000 {
		t.Errorf("a host that was busy is listed as %+v", got)
	}
	procs.WantNone(t, "W="+e.W)
	if got := listed(t, e); got != nil {
		t.Errorf("still listed: %+v", got)
	}

	// Runs that meet a host as it ends are each run once.
	for range 5 {
		wantOK(t, e.Cordon("session", "start", "s", "--idle", "10ms"))
		wantOK(t, h.run("printf x >> runs"))
	}
	e.WantFile("runs", "xxxxx")
}

func TestAnIdleHostLeavesItsDeploymentInForce(t *testing.T) {
	e := harness.New(t)
	e.Block(narrow)
	stopLater(t, e)
	h := host{t: t, e: e}
	idleAway := func(flags ...string) {
		wantOK(t, e.Cordon(append([]string{"session", "start", "s", "--idle", "10ms"}, flags...)...))
		procs.WantNone(t, "W="+e.W)
	}
	wantMode := func(want string, flags ...string) {
		t.Helper()
		if got := h.json("true", flags...).Sandbox.Mode; string(got) != want {
			t.Errorf("the mode is %s, want %s", got, want)
		}
	}
	idleAway("--profile", "narrow")
	wantMode("read-only")
	wantMode("workspace-write", "--profile", "other")
	idleAway()
	wantMode("read-only")

	e.Write(h.dir()+"/idle.json", "{")
	h.wantRefused(unavailable, "cannot be used")
	wantOK(t, e.Cordon("session", "stop", "s"))
	wantMode("workspace-write")
}

func TestNoLaterRunLacksAVariableThatSetThePolicy(t *testing.T) {
	e := harness.New(t)
	e.Policy(`mode = env("CHOSEN", "workspace-write")`, `network = env("NEVER_SET", "allow")`)
	stopLater(t, e)
	e.Setenv("CHOSEN", "read-only")
	if said := wantOK(t, e.Cordon("session", "start", "s", "--idle", "500us")); !strings.Contains(said, "idle for 1ms") {
		t.Error(said)
	}
	procs.WantNone(t, "W="+e.W)
	h := host{t: t, e: e}
	if got := h.json("true"); got.Sandbox.Mode != "read-only" {
		t.Errorf("%+v", got)
	}
	e.Unsetenv("CHOSEN")
	h.wantRefused("INVALID_CONFIG", "CHOSEN")
	wantFailure(t, e.Cordon("session", "start", "s"), 1, "CHOSEN")
	wantOK(t, e.Cordon("session", "stop", "s"))
	wantOK(t, h.run("touch now"))
}

func TestAStartThatFailsEndsNoCommand(t *testing.T) {
	e := harness.New(t)
	h := start(t, e)
	cmd := h.begin("(until [ -e go ]; do sleep 0.05; done; kill -USR1 $$) & trap 'exit 7' USR1")
	e.Policy(`protect = ["kept"]`)
	wantFailure(t, e.Cordon("session", "start", "s", "--workspace", e.O), 1, "INVALID_WORKSPACE")
	e.Policy(`mode = "misspelt"`)
	wantFailure(t, e.Cordon("session", "start", "s"), 1, "misspelt")
	e.Sh("touch go")
	wantStatus(t, cmd, 7)
}

func TestAHostWithoutItsLogSaysHowToGoOn(t *testing.T) {
	e := harness.New(t)
	h := start(t, e)
	e.Sh("rm " + e.State + "/sessions/s.jsonl")
	h.wantRefused(unavailable, "session stop")
	wantFailure(t, e.Cordon("session", "start", "s"), 1, "session stop")
	wantOK(t, e.Cordon("session", "stop", "s"))
	start(t, e).wantServing()
}

func TestCommandsIgnoreNoSignalThatTheHostsStarterDid(t *testing.T) {
	e := harness.New(t)
	stopLater(t, e)
	e.Sh("trap '' $(seq 31); " + e.Bin + "/cordon session start s")
	if got := wantOK(t, host{t: t, e: e}.run("trap -p $(seq 31); echo asked")); got != "asked\n" {
		t.Error(got)
	}
}

func TestAHostEndsWithItsStateFolder(t *testing.T) {
	e := harness.New(t)
	start(t, e, "--idle", "0").wantServing()
	e.Sh("rm -r " + e.State)
	procs.WantNone(t, "W="+e.W)
}

func TestALongStatePathAndID(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.State = e.Dir + strings.Repeat("/"+strings.Repeat("d", 100), 3)
		e.Setenv("CORDON_STATE_DIR", e.State)
		id := strings.Repeat("i", 128)
		wantOK(t, e.Cordon("session", "start", id))
		// Only a host has no need of the deployment's variables.
		e.Setenv("XDG_CONFIG_HOME", e.O)
		e.Write(e.O+"/cordon/deploy.hcl", "not a deployment")
		wantOK(t, e.Run("touch x", "--session", id))
		wantOK(t, e.Cordon("session", "stop", id))
		procs.WantNone(t, "W="+e.W)
	})
}

const narrow = `profile "narrow" {
  policy { mode = "read-only" }
}
profile "other" {}`

func TestAnotherDeploymentIsAnError(t *testing.T) {
	e := harness.New(t)
	e.Block(narrow)
	copied := e.Write(e.O+"/copy.hcl", e.Read(e.ConfigFile))
	h := start(t, e, "--profile", "narrow")
	h.wantRefused("INVALID_CONFIG", "not the profile other", "--profile", "other")
	h.wantRefused("INVALID_CONFIG", "not the file "+copied, "--config", copied)
	wantFailure(t, e.Cordon("session", "start", "s", "--profile", "other"), 1, "INVALID_CONFIG")
	for name, value := range map[string]string{"CORDON_PROFILE": "other", "CORDON_CONFIG": copied} {
		e.Setenv(name, value)
		h.wantRefused("INVALID_CONFIG", name)
		e.Unsetenv(name)
	}
	for _, flags := range [][]string{nil, {"--profile", "narrow"}, {"--config", "../home/.config/cordon/deploy.hcl"}} {
		if got := h.json("true", flags...); got.Sandbox.Mode != "read-only" {
			t.Errorf("%q: %+v", flags, got)
		}
	}
	h.wantServing()
}

func TestADeadHostIsNotBypassed(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Block(narrow)
		h := start(t, e)
		cmd := h.begin("true")
		h.kill()
		wantStatus(t, cmd, 125)
		procs.WantNone(t, "W="+e.W)
		h.wantRefused(unavailable, "has died")
		if got := wantOK(t, e.Cordon("session", "list")); !strings.Contains(got, " host-dead ") {
			t.Errorf("list says %s", got)
		}

		// The next host keeps the profile of the last, unless it is told another.
		start(t, e, "--profile", "narrow").kill()
		h = start(t, e)
		if got := h.json("true"); got.Sandbox.Mode != "read-only" {
			t.Errorf("got %+v", got)
		}
		h.kill()
		wantOK(t, e.Cordon("session", "stop", "s"))
		wantOK(t, h.run("touch x"))
	})
}

func TestAStaleHostIsNotBypassed(t *testing.T) {
	e := harness.New(t)
	shared := e.Bin
	e.CopyBin(e.Dir + "/bin")
	h := start(t, e)
	e.Sh("touch " + e.ConfigFile + " " + e.Bin + "/*")
	h.wantServing()

	replace := func(name string) func() {
		return func() { e.Sh(fmt.Sprintf("cd %s; cp %s new; mv new %[2]s", e.Bin, name)) }
	}
	for _, c := range []struct {
		words  string
		change func()
	}{
		{e.ConfigFile + " has changed", func() { e.Policy(`protect = ["kept"]`) }},
		{"bash-sandbox has changed", replace("bash-sandbox")},
		{"another cordon program", replace("cordon")},
		{"another cordon program", func() { e.Bin = shared }},
	} {
		c.change()
		h.wantRefused(unavailable, c.words)
		old := h
		if h = start(t, e); h.pid == old.pid {
			t.Errorf("%s, and start kept the host", c.words)
		}
		h.wantServing()
	}
	if got := h.json("touch kept"); !got.Sandbox.Denied {
		t.Errorf("the new host has the old policy: %+v", got)
	}

	// A replacement that cannot load leaves the session refusing runs.
	good := e.Read(e.ConfigFile)
	e.Config("not a deployment")
	wantFailure(t, e.Cordon("session", "start", "s"), 1, "INVALID_CONFIG")
	h.wantRefused(unavailable, "has changed")
	h.kill()
	wantFailure(t, e.Cordon("session", "start", "s"), 1, "INVALID_CONFIG")
	e.Config(good)
	h.wantRefused(unavailable, "has died")
}

func TestTheBuiltInDeploymentIsStaleOnceThereIsAFile(t *testing.T) {
	e := harness.New(t)
	e.Sh("rm " + e.ConfigFile)
	h := start(t, e)
	h.wantServing()
	e.Policy(`mode = "read-only"`)
	h.wantRefused(unavailable, e.ConfigFile+" has changed")
}

func TestARecordOfAnotherVersionIsRefusedAndStopped(t *testing.T) {
	e := harness.New(t)
	h := start(t, e)
	record := h.dir() + "/host.json"
	e.WriteMode(record, strings.Replace(e.Read(record), `"version":1`, `"version":2`, 1), 0o600)
	h.wantRefused(unavailable, "version 2")
	wantFailure(t, e.Cordon("session", "start", "s"), 1, "session stop s")
	wantOK(t, e.Cordon("session", "stop", "s"))
	procs.WantNone(t, "W="+e.W)
}

func TestAHostThatHangsIsRefusedAndStopped(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	e := harness.New(t)
	h := start(t, e)
	procs.Stop(t, h.pid)
	h.wantRefused(unavailable, "does not answer")
	wantOK(t, e.Cordon("session", "stop", "s"))
	procs.WantNone(t, "W="+e.W)
}

func TestStopDoesNotWaitForAReader(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	e := harness.New(t)
	h := start(t, e)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = r.Close(), w.Close() }()
	cmd := h.command("yes >&2 & sleep 0.5; touch began; wait")
	if cmd.Stderr = w; cmd.Start() != nil {
		t.Fatal("cannot start the run")
	}
	e.Eventually("the pipe is full", func() bool { return e.Exists("began") })
	wantOK(t, e.Cordon("session", "stop", "s"))
	_, _ = cmd.Process.Kill(), cmd.Wait()
	procs.WantNone(t, "W="+e.W)
}
