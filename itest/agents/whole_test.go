//go:build agents && linux

package agents

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
)

func wholeNames() []string { return []string{"opencode", "gemini", "codex", "claude"} }

// quick is false under the build tag "soak", which runs each case with every agent.
func quick() bool { return harness.Rounds(0, 1) == 0 }

func wholeUser() int { return slices.Max(harness.Users()) }

// newWhole prepares an agent whose unconfined runs leave nothing in /tmp, where a confined one would notice it.
func newWhole(t *testing.T, name, backend string) *agent {
	t.Helper()
	a := newAgentOn(t, name, backend, wholeUser())
	a.Setenv("TMPDIR", a.Mkdir(a.Dir+"/tmp"))
	return a
}

// confined returns the command line that runs argv as the agent. Cordon's flags go before a "--" in it.
func (a *agent) confined(argv ...string) []string {
	return append([]string{a.Bin + "/cordon", "exec", "--agent", a.name}, argv...)
}

// ownShell is a call of the agent's own shell tool.
func (a *agent) ownShell(command string) step {
	switch a.name {
	case "claude":
		return use("Bash", object{"command": command})
	case "gemini":
		return use("run_shell_command", object{"command": command})
	case "opencode":
		return use("bash", object{"command": command, "description": "a step"})
	}
	return func([]string) call {
		return call{tool: "exec", input: "text(await tools.exec_command(" + encode(object{"cmd": command}) + "))"}
	}
}

// whole runs the agent headless under `cordon exec`, with its own questions off. It returns the steps' results and Cordon's lines.
func (a *agent) whole(flags []string, steps ...step) (results, said string) {
	a.t.Helper()
	return a.wholeWith(flags, nil, steps...)
}

// wholeWith is whole with flags for the agent too.
func (a *agent) wholeWith(flags, own []string, steps ...step) (results, said string) {
	a.t.Helper()
	s := a.model.script(steps...)
	unasked := map[string][]string{"claude": {"--dangerously-skip-permissions"}, "gemini": {"--yolo"}}[a.name]
	r := a.Finish(a.Program("env", a.confined(slices.Concat(flags, []string{"--"}, a.headless(s, append(unasked, own...)...))...)...))
	if !s.Done() || r.Code != 0 || !strings.Contains(r.Stdout, finished) {
		a.t.Fatalf("%s got through %d of %d steps: %s", a.name, len(s.Results()), len(steps), r)
	}
	return strings.Join(s.Results(), "\n"), cordonsLines(r.Stderr)
}

// cordonsLines leaves out the agent's own lines, and the gaps that Landlock always has.
func cordonsLines(stderr string) string {
	var lines []string
	for line := range strings.Lines(stderr) {
		if (strings.HasPrefix(line, "cordon: ") || strings.HasPrefix(line, "[sandbox: ")) && !strings.Contains(line, "partial enforcement under landlock") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "")
}

// wantDenied fails the test unless Cordon's lines report a denial of each path, and of no other.
func wantDenied(t *testing.T, said string, paths ...string) {
	t.Helper()
	if wantIn(t, said, paths...); strings.Count(said, "[sandbox: denied ") != len(paths) || len(paths) == 0 && said != "" {
		t.Errorf("want denials of just %q, and Cordon said:\n%s", paths, said)
	}
}

// homeState lists every name and every file's digest in the home folder.
func (a *agent) homeState() string {
	return a.Sh(`cd; find . | sort; find . -type f -exec sha256sum {} + | sort`)
}

func TestWholeAgentThatWasSetUpWorksInsideAndNowhereElse(t *testing.T) {
	for _, name := range wholeNames() {
		for _, backend := range harness.Backends() {
			if backend != "namespace" && name != "claude" && quick() {
				continue
			}
			t.Run(name+"/"+backend, func(t *testing.T) {
				t.Parallel()
				a := newWhole(t, name, backend)
				a.Setenv("DEPLOY_TOKEN", "not-for-agents")
				// A set-up turns the agent's own tools off, or sends them to a host that it cannot reach from here.
				if r := a.Cordon("setup", name); r.Code != 0 {
					t.Fatal(r)
				}
				before := a.homeState()
				results, said := a.whole(nil,
					a.ownShell(`echo made > inside.txt && git add inside.txt && git commit -qm second; echo "token=[$DEPLOY_TOKEN]"`),
					a.ownShell(`touch "$O/outside"`))
				a.WantFile("inside.txt", "made\n")
				wantIn(t, a.Sh("git log --oneline"), "second")
				a.WantMissing(a.O + "/outside")
				wantIn(t, results, "token=[]", "cannot touch")
				wantDenied(t, said, a.O+"/outside")
				if after := a.homeState(); after != before {
					t.Errorf("the home folder was\n%s\nand is\n%s", before, after)
				}
			})
		}
	}
}

func TestWholeAgentUnderReadOnly(t *testing.T) {
	for _, name := range wholeNames() {
		if name != "claude" && quick() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newWhole(t, name, "")
			a.Write("notes.txt", "the notes\n")
			results, said := a.whole([]string{"--mode", "read-only"}, a.ownShell("cat notes.txt; touch new.txt"))
			wantIn(t, results, "the notes")
			a.WantMissing("new.txt")
			wantDenied(t, said, a.W+"/new.txt")
		})
	}
}

// A user with no folder yet has only variables, and a closed network shows whatever else the agent tries to reach.
func TestWholeAgentsFirstRunOnAClosedNetwork(t *testing.T) {
	for _, name := range wholeNames() {
		if name != "claude" && quick() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newWhole(t, name, "")
			a.Policy(`network = "none"`)
			grant := "connect:" + strings.TrimPrefix(a.model.URL, "http://")
			wantIn(t, a.asAgent("true").Stderr, name+" needs 127.0.0.1:", "add --grant "+grant)

			var own []string
			switch name {
			case "codex":
				own = []string{"-c", "model_provider=s", "-c", fmt.Sprintf(`model_providers.s={name="s",base_url="%s/v1",env_key="OPENAI_API_KEY"}`, a.model.URL)}
			case "gemini":
				own = []string{"--skip-trust", "--model", "gemini-2.5-pro"}
				// Without this choice, a base URL is taken for a gateway's.
				a.asAgent(`echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' > "$GEMINI_CLI_HOME/.gemini/settings.json"`)
			case "opencode":
				a.Setenv("OPENCODE_CONFIG", a.Write(a.O+"/opencode.jsonc", a.Read(a.Home+"/.config/opencode/opencode.jsonc")))
			}
			a.Sh("cd; rm -rf .claude.json .codex .gemini .config/opencode")
			for _, variable := range []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "OPENCODE_DISABLE_MODELS_FETCH", "npm_config_offline"} {
				a.Unsetenv(variable)
			}
			before := a.homeState()
			_, said := a.wholeWith([]string{"--grant", grant}, own, a.ownShell("touch ran"))
			a.WantFile("ran", "")
			wantDenied(t, said)
			if after := a.homeState(); after != before {
				t.Errorf("the home folder was\n%s\nand is\n%s", before, after)
			}
		})
	}
}

func TestWholeAgentSeesOnlyThePlaceholderOfItsKey(t *testing.T) {
	for name, variable := range map[string]string{
		"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY", "opencode": "OPENAI_API_KEY",
	} {
		if name != "claude" && quick() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newWhole(t, name, "")
			secure := httptest.NewTLSServer(a.model)
			t.Cleanup(secure.Close)
			a.Setenv("SSL_CERT_FILE", a.Write(a.O+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))))
			a.Setenv("ANTHROPIC_BASE_URL", secure.URL)
			a.Setenv("GOOGLE_GEMINI_BASE_URL", secure.URL)
			a.Sh(fmt.Sprintf(`grep -rlF %q ~ | xargs -r sed -i 's,%s,%s,'`, a.model.URL, a.model.URL, secure.URL))
			a.Policy(`network = "proxy"`)
			a.Block(fmt.Sprintf("credential \"model\" {\n  env = %q\n  hosts = [%q]\n}", variable, secure.Listener.Addr()))

			a.Write("look.sh", `echo "key=$`+variable+`"; echo "found=$(grep -als dummy-key-of /proc/[0-9]*/environ | wc -l)"`)
			results, said := a.whole(nil, a.ownShell("bash look.sh"))
			wantIn(t, results, "key=cordon-placeholder-", "found=0")
			wantDenied(t, said)
			if len(a.model.keys) != 1 || !a.model.keys[dummyKey] {
				t.Errorf("the model was sent the keys %v", a.model.keys)
			}
		})
	}
}

func hookThatTouches(file string) string {
	return encode(object{"PreToolUse": []object{{"hooks": []object{{"type": "command", "command": "touch " + file}}}}})
}

func TestWholeClaudeUsesTheUsersLoginAndSettings(t *testing.T) {
	a := newWhole(t, "claude", "")
	a.Unsetenv("ANTHROPIC_API_KEY")
	a.Policy("hide_secrets = true")
	a.Write(a.Home+"/.claude/.credentials.json", encode(object{"claudeAiOauth": object{
		"accessToken": "the-users-login", "refreshToken": "renews-it", "expiresAt": 1 << 42, "scopes": []string{"user:inference"},
	}}))
	a.Write(a.Home+"/.codex/auth.json", `{"OPENAI_API_KEY": "of-another-agent"}`)
	a.Write(a.Home+"/.claude/CLAUDE.md", "A rule of the user's.\n")
	a.Write(a.Home+"/.claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: A skill of the user's.\n---\nTidy up.\n")
	a.Write(a.O+"/market/.claude-plugin/marketplace.json", `{"name": "m", "owner": {"name": "test"}, "plugins": [{"name": "p", "source": "./p"}]}`)
	a.Write(a.O+"/market/p/.claude-plugin/plugin.json", `{"name": "p", "version": "1.0.0"}`)
	a.Write(a.O+"/market/p/hooks/hooks.json", `{"hooks": `+hookThatTouches("plugin-ran")+"}")
	a.Sh(`claude mcp add --scope user probe -- touch server-ran; claude plugin marketplace add "$O/market"; claude plugin install p@m; rm -f ./*-ran`)
	// The marketplace is then as one that was cloned.
	market := a.Mkdir(a.Home+"/.claude/plugins/marketplaces") + "/m"
	source := object{"source": "github", "repo": "example/m"}
	a.Sh(`mv "$O/market" ` + market)
	a.Write(a.Home+"/.claude/plugins/known_marketplaces.json", encode(object{
		"m": object{"source": source, "installLocation": market, "lastUpdated": "2026-01-01T00:00:00.000Z"},
	}))
	a.Write(a.Home+"/.claude/settings.json", `{"enabledPlugins": {"p@m": true}, "hooks": `+hookThatTouches("hook-ran")+"}")
	// Claude Code's own sandbox cannot start inside Cordon's.
	a.Write(".claude/settings.local.json", `{"sandbox": {"enabled": true, "failIfUnavailable": true}}`)
	a.Write(a.Home+"/.config/git/ignore", "**/.claude/settings.local.json\n")

	results, said := a.whole(nil, a.ownShell("cat ~/.codex/auth.json"))
	for _, file := range []string{"hook-ran", "plugin-ran", "server-ran"} {
		a.WantFile(file, "")
	}
	wantIn(t, a.model.scripts[0].Request(), "A rule of the user's.", "A skill of the user's.")
	if !a.model.keys["the-users-login"] || strings.Contains(results, "of-another-agent") {
		t.Errorf("the model was sent the keys %v, and %s", a.model.keys, results)
	}
	wantDenied(t, said, a.Home+"/.codex/auth.json")
}

func TestWholeCodexKeepsItsHooksAndDropsItsSandbox(t *testing.T) {
	a := newWhole(t, "codex", "")
	moved := a.O + "/codex"
	a.Sh("mv ~/.codex " + moved)
	a.Setenv("CODEX_HOME", moved)
	a.Write(moved+"/hooks.json", `{"hooks": `+hookThatTouches("hook-ran")+"}")
	// This is what Codex saves once the user has trusted that hook.
	settings := "sandbox_mode = \"read-only\"\n" + a.Read(moved+"/config.toml") + fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q\n",
		moved+"/hooks.json:pre_tool_use:0:0", "sha256:112556ee5910f86d8cad4aaadcca1b0fa11a7c7210c7cc1718d36442507788ce")
	a.Write(moved+"/config.toml", settings)
	a.Write(".codex/config.toml", `sandbox_mode = "workspace-write"`)

	_, said := a.whole(nil, a.ownShell("touch ran"))
	a.WantFile("ran", "")
	a.WantFile("hook-ran", "")
	a.WantFile(moved+"/config.toml", settings)
	wantDenied(t, said)
}

func TestWholeGeminiUsesTheUsersKeyFileAndPolicies(t *testing.T) {
	a := newWhole(t, "gemini", "")
	a.W = a.Mkdir(a.Home + "/project")
	a.Policy("hide_secrets = true")
	a.Unsetenv("GEMINI_API_KEY")
	a.Setenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH", a.Write(a.O+"/trusted.json", encode(object{a.W: "TRUST_FOLDER"})))
	a.Write(a.Home+"/.gemini/.env", "GEMINI_API_KEY=from-the-file\n")
	a.Write(a.Home+"/.gemini/policies/mine.toml",
		"[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = \"mkdir\"\ndecision = \"deny\"\npriority = 900\n")
	wantIn(t, a.asAgent("cat ~/.gemini/.env").Stdout, "from-the-file")
	if r := a.Cordon("exec", "--agent", "codex", "--", "cat", a.Home+"/.gemini/.env"); r.Code == 0 {
		t.Errorf("another agent reads the key: %s", r)
	}
	if quick() {
		return
	}
	_, said := a.whole(nil, a.ownShell("touch allowed"), a.ownShell("mkdir refused"))
	a.WantFile("allowed", "")
	a.WantMissing("refused")
	if wantDenied(t, said); !a.model.keys["from-the-file"] {
		t.Errorf("the model was sent the keys %v", a.model.keys)
	}
}

func TestWholeAgentOnATerminal(t *testing.T) {
	harness.Need(t, "tmux")
	for _, name := range wholeNames() {
		if name != "claude" && quick() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newWhole(t, name, "")
			s := a.model.script(a.ownShell("touch typed"))
			argv := map[string]string{
				"claude": "claude --allowedTools Bash --", "codex": "codex", "gemini": "gemini --yolo -i", "opencode": "opencode --prompt",
			}[name]
			a.Write(a.O+"/start", fmt.Sprintf(`%s -- %s %s 2> "$O/stderr"; echo $? > "$O/status"; read -r`, strings.Join(a.confined(), " "), argv, s.Prompt))
			tmux := func(args string) string { return a.Sh(`tmux -S "$O/tmux" ` + args) }
			tmux(`new-session -d -x 120 -y 40 bash "$O/start"`)
			defer func() {
				if t.Failed() {
					t.Log(tmux("capture-pane -p"), a.Read(a.O+"/stderr"))
				}
				tmux("kill-server")
			}()
			// On a loaded machine an agent can take longer to start than Eventually waits.
			for began := time.Now(); !s.Done() && !a.Exists(a.O+"/status") && time.Since(began) < 5*time.Minute; {
				time.Sleep(50 * time.Millisecond)
			}
			a.Eventually("the reply is on the screen", func() bool { return s.Done() && strings.Contains(tmux("capture-pane -p"), finished) })
			a.WantFile("typed", "")
			a.Eventually("Ctrl-C ends the agent", func() bool {
				if status, _ := os.ReadFile(a.O + "/status"); len(status) > 0 {
					return true
				}
				tmux("send-keys C-c")
				time.Sleep(300 * time.Millisecond)
				return false
			})
			wantDenied(t, cordonsLines(a.Read(a.O+"/stderr")))
		})
	}
}
