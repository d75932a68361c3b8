//go:build unix

package cli

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

const question = "[y/N]"

// terminal is a person at a pseudo-terminal, in front of one program.
type terminal struct {
	t    *testing.T
	e    *harness.Env
	cmd  *exec.Cmd
	pty  *os.File
	done chan struct{}

	mu     sync.Mutex
	screen strings.Builder
}

func onTerminal(t *testing.T, e *harness.Env, cmd *exec.Cmd) *terminal {
	t.Helper()
	master, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, e: e, cmd: cmd, pty: master, done: make(chan struct{})}
	t.Cleanup(func() {
		_ = master.Close()
		if t.Failed() {
			t.Logf("the screen:\n%s", term.text())
		}
	})
	go func() {
		defer close(term.done)
		buf := make([]byte, 4096)
		for err := error(nil); err == nil; {
			var n int
			n, err = master.Read(buf)
			term.mu.Lock()
			term.screen.Write(buf[:n])
			term.mu.Unlock()
		}
	}()
	return term
}

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

func (term *terminal) await(text string) {
	term.t.Helper()
	term.e.Eventually("the screen shows "+text, func() bool { return strings.Contains(term.text(), text) })
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	if _, err := term.pty.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) wantStatus(want int) {
	term.t.Helper()
	_ = term.cmd.Wait()
	<-term.done
	if got := term.cmd.ProcessState.ExitCode(); got != want {
		term.t.Errorf("exit status %d, want %d", got, want)
	}
}

func TestRetryRunsOnlyOnYes(t *testing.T) {
	for _, c := range []struct {
		name, keys string
		status     int
		runs       string
	}{
		{"yes", "y\n", 0, "run\nrun\n"},
		{"no", "n\n", 1, "run\n"},
		{"enter", "\n", 1, "run\n"},
		{"end of input", "\x04", 1, "run\n"},
		{"interrupt", "\x03", 130, "run\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := harness.New(t)
			term := onTerminal(t, e, e.Command("run", "--", `echo run >> runs; touch "$O/x"`))
			term.await(question)
			term.press(c.keys)
			term.wantStatus(c.status)
			e.WantFile("runs", c.runs)
			if got := e.Exists(e.O + "/x"); got != (c.status == 0) {
				t.Errorf("the file outside exists: %v", got)
			}
		})
	}
}

// The command reads a line, so a second read of the terminal is pending when it ends.
func TestTheAnswerIsNotTakenAsTheCommandsInput(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		term := onTerminal(t, e, e.Command("run", "--", `read -r line; echo "$line" > "$O/x"`))
		term.press("first\n")
		term.await(question)
		term.press("yes\nsecond\n")
		term.wantStatus(0)
		e.WantFile(e.O+"/x", "second\n")
	})
}

func TestTypingAheadIsNoAnswer(t *testing.T) {
	e := harness.New(t)
	term := onTerminal(t, e, e.Command("run", "--", `echo st''arted; until [ -e go ]; do sleep 0.01; done; touch "$O/x"`))
	term.await("started")
	// A line that is not finished stays in the terminal: no reader can have taken it.
	term.press("yes")
	term.await("yes")
	e.Write("go", "")
	term.await(question)
	term.press("\n")
	term.wantStatus(1)
	e.WantMissing(e.O + "/x")
}

func TestOnlyOneRetryIsOffered(t *testing.T) {
	e := harness.New(t)
	e.Policy(`mode = "read-only"`)
	term := onTerminal(t, e, e.Command("run", "--", "touch inside && touch \"$O/x\" # \x1b[2J"))
	term.await("under workspace-write? " + question)
	term.press("y\n")
	term.wantStatus(1)
	e.WantFile("inside", "")
	e.WantMissing(e.O + "/x")
	if screen := term.text(); strings.Count(screen, question) != 1 || strings.Contains(screen, "\x1b[2J") {
		t.Error("want one question, with the command's control characters made visible")
	}
}

func TestARetryThatWaitsElsewhereSaysSo(t *testing.T) {
	e := harness.New(t)
	e.Configure(sdk.SeamApproval, `answerers = ["inbox"]`)
	term := onTerminal(t, e, e.Command("run", "--", `touch "$O/x"`))
	term.await("cordon approvals")
	term.press("\x03")
	term.wantStatus(130)
	e.WantMissing(e.O + "/x")
}

func TestNoRetryIsOffered(t *testing.T) {
	for name, script := range map[string]string{
		"for a plain failure": `cordon run -- false`,
		"with --json":         `cordon run --json -- touch "$O/x"`,
		"with piped input":    `echo y | cordon run -- touch "$O/x"`,
		"out of sight":        `cordon run -- touch "$O/x" 2>/dev/null`,
		"in the background":   `set -m; cordon run -- touch "$O/x" & wait $!`,
		"under never":         `cordon run --session s -- true; cordon session set s --approval never; cordon run --session s -- touch "$O/x"`,
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.New(t)
			e.Setenv("PATH", e.Bin+":"+os.Getenv("PATH"))
			term := onTerminal(t, e, e.Program("bash", "-c", script))
			term.wantStatus(1)
			e.WantMissing(e.O + "/x")
			if strings.Contains(term.text(), question) {
				t.Error("a retry was offered")
			}
		})
	}
}

func TestCtrlCEndsRun(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		term := onTerminal(t, e, e.Command("run", "--", "echo st''arted; sleep 600"))
		term.await("started")
		term.press("\x03")
		term.wantStatus(130)
	})
}

func TestExecKeepsTheTerminal(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		term := onTerminal(t, e, e.Command("exec", "--", "bash", "-c",
			`[ -t 0 ] && [ -t 1 ] || exit 9; ulimit -c 0; trap 'echo int >> signals' INT; trap ': > quit' QUIT
			echo st''arted; until [ -e signals ]; do sleep 0.05; done; echo ag''ain; until [ -e quit ]; do sleep 0.05; done
			echo re''ady; read -r line; echo "$line" > typed; exit 4`))
		term.await("started")
		term.press("\x03")
		term.await("again")
		term.press("\x1c")
		term.await("ready")
		term.press("hello\n")
		term.wantStatus(4)
		e.WantFile("signals", "int\n")
		e.WantFile("typed", "hello\n")
	})
}

func TestTheQuestionTakesAScope(t *testing.T) {
	for _, c := range []struct {
		name, keys string
		hosted     bool
		// session and other say whether a later command has the grant, in the same session and in another.
		session, other bool
	}{
		{"once", "allow-once\n", false, false, false},
		{"session", "s\n", false, true, false},
		{"session, through a host", "s\n", true, true, false},
		{"workspace, through a host", "allow-workspace\n", true, true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := harness.New(t)
			if c.hosted {
				e.Cordon("session", "start", "s")
				t.Cleanup(func() { e.Cordon("session", "stop", "s") })
			}
			term := onTerminal(t, e, e.Command("run", "--session", "s", "--", `touch "$O/x"`))
			term.await("Grant:         write:" + e.O)
			term.await(question)
			term.press(c.keys)
			term.wantStatus(0)
			e.WantFile(e.O+"/x", "")
			e.Run(`touch "$O/session"`, "--session", "s")
			e.Run(`touch "$O/other"`)
			if session, other := e.Exists(e.O+"/session"), e.Exists(e.O+"/other"); session != c.session || other != c.other {
				t.Errorf("later commands wrote: in the session %t, in another %t", session, other)
			}
			if r := e.Run(`touch "$O/given"`, "--session", "s", "--grant", "write:../o"); r.Code != 0 {
				t.Error(r)
			}
		})
	}
}

func TestWatchTakesOneKey(t *testing.T) {
	e := harness.New(t)
	c := e.MCP()
	term := onTerminal(t, e, e.Command("approvals", "--watch"))
	term.await("No request is waiting")
	term.press("y")
	for i, step := range []struct {
		args       harness.Args
		keys, code string
	}{
		// Full access takes no scope, so the w is ignored, as the y that came before the request was.
		{harness.Args{"sandbox_permissions": "danger-full-access"}, "wn", "APPROVAL_REJECTED"},
		{harness.Args{"sandbox_grants": []string{"write:" + e.O}}, "w", ""},
	} {
		step.args["command"], step.args["justification"] = `touch "$O/x"`, "a test"
		results := make(chan *mcp.CallToolResult, 1)
		go func() {
			res, _ := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "bash", Arguments: step.args})
			results <- res
		}()
		e.Eventually("the request is shown", func() bool { return strings.Count(term.text(), "q to quit") > i })
		term.press(step.keys)
		if r := harness.Decode(t, <-results); r.Facts.Error.Code != step.code || e.Exists(e.O+"/x") != (step.code == "") {
			t.Fatalf("%+v", r)
		}
	}
	term.await("allowed-workspace")
	if r := e.Cordon("grants"); !strings.Contains(r.Stdout, "(inbox)") {
		t.Error(r)
	}
}
