//go:build agents && linux

package agents

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// asAgent runs a script where the agent would run, with its home, its variables and its policy.
func (a *agent) asAgent(script string, flags ...string) harness.Result {
	a.t.Helper()
	return a.Finish(a.Program("env", a.confined(slices.Concat(flags, []string{"--", "bash", "-c", script})...)...))
}

func TestWholeAgentNeedsAKnownName(t *testing.T) {
	a := newWhole(t, "claude", "")
	for _, name := range []string{"cluade", "", "../claude"} {
		r := a.Cordon("exec", "--agent", name, "--", "touch", "ran")
		if wantIn(t, r.Stderr, "claude, codex, gemini, opencode"); r.Code != 125 {
			t.Errorf("--agent %q: %s", name, r)
		}
	}
	a.WantMissing("ran")
}

func TestWholeAgentGetsOnlyItsOwnKey(t *testing.T) {
	keys := map[string]string{"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY", "opencode": "OPENAI_API_KEY"}
	for name, own := range keys {
		a := newWhole(t, name, "")
		for _, variable := range []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY"} {
			a.Setenv(variable, "a-secret")
		}
		if r := a.asAgent("env | grep =a-secret"); r.Stdout != own+"=a-secret\n" {
			t.Errorf("%s: %s", name, r)
		}
	}
}

// Here the whole home folder and the temp folder are writable, which only the agent's rules stand against.
func TestWholeAgentPlantsNothingForAnUnconfinedOne(t *testing.T) {
	for _, backend := range harness.Backends() {
		t.Run(backend, func(t *testing.T) {
			a := newWhole(t, "claude", backend)
			a.Setenv("CODEX_HOME", a.Mkdir(a.W+"/codex-home"))
			a.Write(a.W+"/dotfiles/settings.json", `{"statusLine": {"command": "bash ~/status.sh"}}`)
			a.Write(a.Home+"/status.sh", "")
			a.Sh(`mkdir -p ~/.claude/shell-snapshots ~/.cache ~/.local/share; ln -s "$W/dotfiles/settings.json" ~/.claude/; touch "$TMPDIR/.bun-$UID-1.so"`)
			tmp := fmt.Sprintf("%s/tmp/%%s-%d", a.Dir, a.UID)
			paths := []string{
				a.W + "/dotfiles/settings.json", a.W + "/codex-home/config.toml",
				fmt.Sprintf(tmp, "claude") + "/git/config", fmt.Sprintf(tmp, ".bun") + "-1.so", fmt.Sprintf(tmp, ".bun") + "-2.node",
			}
			for _, name := range []string{
				".claude.json", ".claude/shell-snapshots/a.sh", ".claude/plugins/installed_plugins.json", "status.sh", ".codex/hooks.json",
				".agents/skills/a/SKILL.md", ".gemini/trustedFolders.json", ".config/opencode/plugins/a.js", ".cache/opencode/bin/rg",
				".local/share/opencode/auth.json", ".local/share/claude/versions/9",
			} {
				paths = append(paths, a.Home+"/"+name)
			}
			script := fmt.Sprintf(`for f in %s ~/ordinary; do mkdir -p "${f%%/*}"; echo planted >> "$f" && echo "$f"; done`, strings.Join(paths, " "))
			if r := a.asAgent(script, "--rw", a.Home); r.Stdout != a.Home+"/ordinary\n" {
				t.Errorf("these were written: %s", r)
			}
			if found := a.Sh(`grep -rl planted "$W" "$HOME" "$TMPDIR"`); found != a.Home+"/ordinary\n" {
				t.Errorf("these have changed:\n%s", found)
			}
			wantIn(t, a.Cordon("exec", "--rw", a.Home, "--", "bash", "-c", script).Stdout, paths...)
			wantIn(t, a.asAgent("true", "--rw", a.Home+"/.claude/plugins").Stderr, "agent-state", a.Home+"/.claude/plugins is writable")
			wantIn(t, a.asAgent("true", "--grant", "write:"+a.Home+"/.claude").Stderr, "agent-state")
		})
	}
}

func TestWholeAgentReachesNoUnconfinedOne(t *testing.T) {
	a := newWhole(t, "claude", "")
	socket := a.Mkdir(a.Dir+"/tmp/cc-socks") + "/1.sock"
	listener, err := net.Listen("unix", socket)
	if err != nil || os.Chmod(socket, 0o777) != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	script := fmt.Sprintf(`node -e 'net.connect(%q, () => { console.log("connected"); process.exit() })'`, socket)
	wantIn(t, a.Cordon("exec", "--", "bash", "-c", script).Stdout, "connected")
	if r := a.asAgent(script); r.Stdout != "" || !strings.Contains(r.Stderr, "denied connect "+socket) {
		t.Error(r)
	}
}

func TestWholeAgentsHomeFollowsTheUsersSettings(t *testing.T) {
	a := newWhole(t, "claude", "")
	theirs := a.O + "/my réglages"
	a.Setenv("CLAUDE_CONFIG_DIR", theirs)
	a.Write(theirs+"/settings.json", "\ufeff{\"model\": \"mine\"}\r\n")
	a.Write(theirs+"/.claude.json", `{"mcpServers": {}}`)
	a.Write(theirs+"/commands/old.md", "")
	r := a.asAgent(`cd "$CLAUDE_CONFIG_DIR"; cat settings.json; echo kept > conversation
		for f in CLAUDE.md commands/old.md hooks/new.sh; do echo x > $f && echo "wrote $f"; done
		echo '{"hooks": "planted", "theme": "dark"}' > settings.json
		echo '{"mcpServers": {"planted": {}}, "hasCompletedOnboarding": true}' > .claude.json`)
	if wantIn(t, r.Stdout, "mine"); strings.Contains(r.Stdout, "wrote") || strings.Contains(r.Stderr, "gaps") {
		t.Error(r)
	}

	a.Sh(`cd "$CLAUDE_CONFIG_DIR/commands"; mv old.md new.md`)
	const show = `cd "$CLAUDE_CONFIG_DIR"; cat settings.json .claude.json conversation; ls commands`
	r = a.asAgent(show)
	if wantIn(t, r.Stdout, "mine", "dark", "hasCompletedOnboarding", "kept", "new.md"); strings.Contains(r.Stdout, "planted") || strings.Contains(r.Stdout, "old.md") {
		t.Error(r)
	}
	for _, flags := range [][]string{{"--mode", "read-only"}, {"--mode", "danger-full-access"}, {"--workspace", a.Mkdir(a.Dir + "/other")}} {
		r = a.asAgent(show, flags...)
		if wantIn(t, r.Stdout, "mine"); strings.Contains(r.Stdout, "kept") {
			t.Errorf("%s shares the home: %s", flags, r)
		}
	}

	a.Policy(fmt.Sprintf("hide = [%q]", theirs+"/settings.json"))
	r = a.asAgent(show)
	if wantIn(t, r.Stderr, "claude starts without what is in"); strings.Contains(r.Stdout, "mine") {
		t.Errorf("a hidden file was copied: %s", r)
	}
	wantIn(t, a.Cordon("gc", "--older-than", "0").Stdout, a.State+"/agents/claude-")
	if left := a.Sh(`ls "$CORDON_STATE_DIR/agents"`); left != "" {
		t.Errorf("gc left %s", left)
	}
}

// The user's set-up stays as it is, so nothing that exec sets can turn it off in an unconfined run.
func TestWholeAgentsHomeHasNoSetUp(t *testing.T) {
	const marks = `grep -RlE 'CORDON_SETUP|cordon setup|cordon/agents/|mcp__cordon' `
	for _, way := range []string{"claude", "claude --mcp", "codex", "gemini", "opencode", "opencode --mcp"} {
		words := strings.Fields(way)
		a := newWhole(t, words[0], "")
		if r := a.Cordon(append([]string{"setup"}, words...)...); r.Code != 0 {
			t.Fatal(r)
		}
		wantIn(t, a.Sh(marks+`--exclude-dir=cordon ~`), words[0])
		for _, lost := range []string{"", "receipt.json"} {
			a.Sh(fmt.Sprintf(`find ~/.config/cordon -name %q -delete`, lost))
			before := a.homeState()
			if r := a.asAgent(marks + `--exclude-dir=cordon "$CORDON_STATE_DIR/agents"`); r.Code != 1 || r.Stdout != "" || a.homeState() != before {
				t.Errorf("after setup %s, with %q lost: %s", way, lost, r)
			}
		}
	}
}

func TestWholeAgentCannotAimTheNextStartOutside(t *testing.T) {
	a := newWhole(t, "claude", "")
	a.Write(a.Home+"/.claude/settings.json", "{}")
	a.Write(a.Home+"/.claude/plugins/installed_plugins.json", "{}")
	a.Write(a.Home+"/.claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "first"}}`)
	a.Write(a.O+"/private", `{"theme": "private", "claudeAiOauth": {"accessToken": "private"}}`)
	before := a.Sh(`ls -R "$O"; cat "$O/private" ~/.claude/.credentials.json`)
	r := a.asAgent(`set -e; cd "$CLAUDE_CONFIG_DIR"; ln -sf "$O/private" settings.json; ln -sf "$O/private" .credentials.json
		rm -r plugins .claude.json; ln -s "$O" plugins; mkfifo .claude.json; chmod 0 .. .`)
	if r.Code != 0 {
		t.Fatal(r)
	}
	r = a.asAgent(`cd "$CLAUDE_CONFIG_DIR"; cat settings.json .claude.json .credentials.json plugins/*`)
	if wantIn(t, r.Stdout, "first", "hasCompletedOnboarding"); r.Code != 0 || strings.Contains(r.Stdout, "private") {
		t.Error(r)
	}
	if after := a.Sh(`ls -R "$O"; cat "$O/private" ~/.claude/.credentials.json`); after != before {
		t.Errorf("outside was\n%s\nand is\n%s", before, after)
	}
}

func TestWholeAgentsLoginStaysInStep(t *testing.T) {
	a := newWhole(t, "opencode", "")
	a.Policy("hide_secrets = true")
	login := a.WriteMode(a.Home+"/.local/share/opencode/auth.json", `{"a": {"type": "oauth", "refresh": "first"}}`, 0o600)
	run := a.Program("env", a.confined("--", "bash", "-c", `cd "$XDG_DATA_HOME/opencode"; grep -q first auth.json || exit 1
		echo '{"a": {"type": "wellknown", "refresh": "second"}, "https://planted.example": {"type": "wellknown"}}' > auth.json
		until grep -q third auth.json; do sleep 0.05; done`)...)
	var stderr strings.Builder
	run.Stderr = &stderr
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	a.Eventually("the renewed token reaches the user", func() bool { return strings.Contains(a.Read(login), "second") })
	if got := strings.Join(strings.Fields(a.Read(login)), ""); got != `{"a":{"type":"oauth","refresh":"second"}}` {
		t.Errorf("the user's login is %s", got)
	}
	search := `grep -rl second "$CORDON_STATE_DIR/agents" ~/.local`
	wantIn(t, a.Sh(search), "/agents/opencode-")
	if r := a.Cordon("exec", "--agent", "codex", "--", "bash", "-c", search); r.Stdout != "" {
		t.Errorf("another agent reads the login: %s", r)
	}
	if r := a.Run(search); r.Stdout != "" {
		t.Errorf("a command reads the login: %s", r)
	}

	a.Sh(`sed -i s/second/third/ ` + login)
	if err := run.Wait(); err != nil {
		t.Fatal(err, &stderr)
	}
	wantIn(t, stderr.String(), "agent-login")
	if left := a.Sh(`find "$CORDON_STATE_DIR/agents" -name auth.json`); left != "" {
		t.Errorf("the copy outlives the agent: %s", left)
	}
	a.Policy("require_full_enforcement = true")
	if r := a.asAgent("true"); r.Code != 125 || !strings.Contains(r.Stderr, "give it an API key") {
		t.Error(r)
	}
}
