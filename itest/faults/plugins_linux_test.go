package faults

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
	"github.com/cordon/cordon/sdk"
)

// server is a `cordon mcp` whose processes a test may signal.
type server struct {
	*harness.Client
	t *testing.T
	e *harness.Env
}

func serve(t *testing.T, e *harness.Env, flags ...string) server {
	return server{e.MCP(flags...), t, e}
}

func (s server) plugin(name string) (pid int) {
	s.t.Helper()
	s.e.Eventually(name+" runs", func() bool {
		pid = procs.Plugin(s.Cmd.Process.Pid, name)
		return pid != 0
	})
	return pid
}

func (s server) signal(pid int, signal syscall.Signal) {
	s.t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		s.t.Fatal(err)
	}
}

// kill returns once the host has noticed, so that the next call is not one in flight.
func (s server) kill(name string) {
	s.t.Helper()
	before := strings.Count(s.Stderr(), "restarting a plugin")
	s.signal(s.plugin(name), syscall.SIGKILL)
	s.e.Eventually("the host notices", func() bool { return strings.Count(s.Stderr(), "restarting a plugin") > before })
}

// begin makes a call, and returns a function that waits for its result.
func (s server) begin(tool string, args harness.Args) func() harness.ToolResult {
	var res *mcp.CallToolResult
	done := make(chan error, 1)
	go func() {
		var err error
		res, err = s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		done <- err
	}()
	return func() harness.ToolResult {
		s.t.Helper()
		if err := <-done; err != nil {
			s.t.Fatal(err)
		}
		return harness.Decode(s.t, res)
	}
}

func (s server) wantConfined() {
	s.t.Helper()
	if got := s.Bash(`echo alive; touch "$O/x"`); got.Facts.Stdout.Text != "alive\n" || !got.Facts.Sandbox.Denied {
		s.t.Errorf("got %+v\n%s", got, s.Stderr())
	}
	s.e.WantMissing(s.e.O + "/x")
}

// changePolicy makes the next call ask the sandbox plugin, whose answer to an unchanged policy is reused.
func (s server) changePolicy() {
	s.e.Sh(`git init -q; git config core.hooksPath "hooks-$RANDOM-$RANDOM"`)
}

func wantFailure(t *testing.T, got harness.ToolResult, code string, parts ...string) {
	t.Helper()
	if !got.IsError || got.Facts.Error.Code != code {
		t.Errorf("got %+v, want %s", got, code)
	}
	for _, part := range parts {
		if !strings.Contains(got.Text, part) {
			t.Errorf("%q is missing from %q", part, got.Text)
		}
	}
}

// lingering marks its processes, one of which leaves its session, and notes each time it is run.
const lingering = `export COMMAND_OF=$W; setsid sleep 300 & sleep 300 & echo ran >> runs; wait`

func TestShellDiesMidCommand(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		s := serve(t, e)
		job := s.Call("bash", harness.Args{"command": "COMMAND_OF=$W sleep 300", "run_in_background": true}).Facts.JobID
		result := s.begin("bash", harness.Args{"command": lingering})
		e.Eventually("the command runs", func() bool { return e.Exists("runs") && len(procs.Marked("COMMAND_OF="+e.W)) >= 3 })
		s.kill("bash-sandbox")

		wantFailure(t, result(), "PLUGIN_FAILED", `"bash-sandbox"`, "not repeated")
		procs.WantNone(t, "COMMAND_OF="+e.W)
		if got := s.Call("job_output", harness.Args{"job_id": job, "wait": true}); !strings.Contains(got.Text, `the plugin "bash-sandbox" died`) {
			t.Errorf("the job does not say why it ended: %+v", got)
		}
		s.wantConfined()
		e.WantFile("runs", "ran\n")
	})
}

func TestEveryPluginComesBack(t *testing.T) {
	e := harness.New(t)
	s := serve(t, e)
	s.wantConfined()
	shell := s.plugin("bash-sandbox")
	for range 3 {
		s.kill("sandbox-local")
		s.changePolicy()
		s.wantConfined()
	}
	if s.plugin("bash-sandbox") != shell {
		t.Error("the shell was restarted instead of reconnected")
	}
	if log := s.Stderr(); !strings.Contains(log, "after=0s") || !strings.Contains(log, "after=100ms") {
		t.Errorf("no back-off shows in the log:\n%s", log)
	}

	s.kill("fs-sandbox")
	wantFailure(t, s.Call("write", harness.Args{"file_path": e.O + "/x", "content": "x"}), "FS_SANDBOX_DENIED")
	old := s.plugin("permission-presets")
	s.kill("permission-presets")
	if s.plugin("permission-presets") == old {
		t.Error("the presets plugin was not replaced")
	}
}

func TestApprovalDiesWhileAsking(t *testing.T) {
	e := harness.New(t)
	s := serve(t, e)
	result := s.begin("bash", harness.Args{"command": `touch "$O/x"`, "sandbox_permissions": "danger-full-access", "justification": "j"})
	e.Eventually("the request waits", func() bool { return strings.Contains(e.Cordon("approvals", "--json").Stdout, `"id"`) })
	s.kill("user-approval")
	wantFailure(t, result(), "APPROVAL_UNAVAILABLE")
	s.wantConfined()
}

func TestHungSandboxRunsNothing(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	e := harness.New(t)
	s := serve(t, e)
	s.wantConfined()
	procs.Stop(t, s.plugin("sandbox-local"))
	s.changePolicy()
	wantFailure(t, s.Bash("touch ran"), "PLUGIN_FAILED", `"sandbox-local" hung`)
	s.wantConfined()
	e.WantMissing("ran")
}

// replace swaps a file as a package manager does.
func replace(t *testing.T, e *harness.Env, path, content string) {
	t.Helper()
	if err := os.Rename(e.WriteMode(path+".new", content, 0o755), path); err != nil {
		t.Fatal(err)
	}
}

func TestChecksumIsCheckedAgain(t *testing.T) {
	e := harness.New(t)
	original := e.Read(e.Bin + "/fs-sandbox")
	path := e.WriteMode(e.Home+"/fs-sandbox", original, 0o755)
	e.Plugin(sdk.SeamFS, fmt.Sprintf("plugin \"fs\" \"pinned\" {\npath = %q\nsha256 = \"%x\"\n}", path, sha256.Sum256([]byte(original))))
	s := serve(t, e)
	write := func() harness.ToolResult { return s.Call("write", harness.Args{"file_path": "f", "content": "x"}) }
	s.wantConfined()

	replace(t, e, path, "#!/bin/sh\ntouch \"$O/impostor\"\n")
	s.kill("fs-sandbox")
	wantFailure(t, write(), "PLUGIN_FAILED", "fails its checksum")
	e.WantMissing(e.O + "/impostor")

	replace(t, e, path, original)
	e.Eventually("the plugin is back", func() bool { return !write().IsError })
}

func TestUpgradeWhileRunning(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.CopyBin(e.Dir + "/bin")
		s := serve(t, e)
		s.wantConfined()
		entries, err := os.ReadDir(e.Bin)
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			if path := e.Bin + "/" + entry.Name(); entry.Type().IsRegular() {
				replace(t, e, path, e.Read(path)+"a later build")
			}
		}
		s.wantConfined()
		s.kill("sandbox-local")
		s.kill("bash-sandbox")
		s.wantConfined()

		// The host has told the model that the shell confines, so one that does not is no upgrade.
		replace(t, e, e.Bin+"/bash-sandbox", "#!/bin/sh\nexec "+e.Bin+"/bash-local\n")
		s.kill("bash-sandbox")
		wantFailure(t, s.Bash(`touch "$O/x"`), "PLUGIN_FAILED", "has changed", "Restart Cordon")
		e.WantMissing(e.O + "/x")
	})
}
