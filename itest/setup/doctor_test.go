package setup

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestDoctorSaysWhichAgentsAreConfined(t *testing.T) {
	u := newUser(t)
	u.Mkdir(u.home(".gemini"))
	u.setup("codex")
	u.setup("cursor")
	r := u.Cordon("doctor")
	wantIn(t, r.Stdout, "codex: confined", "gemini: not set up, so not confined", "cursor: partly confined", "was not run")
	if r.Code != 0 {
		t.Error(r)
	}

	u.replace(u.home(codexConfig), "shell_tool = false", "shell_tool = true")
	r = u.Cordon("doctor", "--json")
	var report struct {
		OK     bool
		Agents []struct {
			Name, State, Way, Deployment string
			Problems                     []string
		}
	}
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil || r.Code != 1 || report.OK {
		t.Fatalf("%v: %s", err, r)
	}
	var states string
	for _, a := range report.Agents {
		states += strings.Join(append([]string{a.Name, a.State, a.Way, a.Deployment}, a.Problems...), "|") + "\n"
	}
	wantIn(t, states, "codex|broken|mcp|"+u.ConfigFile+"|In "+u.home(codexConfig)+", features.shell_tool has been changed", "gemini|not set up")
	wantIn(t, u.setup("codex"), "codex: confined")
}

func TestASetUpThatWasUndoneIsNoticed(t *testing.T) {
	for _, c := range []struct{ agent, undo, want string }{
		{"claude", `echo '{}' > ~/.claude/settings.json`, `permissions.deny has lost "Bash"`},
		{"claude", `echo '// note' >> ~/.claude/settings.json`, "a comment"},
		{"claude", `echo '{"mcpServers": {"cordon": {"command": "other"}}}' > .mcp.json`, ".mcp.json overrides mcpServers.cordon"},
		{"codex", `rm ~/.config/cordon/deploy.hcl`, "cannot read the deployment file"},
		{"codex", `f=~/.config/cordon/deploy.hcl; t=$(sed s/workspace-write/danger-full-access/ $f); echo "$t" > $f`, "does not confine"},
		{"codex", `mkdir .codex; echo 'features.shell_tool = true' > .codex/config.toml`, "overrides features.shell_tool"},
		{"gemini", `rm ~/.gemini/policies/cordon.toml`, "cordon.toml is missing"},
		{"gemini", `mkdir .gemini; echo '{"mcp": {"excluded": ["cordon"]}}' > .gemini/settings.json`, "keeps Cordon's server from starting"},
		{"opencode", `echo >> ~/.config/opencode/plugins/cordon-mcp.js`, "cordon-mcp.js has been changed"},
		{"opencode", `echo '{"mcp": {"cordon": {"enabled": false}}}' > opencode.json`, "opencode.json overrides mcp.cordon"},
		{"cursor", `rm ~/.config/cordon/agents/cursor/refuse`, "refuse is missing"},
		{"vscode", `mkdir .vscode; echo '{"chat.useHooks": false}' > .vscode/settings.json`, `overrides "chat.useHooks"`},
	} {
		u := newUser(t)
		if out := u.setup(c.agent, "--mcp"); strings.Contains(out, "BROKEN") {
			t.Error(out)
		}
		u.Sh(c.undo)
		wantIn(t, u.setup(), c.agent+": BROKEN", c.want)
	}
}

// The editors cannot run here, so their hooks are run as their documentation says that they would be.
func TestTheEditorsHooksRefuseTheirOwnTools(t *testing.T) {
	u := newUser(t)
	u.Setenv("XDG_CONFIG_HOME", u.home("l'autre config"))
	u.setup("cursor")
	u.setup("vscode")
	hook := func(file, event, input string) harness.Result {
		var hooks []struct{ Command string }
		if err := json.Unmarshal([]byte(u.value(u.home(file), "hooks", event)), &hooks); err != nil || len(hooks) != 1 {
			t.Fatalf("%s has the hooks %v: %v", file, hooks, err)
		}
		cmd := u.Program("sh", "-c", hooks[0].Command)
		cmd.Stdin = strings.NewReader(input)
		return u.Finish(cmd)
	}
	var answer struct{ Permission string }
	if r := hook(".cursor/hooks.json", "preToolUse", `{"tool_name": "Shell"}`); json.Unmarshal([]byte(r.Stdout), &answer) != nil || answer.Permission != "deny" {
		t.Error(r)
	}

	verdict := func(input string) string {
		switch r := hook(".copilot/hooks/cordon.json", "PreToolUse", input); {
		case r.Code == 2:
			return "refused"
		case r.Code == 0 && strings.Contains(r.Stdout, `"permissionDecision": "allow"`):
			return "allowed"
		}
		return "left to VS Code"
	}
	for input, want := range map[string]string{
		`{"tool_name": "run_in_terminal", "tool_input": {"command": "ls"}}`:                         "refused",
		"{\n\t\"tool_name\" : \"read_file\"\n}":                                                     "refused",
		`{"tool_name":"mcp_cordon_write","tool_input":{"content":"{\"tool_name\":\"read_file\"}"}}`: "allowed",
		`{"tool_name":"fetch_webpage"}`:                                                             "left to VS Code",
		`{"tool_name":"mcp_other_run","tool_input":{"tool_name":"mcp_cordon_bash"}}`:                "left to VS Code",
	} {
		if got := verdict(input); got != want {
			t.Errorf("%s was %s, want %s", input, got, want)
		}
	}
	u.Sh(`rm "$XDG_CONFIG_HOME/cordon/agents/vscode/gate"`)
	if got := verdict(`{"tool_name":"fetch_webpage"}`); got != "refused" {
		t.Errorf("without its script, a call was %s", got)
	}
}
