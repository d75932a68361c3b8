package sandbox

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
)

// Cordon's own processes let their timers fire late and set Go's variables, all of which a child would inherit.
func TestACommandHasItsCallersTimerSlack(t *testing.T) {
	own, err := os.ReadFile("/proc/self/timerslack_ns")
	if err != nil {
		t.Skip(err)
	}
	const script = "cat /proc/self/timerslack_ns; printf %s $GOGC$GOMAXPROCS"
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		ways := map[string]string{
			"run":        e.Run(script).Stdout,
			"unconfined": e.JSON(script, "--mode", "danger-full-access").Stdout.Text,
			"exec":       e.Cordon("exec", "--", "sh", "-c", script).Stdout,
		}
		for _, network := range []string{"allow", "none"} {
			e.Policy(`network = "` + network + `"`)
			c := e.MCP()
			for call := range 3 {
				ways[fmt.Sprintf("mcp, network %s, call %d", network, call)] = c.Bash(script).Facts.Stdout.Text
				// After a second call, a pause lets a launcher go on standby.
				time.Sleep(15 * time.Millisecond)
			}
		}
		for way, got := range ways {
			if got != string(own) {
				t.Errorf("%s: got %q, want %q", way, got, own)
			}
		}
	})
	e := harness.New(t)
	editor := e.Command("acp", "--", "sh", "-c", script)
	// The editor's input stays open.
	_, _ = editor.StdinPipe()
	if got := e.Finish(editor); got.Stdout != string(own) {
		t.Errorf("an editor's agent: got %s, want %q", got, own)
	}
}

// The one binary is then started under the name of the command, which lets its timers fire late.
func TestAPluginThatItsArgumentNamesPassesOnItsCallersTimerSlack(t *testing.T) {
	own, err := os.ReadFile("/proc/self/timerslack_ns")
	if err != nil {
		t.Skip(err)
	}
	e := harness.New(t)
	engine := e.WriteMode(e.Dir+"/engine", "#!/bin/sh\ncat /proc/self/timerslack_ns >"+e.O+"/slack\n", 0o755)
	e.Config(fmt.Sprintf(`plugin "shell" "bash-container" {
  path = %q
  args = ["bash-container"]
  config {
    container      = "c"
    engine_command = [%q]
  }
}`, e.Bin+"/cordon", engine))
	if got := e.Cordon("check"); !e.Exists(e.O + "/slack") {
		t.Fatalf("the engine did not run: %s", got)
	}
	e.WantFile(e.O+"/slack", string(own))
}
