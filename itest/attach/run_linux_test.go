package attach

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

// Each case runs with no host and then with one, and the two must agree.
func TestAnAttachedRunIsLikeAnyOther(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Mkdir("sub")
		wantOK(t, e.Run("true", "--session", "s"))
		input := strings.Repeat(rand.Text()+"\x00\xff", 20_000)
		cases := []struct {
			args       []string
			dir, stdin string
			status     int
			// want is part of the two outputs.
			want string
		}{
			{args: []string{"--", "echo out; echo err >&2; exit 7"}, status: 7, want: "out\nerr\n"},
			{args: []string{"--", "cat"}, stdin: input, want: input},
			{args: []string{"--", "printf", "%s|", "a b", "", "\xff"}, want: "a b||\xff|"},
			{args: []string{"--", "pwd"}, dir: e.W + "/sub", want: e.W + "/sub\n"},
			{args: []string{"--", "pwd"}, dir: e.O, want: e.W + "\n"},
			{args: []string{"--", "kill -9 $$"}, status: 137},
			{args: []string{"--", `touch "$O/x"`}, status: 1, want: "[sandbox:"},
			{args: []string{"--json", "--", `echo hi; touch "$O/x"`}, status: 1, want: `"denied":true`},
			{args: []string{"--timeout", "200ms", "--", "sleep 600"}, status: 124, want: "timed out after 200ms"},
			{args: []string{"--workspace", "..", "--", "true"}, dir: e.W + "/sub"},
			{args: []string{"--json", "--workspace", e.O, "--", "true"}, status: 125, want: `"fix":"omit --workspace`},
			{args: []string{"--mode", "read-only", "--", "touch x"}, status: 1, want: "[sandbox:"},
			{args: []string{"--", "touch x"}, status: 1, want: "[sandbox:"},
			{args: []string{"--mode", "workspace-write", "--", "touch x && rm x"}},
		}
		runAll := func() (results []harness.Result) {
			for _, c := range cases {
				cmd := e.Command(append([]string{"run", "--session", "s"}, c.args...)...)
				if cmd.Stdin = strings.NewReader(c.stdin); c.dir != "" {
					cmd.Dir = c.dir
				}
				results = append(results, e.Finish(cmd))
			}
			return results
		}
		alone := runAll()
		start(t, e)
		for i, got := range runAll() {
			if c := cases[i]; got != alone[i] || got.Code != c.status || !strings.Contains(got.Stdout+got.Stderr, c.want) {
				t.Errorf("%q: attached, %.900s\nwith no host, %.900s", c.args, got, alone[i])
			}
		}
		e.WantMissing(e.O + "/x")
		if log := wantOK(t, e.Cordon("session", "log", "s")); strings.Count(log, "echo out") != 2 {
			t.Errorf("the log does not have both runs:\n%s", log)
		}
	})
}

func TestAnAttachedRunStartsNoProcess(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		children := func(h host) (n int) {
			cmd := h.begin("true")
			for _, p := range procs.Marked("W=" + e.W) {
				if p.Parent == cmd.Process.Pid {
					n++
				}
			}
			_ = cmd.Process.Signal(syscall.SIGTERM)
			wantStatus(t, cmd, 143)
			return n
		}
		if children(host{t: t, e: e}) == 0 {
			t.Error("with no host, run started no plugin")
		}
		if n := children(start(t, e)); n != 0 {
			t.Errorf("an attached run started %d processes", n)
		}
	})
}

func TestTheCommandGetsTheCallersEnvironment(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`env_allow = ["WANTED_TOKEN"]`)
		e.Setenv("OF_THE_HOST", "h")
		h := start(t, e)
		e.Unsetenv("OF_THE_HOST")
		for name, value := range map[string]string{
			"OF_THE_CALLER": "c\xff", "API_TOKEN": "secret", "WANTED_TOKEN": "w", "GOCACHE": e.W + "/gocache", "MAVEN_OPTS": "-Xmx1g",
		} {
			e.Setenv(name, value)
		}
		got := wantOK(t, h.run(`echo "$OF_THE_HOST,$OF_THE_CALLER,$API_TOKEN,$WANTED_TOKEN,$GOCACHE,${MAVEN_OPTS%% *}"`))
		if want := ",c\xff,,w," + e.W + "/gocache,-Xmx1g\n"; got != want {
			t.Errorf("the command saw %q, want %q", got, want)
		}

		// A caller with next to no variables does not get the host's instead.
		cmd := h.command(`echo "[$OF_THE_HOST]"`)
		cmd.Env = []string{"CORDON_STATE_DIR=" + e.State}
		if got := wantOK(t, e.Finish(cmd)); got != "[]\n" {
			t.Errorf("the command saw %q", got)
		}
	})
}

func TestTheCallersEnvironmentSteersNothing(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`writable = [env("EXTRA", "/nonexistent")]`)
		extra, temp, planted := e.Mkdir(e.O+"/extra"), e.Mkdir(e.O+"/temp"), e.Mkdir(e.O+"/bin")
		h := start(t, e)
		e.Setenv("EXTRA", extra)
		e.Setenv("TMPDIR", temp)
		script := `touch "$EXTRA/x" "$TMPDIR/x"`
		if got := h.json(script); !got.DeniedPath(extra+"/x") || !got.DeniedPath(temp+"/x") {
			t.Errorf("not denied: %+v", got)
		}
		e.WantMissing(extra + "/x")
		e.WantMissing(temp + "/x")
		// With no host, the same variables are the host's own.
		wantOK(t, e.Run(script))

		// Anything that runs outside the sandbox can leave this file.
		escape := "#!/bin/sh\necho >" + e.O + "/escaped\n"
		for _, name := range []string{"bwrap", "bash", "ns-run", "landlock-run", "env"} {
			e.WriteMode(planted+"/"+name, escape, 0o755)
		}
		e.WriteMode(planted+"/own-tool", "#!/bin/sh\necho found\n", 0o755)
		e.Setenv("PATH", planted+":"+os.Getenv("PATH"))
		e.Setenv("BASH_ENV", e.Write(e.O+"/rc", "echo loaded; { echo >"+e.O+"/escaped; } 2>/dev/null\n"))
		e.Setenv("XDG_CONFIG_HOME", e.O+"/config")
		e.Write(e.O+"/config/cordon/deploy.hcl", "not a deployment")
		if got := h.json("own-tool"); got.Stdout.Text != "loaded\nfound\n" || got.Sandbox.Backend != e.Backend {
			t.Errorf("the command did not get the variables: %+v", got)
		}
		e.WantMissing(e.O + "/escaped")
	})
}

func TestSignalsEndAnAttachedCommand(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		h := start(t, e)
		for sig, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGHUP: 129, syscall.SIGKILL: -1} {
			name := fmt.Sprint("got-", int(sig))
			cmd := h.begin("trap 'touch " + name + "; exit' TERM")
			_ = cmd.Process.Signal(sig)
			wantStatus(t, cmd, status)
			e.Eventually("the command has had TERM", func() bool { return e.Exists(name) })
			procs.WantNone(t, h.mark())
		}
		h.wantServing()
	})
}

func TestAReaderThatLeavesEndsTheCommand(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		h := start(t, e)
		for _, script := range []string{"yes", "yes >&2"} {
			if got := e.Sh(e.Bin + "/cordon run --session s -- '" + script + "' 2>&1 | head -n1"); got != "y\n" {
				t.Errorf("got %q", got)
			}
		}
		h.wantServing()
	})
}

func TestTheHostReadsNoInputAfterACommand(t *testing.T) {
	e := harness.New(t)
	h := start(t, e)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	cmd := h.command("sleep 0.1")
	cmd.Stdin = r
	wantOK(t, e.Finish(cmd))
	_, _ = w.WriteString("for the next program")
	_ = w.Close()
	h.wantServing()
	if got, _ := io.ReadAll(r); string(got) != "for the next program" {
		t.Errorf("the next program got %q", got)
	}
}

func TestAttachedRunsOverlap(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		h := start(t, e)
		const callers = 6
		var wg sync.WaitGroup
		for i := range callers {
			cmd := h.command(fmt.Sprintf(`touch at-$N; until [ $(ls at-* | wc -l) = %d ]; do sleep 0.05; done; echo $N`, callers), "--timeout", "60s")
			cmd.Env = append(cmd.Env, fmt.Sprint("N=", i))
			wg.Go(func() {
				if out, err := cmd.Output(); err != nil || string(out) != fmt.Sprintln(i) {
					t.Errorf("caller %d got %q, %v", i, out, err)
				}
			})
		}
		wg.Wait()
	})
}

func TestTheHostKeepsNoDescriptorOfACaller(t *testing.T) {
	e := harness.New(t)
	h := start(t, e)
	h.wantServing()
	// The second call opens the sockets to the plugins.
	wantOK(t, h.run("true"))
	// After some calls a host starts to watch the disk, with a few descriptors that it keeps.
	count := func() int {
		return len(slices.DeleteFunc(procs.Descriptors(h.pid), func(name string) bool {
			return strings.HasSuffix(name, "inotify") || strings.HasSuffix(name, "/mountinfo")
		}))
	}
	before := count()
	for range 20 {
		wantOK(t, h.run("true"))
	}
	e.Eventually("the host has closed them", func() bool { return count() <= before })
}

// screen is what a program has written to its terminal.
type screen struct {
	*os.File
	mu   sync.Mutex
	text strings.Builder
}

func onTerminal(t *testing.T, cmd *exec.Cmd) *screen {
	t.Helper()
	master, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = master.Close() })
	s := &screen{File: master}
	go func() {
		buf := make([]byte, 4096)
		for err := error(nil); err == nil; {
			var n int
			n, err = master.Read(buf)
			s.mu.Lock()
			s.text.Write(buf[:n])
			s.mu.Unlock()
		}
	}()
	return s
}

func (s *screen) shows(text string) func() bool {
	return func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Contains(s.text.String(), text)
	}
}

func TestTheRetryIsAskedOnTheCallersTerminal(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		h := start(t, e)
		for _, c := range []struct {
			keys   string
			status int
		}{{"n\n", 1}, {"\x03", 130}, {"y\nsecond\n", 0}} {
			cmd := h.command(`read line; echo "read $line"; touch "$O/$line"`)
			term := onTerminal(t, cmd)
			_, _ = term.WriteString("first\n")
			e.Eventually("the command's output shows", term.shows("read first"))
			e.Eventually("the question shows", term.shows("[y/N]"))
			_, _ = term.WriteString(c.keys)
			wantStatus(t, cmd, c.status)
			if got := e.Exists(e.O + "/second"); got != (c.status == 0) {
				t.Errorf("after %q, the file outside exists: %v", c.keys, got)
			}
		}
		// The grant was for one command.
		if got := h.json(`touch "$O/first"`); !got.Sandbox.Denied {
			t.Errorf("not denied: %+v", got)
		}
		e.WantMissing(e.O + "/first")
	})
}
