package sandbox

import (
	"os"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// Cordon's own processes let their timers fire late, which a child would inherit.
func TestACommandHasItsCallersTimerSlack(t *testing.T) {
	own, err := os.ReadFile("/proc/self/timerslack_ns")
	if err != nil {
		t.Skip(err)
	}
	const script = "cat /proc/self/timerslack_ns"
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		for way, got := range map[string]string{
			"run":        e.Run(script).Stdout,
			"unconfined": e.JSON(script, "--mode", "danger-full-access").Stdout.Text,
			"exec":       e.Cordon("exec", "--", "sh", "-c", script).Stdout,
			"mcp":        e.MCP().Bash(script).Facts.Stdout.Text,
		} {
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
