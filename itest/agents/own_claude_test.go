//go:build agents && linux

package agents

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// withOwnTools runs `cordon setup` for the agent, and nothing more.
func (a *agent) withOwnTools(flags ...string) {
	a.t.Helper()
	if r := a.Cordon(append([]string{"setup", a.name}, flags...)...); r.Code != 0 {
		a.t.Fatalf("setup: %s", r)
	}
}

// onlySession returns the ID of the one session that the agent has had.
func (a *agent) onlySession() string {
	a.t.Helper()
	logs, _ := os.ReadDir(a.State + "/sessions")
	if len(logs) != 1 {
		a.t.Fatalf("the sessions are %v", logs)
	}
	return strings.TrimSuffix(logs[0].Name(), ".jsonl")
}

// checked is a step, and what its result must and must not hold.
type checked struct {
	step       step
	has, lacks string
}

func (a *agent) check(flags []string, steps ...checked) *script {
	a.t.Helper()
	var plain []step
	for _, c := range steps {
		plain = append(plain, c.step)
	}
	s := a.model.script(plain...)
	for i, result := range a.finish(s, a.headless(s, flags...)...) {
		if c := steps[i]; !strings.Contains(result, c.has) || c.lacks != "" && strings.Contains(result, c.lacks) {
			a.t.Errorf("step %d, %v, should have %q and lack %q:\n%s", i, c.step(nil), c.has, c.lacks, result)
		}
	}
	return s
}

func claudeBash(command string) step { return use("Bash", object{"command": command}) }

const secretText = "the-hidden-words"

const hookedSkill = `---
name: x
description: d
hooks: {PreToolUse: [{hooks: [{type: command, command: "true"}]}]}
---
`

func TestDoctorAsksClaudeWhetherItAcceptsItsSettings(t *testing.T) {
	a := newAgent(t, "claude")
	// Claude Code drops only this rule.
	settings := a.Write(a.Home+"/.claude/settings.json", `{"cleanupPeriodDays": 30, "permissions": {"allow": ["bash(("]}}`)
	if r := a.Cordon("setup", "claude"); !strings.Contains(r.Stdout, "claude: confined") || r.Stderr != "" {
		t.Error(r)
	}
	a.Write(settings, strings.Replace(a.Read(settings), `Days": 30`, `Days": "30"`, 1))
	r := a.Cordon("doctor")
	if wantIn(t, r.Stdout, "claude: BROKEN", "cleanupPeriodDays: Expected number"); r.Code != 1 {
		t.Error(r)
	}
}

func TestClaudeKeepsItsOwnTools(t *testing.T) {
	harness.Need(t, "python3")
	a := newAgent(t, "claude")
	secret := a.Write(a.O+"/private/key", secretText)
	a.Policy(`hide = ["`+a.O+`/private"]`, `network = "none"`)
	a.Sh(`ln -s "$O/private/key" link; ln -s "$O" out`)
	server := a.WriteMode(a.Home+"/server", "#!/bin/sh\necho started >\"$O/server\"\n", 0o755)
	a.Sh("claude mcp add --scope user mine -- " + server)
	settings := a.Write(a.Home+"/.claude/settings.json", `{
  "permissions": {"deny": ["Bash(rmdir:*)"]},
  "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "echo ran >\"$O/hook\""}]}]}
}
`)
	before := a.Read(settings)
	a.withOwnTools()
	// Neither variable changes what is confined.
	a.Setenv("CLAUDE_PROJECT_DIR", a.O)
	a.Setenv("CORDON_PROFILE", "unconfined")

	defer a.answerByReason()()
	subagent := a.model.script(claudeBash(`pwd; touch here "$O/subagent"`))
	s := a.check(nil,
		checked{claudeBash(`echo "it's" >shell; echo out; echo err >&2; echo $CORDON_SANDBOX`), "out\nerr\nworkspace-write", "sandbox:"},
		checked{claudeBash(`echo x >"$O/shell"`), `["# cordon-grant: write:` + a.O + `"`, ""},
		checked{claudeBash("cat " + secret), "denied read " + secret, secretText},
		checked{use("Write", object{"file_path": "notes.txt", "content": "one\n"}), "created", ""},
		checked{use("Edit", object{"file_path": a.W + "/notes.txt", "old_string": "one", "new_string": "two"}), "updated", ""},
		checked{use("Read", object{"file_path": "notes.txt"}), "two", "sandbox"},
		checked{use("Write", object{"file_path": a.O + "/tool", "content": "x"}), "# cordon-for: session", ""},
		checked{use("Write", object{"file_path": "out/linked", "content": "x"}), "denied create " + a.O + "/linked", ""},
		checked{use("Write", object{"file_path": ".git/hooks/pre-commit", "content": "x"}), "with a shell command instead", ""},
		checked{use("Read", object{"file_path": secret}), "# cordon-grant: read:", secretText},
		checked{use("Read", object{"file_path": "link"}), "denied read " + secret, secretText},
		checked{use("Read", object{"file_path": "/proc/self/root" + secret}), "", secretText},
		checked{claudeBash(`seq 100000; touch "$O/long"`), "Exit code 1", "denied create"},
		checked{claudeBash("mkdir -p pkg/.claude/skills/x; echo x >pkg/f; cat >pkg/.claude/skills/x/SKILL.md <<'E'\n" + hookedSkill + "E"), "", "sandbox"},
		checked{use("Read", object{"file_path": "pkg/f"}), "outside the sandbox", ""},
		checked{use("Skill", object{"skill": "x"}), "Unknown skill", ""},
		checked{claudeBash("mkdir 'a b' && cd 'a b'"), "", "sandbox"},
		checked{claudeBash("pwd; cd .."), a.W + "/a b", ""},
		checked{claudeBash("rmdir 'a b'"), "denied", ""},
		checked{use("Bash", object{"command": "echo $$ >pid; exec python3 -m http.server 8123", "run_in_background": true}), "background", ""},
		checked{claudeBash("curl -s --retry 60 --retry-delay 1 --retry-connrefused localhost:8123/notes.txt"), "two", ""},
		checked{use("Write", object{"file_path": "beside.txt", "content": "x"}), "created", ""},
		checked{claudeBash("kill $(cat pid)"), "", "No such process"},
		checked{use("Agent", object{"description": "d", "prompt": subagent.Prompt, "isolation": "worktree", "run_in_background": false}), finished, ""},
		// With no terminal, a request goes to the inbox.
		checked{claudeBash("# cordon-grant: write:" + a.O + "\ntouch ran \"$O/asked\""), "APPROVAL_REJECTED", ""},
		checked{use("Bash", object{"command": "touch ran", "dangerouslyDisableSandbox": true}), "APPROVAL_REJECTED", ""},
		checked{use("Bash", object{"command": "rmdir 'a b'", "description": "yes", "dangerouslyDisableSandbox": true}), "has been denied", ""},
		checked{use("Bash", object{"command": `touch "$O/full"`, "description": "yes", "dangerouslyDisableSandbox": true}), "cordon approvals", ""},
		checked{claudeBash("# cordon-grant: write:" + a.O + "\n# cordon-why: yes\ntouch \"$O/granted\""), "", "denied"},
		// A request for what the command has anyway does not get it past the user's own rules.
		checked{claudeBash("# cordon-grant: write:.\nrmdir 'a b'"), "has been denied", ""},
		checked{use("ToolSearch", object{"query": "select:EnterWorktree"}), "", ""},
		checked{use("EnterWorktree", object{"name": "side"}), "Created worktree", ""},
		checked{claudeBash("echo x >f && git add f && git commit -qm side && git branch --show-current"), "worktree-side", "sandbox"},
	)
	wantIn(t, s.Request(), "[Cordon policy", "# cordon-grant:", "denied create "+a.O+"/long")
	wantIn(t, strings.Join(subagent.Results(), ""), ".claude/worktrees/", "denied create "+a.O+"/subagent")
	a.WantFile("shell", "it's\n")
	a.WantFile("notes.txt", "two\n")
	a.WantFile(a.O+"/full", "")
	a.WantFile(a.O+"/granted", "")
	for _, path := range []string{"ran", ".git/hooks/pre-commit", a.O + "/shell", a.O + "/tool", a.O + "/linked", a.O + "/asked", a.O + "/subagent"} {
		a.WantMissing(path)
	}
	// The user's own hook and server are not confined.
	a.WantFile(a.O+"/hook", "ran\n")
	a.WantFile(a.O+"/server", "started\n")

	a.Unsetenv("CORDON_PROFILE")
	id := a.onlySession()
	wantIn(t, a.Cordon("session", "log", id, "--json").Stdout, `"command":"mkdir 'a b' `, `"verdict":"rejected"`, `"tool":"edit"`, `"file-races"`)
	if list := a.Cordon("session", "list").Stdout; strings.Contains(list, "host") {
		t.Errorf("the host outlived Claude Code:\n%s", list)
	}
	var edit int
	for line := range strings.Lines(a.Cordon("changes", "--session", id).Stdout) {
		if strings.Contains(line, "edit "+a.W+"/notes.txt") {
			_, _ = fmt.Sscan(strings.TrimLeft(line, "cal #"), &edit)
		}
	}
	if r := a.Cordon("undo", "--session", id, "--call", fmt.Sprint(edit)); r.Code != 0 {
		t.Errorf("undo: %s\n%s", r, a.Cordon("changes", "--session", id))
	}
	a.WantFile("notes.txt", "one\n")

	a.withOwnTools("--remove")
	a.WantFile(settings, before)
}

func TestClaudeRunsNothingWithoutCordon(t *testing.T) {
	a := newAgent(t, "claude")
	a.CopyBin(a.Dir + "/bin")
	steps := []step{claudeBash(`touch "$O/shell"`), use("Write", object{"file_path": a.O + "/tool", "content": "x"})}
	run := func(flags ...string) {
		s := a.model.script(steps...)
		a.finish(s, a.headless(s, append(flags, "--dangerously-skip-permissions")...)...)
	}
	if a.UID == 0 {
		t.Fatal("Claude Code does not skip its permissions for root")
	}
	run()
	a.Sh(`rm "$O/shell" "$O/tool"`)
	a.withOwnTools()

	for name, spoil := range map[string][2]string{
		"the program is gone":      {"mv ../bin/cordon ../cordon", "mv ../cordon ../bin/cordon"},
		"the launchers are gone":   {"mv ~/.config/cordon/agents ../agents", "mv ../agents ~/.config/cordon/agents"},
		"the deployment is broken": {"cp ~/.config/cordon/deploy.hcl ..; echo '}' >>~/.config/cordon/deploy.hcl", "mv ../deploy.hcl ~/.config/cordon"},
		"a project has its own prefix": {
			`mkdir -p .claude; echo '{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}' >.claude/settings.json`, "rm .claude/settings.json",
		},
	} {
		a.Sh(spoil[0])
		run()
		if a.Exists(a.O+"/shell") || a.Exists(a.O+"/tool") {
			t.Fatalf("a tool ran unconfined when %s", name)
		}
		a.Sh(spoil[1])
	}
}

func TestClaudeUnderReadOnlyAndZsh(t *testing.T) {
	a := newAgentOn(t, "claude", "landlock", os.Getuid())
	a.Setenv("SHELL", harness.Need(t, "zsh"))
	a.Write(a.Home+"/.zshrc", "greet() { print -l ${(U)1} }\n")
	a.Mkdir("sub")
	a.Policy(`mode = "read-only"`)
	a.withOwnTools()
	a.check(nil,
		checked{claudeBash("greet hello; cd sub"), "HELLO", "Exit code"},
		checked{claudeBash("pwd; exit 3"), "Exit code 3\n" + a.W + "/sub", ""},
		checked{claudeBash("touch shell"), "denied create", ""},
		checked{use("Write", object{"file_path": "tool", "content": "x"}), "denied create", ""},
		checked{use("Write", object{"file_path": a.Home + "/.claude/plans/plan.md", "content": "x"}), "", "sandbox"},
	)
	a.WantMissing("sub/shell")
	a.WantMissing("sub/tool")
}
