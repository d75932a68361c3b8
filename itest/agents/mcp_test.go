//go:build agents && linux

package agents

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
)

// newMCPAgent is an agent whose only tools are those of `cordon mcp`.
func newMCPAgent(t *testing.T, name string) *agent {
	a := newAgent(t, name)
	if r := a.Cordon("setup", name, "--mcp"); r.Code != 0 {
		t.Fatal(r)
	}
	return a
}

func TestMCPResultsAndRequestsSurviveEachHeadlessClient(t *testing.T) {
	for _, name := range []string{"claude", "codex", "gemini", "opencode"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newMCPAgent(t, name)
			tool := a.cordonsTool
			a.Sh(`seq -f '%060g' 1900 > long`)
			defer a.answerInbox()()

			s := a.model.script(
				tool("bash", object{"command": "cat long; seq 30000 >&2; touch " + a.O + "/x; exit 3"}),
				tool("bash", object{"command": "cat long; exit 3"}),
				tool("read", object{"file_path": "long"}),
				tool("bash", object{"command": "echo ran >> " + a.O + "/x", "sandbox_grants": []string{"write:" + a.O}, "justification": "it is wanted"}))
			a.Finish(a.Program("env", a.headless(s)...))
			results := s.Results()
			if !s.Done() {
				t.Fatalf("%s stopped after %d steps", name, len(results))
			}
			wantIn(t, results[0], "[sandbox: denied create "+a.O+"/x]", "[exit code: 3]")
			wantIn(t, results[1], "[exit code: 3]")
			wantIn(t, results[2], "read again with offset=")
			for i, result := range results {
				for _, cut := range []string{"Output too large", "truncated output", "output was truncated"} {
					if strings.Contains(result, cut) {
						t.Errorf("%s cut result %d, of %d bytes", name, i, len(result))
					}
				}
			}
			a.WantFile(a.O+"/x", "ran\n")
			wantIn(t, s.Request(), "Cordon runs commands, and reads and changes files")
		})
	}
}

func TestAPersonIsSentToTheInboxForARequestThatWouldBeCut(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.Need(t, "tmux")
			a := newMCPAgent(t, name)
			tool := a.cordonsTool
			asking := func(lines int, word string) step {
				command := strings.Repeat("true\n", lines) + "echo " + word + " >> " + a.O + "/x"
				return tool("bash", object{"command": command, "sandbox_permissions": "danger-full-access", "justification": "why"})
			}
			steps := []step{asking(30, "tail")}
			if name == "codex" {
				steps = append(steps, asking(7, "tallest"))
			}
			s := a.model.script(steps...)
			tmux := func(args string) string { return a.Sh("tmux -S " + a.Dir + "/tmux " + args) }
			// Codex would leave a daemon behind.
			tmux("new-session -d -x 80 -y 24 " + strings.Replace(name, "codex", "codex --no-daemon", 1) + " " + s.Prompt)
			defer tmux("kill-server")
			await := func(what string, done func() bool) {
				t.Helper()
				for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatalf("gave up waiting for %s:\n%s", what, tmux("capture-pane -p"))
					}
				}
			}
			shows := func(text string) {
				t.Helper()
				await(text, func() bool { return strings.Contains(strings.Join(strings.Fields(tmux("capture-pane -p")), " "), text) })
			}

			shows("run `cordon approvals --watch` in another terminal")
			if name == "codex" {
				tmux("send-keys 2")
			}
			var waiting []struct{ ID, Prompt string }
			await("the inbox", func() bool {
				return json.Unmarshal([]byte(a.Cordon("approvals", "--json").Stdout), &waiting) == nil && len(waiting) > 0
			})
			wantIn(t, waiting[0].Prompt, "echo tail")
			a.WantMissing(a.O + "/x")
			a.Cordon("approve", waiting[0].ID)
			if name == "codex" {
				// The tallest request that Codex is sent is on the screen to its end.
				shows("Justification: why [end of request]")
				shows("echo tallest")
				tmux("send-keys 1")
			}
			await("the script's end", s.Done)
			a.WantFile(a.O+"/x", "tail\n")
		})
	}
}
