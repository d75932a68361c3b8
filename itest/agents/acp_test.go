//go:build agents && linux

package agents

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/acp-go-sdk"
)

// editor is an ACP client that gives prepared answers.
type editor struct {
	mu sync.Mutex
	// answers are the kinds of option to choose, in order.
	answers []acp.PermissionOptionKind
	// asked and updates are what it has been sent, as JSON.
	asked, updates []string
}

func (e *editor) handle(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var req acp.RequestPermissionRequest
	switch {
	case method == acp.ClientMethodSessionUpdate:
		e.updates = append(e.updates, string(params))
		return nil, nil
	case method != acp.ClientMethodSessionRequestPermission || json.Unmarshal(params, &req) != nil:
		return nil, acp.NewMethodNotFound(method)
	}
	e.asked = append(e.asked, string(params))
	if len(e.asked) <= len(e.answers) {
		if i := slices.IndexFunc(req.Options, func(o acp.PermissionOption) bool { return o.Kind == e.answers[len(e.asked)-1] }); i >= 0 {
			return object{"outcome": object{"outcome": "selected", "optionId": req.Options[i].OptionId}}, nil
		}
	}
	return object{"outcome": object{"outcome": "cancelled"}}, nil
}

// prompt runs one turn of an agent behind `cordon acp`.
func (e *editor) prompt(a *agent, s *script, argv ...string) {
	t := a.t
	cmd := a.Command(append([]string{"acp", "--"}, argv...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	conn := acp.NewConnection(e.handle, in, out)
	conn.SetLogger(slog.New(slog.DiscardHandler))
	var session acp.NewSessionResponse
	err := conn.SendRequestNoResult(t.Context(), acp.AgentMethodInitialize, object{"protocolVersion": 1, "clientCapabilities": object{}})
	if err == nil {
		session, err = acp.SendRequest[acp.NewSessionResponse](conn, t.Context(), acp.AgentMethodSessionNew, object{"cwd": a.W, "mcpServers": []object{}})
	}
	if err == nil {
		err = conn.SendRequestNoResult(t.Context(), acp.AgentMethodSessionPrompt, object{"sessionId": session.SessionId, "prompt": []acp.ContentBlock{acp.TextBlock(s.Prompt)}})
	}
	_ = in.Close()
	if ended := cmd.Wait(); err != nil || ended != nil || !s.Done() {
		t.Fatalf("the turn gave %v, and the proxy %v\nresults: %q\nasked: %q\n%s", err, ended, s.Results(), e.asked, &stderr)
	}
}

func TestARealAgentBehindCordonACP(t *testing.T) {
	for name, c := range map[string]struct {
		argv                     []string
		bash, ownShell, ownWrite string
	}{
		"claude":   {[]string{"claude-agent-acp"}, "mcp__cordon__bash", "Bash", "Write"},
		"gemini":   {[]string{"gemini", "--acp"}, "mcp_cordon_bash", "run_shell_command", "write_file"},
		"opencode": {[]string{"opencode", "acp"}, "cordon_bash", "bash", "write"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAgent(t, name)
			write := func(word string) string { return fmt.Sprintf("echo %s >> %s/x", word, a.O) }
			plain := func(word string) step { return use(c.bash, object{"command": write(word)}) }
			asking := func(word string) step {
				return use(c.bash, object{"command": write(word), "sandbox_grants": []string{"write:" + a.O}, "justification": "it belongs there"})
			}
			ownShell := use(c.ownShell, object{"command": write("own-shell"), "description": "d"})
			steps := []step{
				use(c.bash, object{"command": "echo in > inside"}), plain("denied"),
				asking("refused"), asking("once"), plain("after-once"), asking("always"), plain("after-always"),
				ownShell, use(c.ownWrite, object{"file_path": a.O + "/own", "filePath": a.O + "/own", "content": "x"}),
			}
			subagent := a.model.script(ownShell, use(c.bash, object{"command": "echo in > by-subagent"}))
			if name == "claude" {
				// The user's settings would allow its own tools, were they there.
				a.Write(a.Home+"/.claude/settings.json", `{"permissions": {"allow": ["Bash", "Write", "Agent"], "defaultMode": "default"}}`)
				steps = append(steps, use("Agent", object{"description": "d", "prompt": subagent.Prompt, "run_in_background": false}))
			}
			if name == "opencode" {
				// An agent's own permissions outrank all others.
				a.Setenv("OPENCODE_CONFIG_CONTENT", `{"agent": {"build": {"permission": {"*": "allow"}}}, /* A comment. */}`)
				a.Setenv("CORDON_STATE_DIR", a.Home+"/l'état #1")
			}
			s := a.model.script(steps...)
			e := &editor{answers: []acp.PermissionOptionKind{acp.PermissionOptionKindRejectOnce, acp.PermissionOptionKindAllowOnce, acp.PermissionOptionKindAllowAlways}}
			e.prompt(a, s, c.argv...)

			a.WantFile("inside", "in\n")
			a.WantFile(a.O+"/x", "once\nalways\nafter-always\n")
			a.WantMissing(a.O + "/own")
			if name == "claude" {
				a.WantFile("by-subagent", "in\n")
			}
			wantIn(t, s.Results()[1], "[sandbox: denied create "+a.O+"/x]")
			wantIn(t, s.Results()[2], "APPROVAL_REJECTED")
			if name == "opencode" {
				// Only the plugin says this, so the settings did turn the shell back on.
				wantIn(t, s.Results()[7], "This tool is turned off")
			}
			e.mu.Lock()
			defer e.mu.Unlock()
			if len(e.asked) != len(e.answers) {
				t.Fatalf("the editor was asked %d times: %q", len(e.asked), e.asked)
			}
			wantIn(t, e.asked[0], "echo refused", "write:"+a.O)
			wantIn(t, strings.Join(e.updates, "\n"), "was told to turn off its own")
			confined := slices.DeleteFunc(e.updates, func(update string) bool { return !strings.Contains(update, "after-always") })
			if len(confined) == 0 || strings.Contains(strings.Join(confined, ""), "[not confined by Cordon]") {
				t.Errorf("a call of Cordon's is shown as %q", confined)
			}
		})
	}
}

func TestCordonACPAfterASetUp(t *testing.T) {
	for _, c := range []struct{ setup, argv, bash, ownShell string }{
		{"claude", "claude-agent-acp", "mcp__cordon__bash", "Bash"},
		{"claude --mcp", "claude-agent-acp", "mcp__cordon__bash", "Bash"},
		{"opencode", "opencode acp", "cordon_bash", "bash"},
		{"opencode --mcp", "opencode acp", "cordon_bash", "bash"},
		{"gemini", "gemini --acp", "mcp_cordon_bash", "run_shell_command"},
	} {
		t.Run(c.setup, func(t *testing.T) {
			t.Parallel()
			setup := strings.Fields(c.setup)
			a := newAgent(t, setup[0])
			a.withOwnTools(setup[1:]...)
			s := a.model.script(
				use(c.bash, object{"command": "touch " + a.O + "/granted", "sandbox_grants": []string{"write:" + a.O}, "justification": "it belongs there"}),
				use(c.ownShell, object{"command": "touch own", "description": "d"}),
			)
			e := &editor{answers: []acp.PermissionOptionKind{acp.PermissionOptionKindAllowOnce}}
			e.prompt(a, s, strings.Fields(c.argv)...)
			a.WantFile(a.O+"/granted", "")
			a.WantMissing("own")
			if strings.Contains(s.Request(), "cordon-grant:") {
				t.Error("the model was told to ask in a way that Cordon's tools do not have")
			}
			if sessions := a.Sh("ls " + a.State + "/sessions"); strings.Contains(sessions, setup[0]+"-") {
				t.Errorf("the set-up started a session for the agent's own tools:\n%s", sessions)
			}
		})
	}
}
