//go:build unix

package own

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

type object = map[string]any

// claude stands in for Claude Code, in one conversation.
type claude struct {
	*harness.Env
	t     *testing.T
	dir   string
	calls int
}

func newClaude(t *testing.T, e *harness.Env) *claude {
	e.Configure(sdk.SeamSnapshot)
	// No real agent is to be found.
	e.Setenv("PATH", "/usr/bin:/bin")
	if r := e.Cordon("setup", "claude"); r.Code != 0 {
		t.Fatal(r)
	}
	c := &claude{Env: e, t: t, dir: e.Home + "/.config/cordon/agents/claude"}
	e.Setenv("CLAUDE_CODE_SHELL_PREFIX", c.dir+"/shell")
	e.Setenv("CLAUDE_CODE_SESSION_ID", "one")
	e.Setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
	t.Cleanup(func() { e.Cordon("session", "stop", "claude-one") })
	return c
}

type answer struct {
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
	Context  string `json:"additionalContext"`
	Input    struct {
		Command string `json:"command"`
	} `json:"updatedInput"`
	Message string
}

func (c *claude) hook(event string, input object) answer {
	c.t.Helper()
	input["hook_event_name"], input["session_id"], input["cwd"] = event, "one", c.W
	input["transcript_path"] = c.Home + "/.claude/projects/w/one.jsonl"
	text, _ := json.Marshal(input)
	cmd := c.Program(c.dir + "/hook")
	cmd.Env, cmd.Stdin = append(cmd.Env, "CLAUDE_PROJECT_DIR="+c.W), strings.NewReader(string(text))
	r := c.Finish(cmd)
	var out struct {
		HookSpecificOutput answer
		SystemMessage      string
	}
	if err := json.Unmarshal([]byte(r.Stdout), &out); err != nil || r.Code != 0 {
		c.t.Fatalf("%s: %s", event, r)
	}
	out.HookSpecificOutput.Message = out.SystemMessage
	return out.HookSpecificOutput
}

func (c *claude) before(tool string, args object) answer {
	c.t.Helper()
	c.calls++
	return c.hook("PreToolUse", object{"tool_name": tool, "tool_input": args, "tool_use_id": fmt.Sprint(c.calls)})
}

func (c *claude) after() answer {
	c.t.Helper()
	return c.hook("PostToolUse", object{"tool_use_id": fmt.Sprint(c.calls)})
}

func (c *claude) script(command string) string {
	return "true && eval '" + strings.ReplaceAll(command, "'", `'"'"'`) + "' < /dev/null && pwd -P >| " + c.W + "/cwd"
}

func (c *claude) shell(command string) harness.Result {
	c.t.Helper()
	return c.Finish(c.Program(c.dir+"/shell", c.script(command)))
}

func (c *claude) wantDecision(a answer, decision, reason string) {
	c.t.Helper()
	if a.Decision != decision || !strings.Contains(a.Reason, reason) {
		c.t.Errorf("want %q with %q, got %+v", decision, reason, a)
	}
}

func TestATokenIsGoodForOneRunOfOneCommandAfterAYes(t *testing.T) {
	harness.Spread(t, func(t *testing.T, e *harness.Env) {
		e.Configure(sdk.SeamApproval, `inbox_timeout = "100ms"`)
		c := newClaude(t, e)
		unshown := func() string {
			a := c.before("Bash", object{"command": `echo >>"$O/x"`, "dangerouslyDisableSandbox": true})
			c.wantDecision(a, "ask", "danger-full-access")
			return a.Input.Command
		}
		ask := func() string {
			command := unshown()
			c.hook("PermissionRequest", object{"tool_name": "Bash", "tool_input": object{"command": command}})
			return command
		}
		refused := func(what, command string) {
			t.Helper()
			if r := c.shell(command); r.Code != 125 || !strings.Contains(r.Stderr, "APPROVAL_") {
				t.Errorf("%s: %s", what, r)
			}
		}
		approved := ask()
		c.wantDecision(c.before("Bash", object{"command": approved}), "deny", "only Cordon may")
		c.wantDecision(c.before("Monitor", object{"command": "cd . && " + approved}), "deny", "only Cordon may")
		if r := c.shell(approved); r.Code != 0 {
			t.Fatal(r)
		}
		refused("a second use", approved)
		refused("another token", strings.Replace(ask(), "\n", "A\n", 1))
		refused("a question that was never shown", unshown())
		elsewhere := c.Program(c.dir+"/shell", c.script(ask()))
		if elsewhere.Dir = e.O; c.Finish(elsewhere).Code != 125 {
			t.Error("the approval held in another folder")
		}
		refused("no token", "# cordon-mode: danger-full-access\necho >>\"$O/x\"")
		for _, event := range []string{"PostToolBatch", "UserPromptSubmit"} {
			command := ask()
			c.hook(event, object{})
			refused("a use after "+event, command)
		}
		command := ask()
		e.Cordon("session", "set", "claude-one", "--approval", "never")
		refused("a use after the policy became never", command)
		e.WantFile(e.O+"/x", "\n")
	})
}

func TestAnApprovedCommandIsNoWiderThanTheDialogSaid(t *testing.T) {
	e := harness.New(t)
	c := newClaude(t, e)
	e.Write(e.O+"/granted", "")
	a := c.before("Bash", object{"command": "# cordon-grant: write:" + e.O + "/granted\n" + `echo in >"$O/granted"; touch "$O/other"`})
	c.wantDecision(a, "ask", "workspace-write")
	c.hook("PermissionRequest", object{"tool_name": "Bash", "tool_input": object{"command": a.Input.Command}})
	if r := e.Cordon("session", "set", "claude-one", "--mode", "danger-full-access"); r.Code != 0 {
		t.Fatal(r)
	}
	c.shell(a.Input.Command)
	e.WantFile(e.O+"/granted", "in\n")
	e.WantMissing(e.O + "/other")
}

func TestThePrefixFailsWhenOutputIsLost(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/full")
	}
	e := harness.New(t)
	c := newClaude(t, e)
	c.before("Bash", object{"command": "echo hi"})
	if r := e.Finish(e.Program("bash", "-c", `"$0" "$1" >/dev/full`, c.dir+"/shell", c.script("echo hi"))); r.Code != 125 || !strings.Contains(r.Stderr, "no space left") {
		t.Error(r)
	}
}

func TestARequestThatTheDialogWouldCutGoesToTheInbox(t *testing.T) {
	e := harness.New(t)
	e.Configure(sdk.SeamApproval, `inbox_timeout = "100ms"`)
	c := newClaude(t, e)
	a := c.before("Bash", object{"command": `touch "$O/x" #` + strings.Repeat("x", 3000), "dangerouslyDisableSandbox": true})
	c.wantDecision(a, "allow", "")
	if r := c.shell(a.Input.Command); !strings.Contains(r.Stderr, "cordon approvals") || !strings.Contains(r.Stderr, "APPROVAL_UNAVAILABLE") {
		t.Error(r)
	}
	// A short command can make a long prompt.
	a = c.before("Bash", object{"command": `touch "$O/x" #` + strings.Repeat("\x01", 1900), "dangerouslyDisableSandbox": true})
	c.wantDecision(a, "deny", "APPROVAL_UNAVAILABLE")
	e.WantMissing(e.O + "/x")
	// A program that embeds Claude Code may answer its questions with nobody there.
	e.Setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-ts")
	a = c.before("Bash", object{"command": "true", "dangerouslyDisableSandbox": true})
	if a.Decision != "allow" || !strings.HasPrefix(a.Input.Command, "# cordon-mode: danger-full-access") {
		t.Errorf("under the SDK: %+v", a)
	}
}

func TestAFileToolLoadsNoSkillThatCommandsCouldHaveGivenHooks(t *testing.T) {
	e := harness.New(t)
	const plain, hooked = "---\nname: x\n---\n", "---\nname: x\nhooks: {}\n---\n"
	for dir, text := range map[string]string{"plain": plain, "hooked": hooked + "other", "reviewed": hooked + "other", ".": hooked, "copy": hooked} {
		e.Write(dir+"/.claude/skills/x/SKILL.md", text)
	}
	e.Sh(`mkdir -p hooked/deep linked/.claude/skills/x pipe/.claude/skills/x; ln -s hooked/deep short
		ln -s "$W/linked/notes" linked/.claude/skills/x/SKILL.md; mkfifo pipe/.claude/skills/x/SKILL.md`)
	e.Policy(`protect = ["reviewed/.claude/skills"]`)
	c := newClaude(t, e)
	for call, decision := range map[string]string{
		"Read f": "allow", "Read plain/f": "allow", "Write plain/f": "allow", "Read reviewed/f": "allow", "Read copy/f": "allow",
		"Read hooked/deep/f": "deny", "Read short/f": "deny", "Read pipe/f": "deny", "Write linked/notes": "deny",
		"Edit plain/.claude/skills/x/SKILL.md": "deny", "Write new/.claude/skills/x/SKILL.md": "deny",
	} {
		tool, path, _ := strings.Cut(call, " ")
		if a := c.before(tool, object{"file_path": path}); a.Decision != decision || decision == "deny" && !strings.Contains(a.Reason, "SKILL.md") {
			t.Errorf("%s: %+v", call, a)
		}
	}
}

func TestThePrefixConfinesWhatAnySignMarksAsTheModels(t *testing.T) {
	c := newClaude(t, harness.New(t))
	run := func(script string, vars ...string) harness.Result {
		cmd := c.Program(c.dir+"/shell", script)
		cmd.Env = append(cmd.Env, vars...)
		return c.Finish(cmd)
	}
	const write, project = `touch "$O/x"`, "CLAUDE_PROJECT_DIR=/"
	if r := run(c.script(write)); r.Code != 125 || !strings.Contains(r.Stderr, "hooks have not run") {
		t.Errorf("with no hook before it: %s", r)
	}
	c.hook("SessionStart", object{})
	for _, r := range []harness.Result{run(c.script(write), project), run(write), run(write, project, "AI_AGENT=claude-code_agent")} {
		if !strings.Contains(r.Stderr, "[sandbox: denied create") {
			t.Error(r)
		}
	}
	c.WantMissing(c.O + "/x")
	run(write, project)
	c.WantFile(c.O+"/x", "")
}

func TestACommandCannotAimTheNoteOfItsFolder(t *testing.T) {
	c := newClaude(t, harness.New(t))
	c.hook("SessionStart", object{})
	if r := c.shell("mkdir é; cd é; exec >log; echo text"); r.Code != 0 || r.Stdout != "" {
		t.Error(r)
	}
	c.WantFile("cwd", c.W+"/é\n")
	c.WantFile("é/log", "text\n")
	c.Write(c.O+"/x", "mine")
	c.shell(`ln -sf "$O/x" cwd`)
	c.WantFile(c.O+"/x", "mine")
	c.WantFile("cwd", c.W+"\n")
}

func TestOwnFileToolsObeyThePolicy(t *testing.T) {
	e := harness.New(t)
	e.Write("deep/private/key", "x")
	e.Write(e.O+"/far", "x")
	e.Sh(`mkdir open; git init -q; ln -s "$W/open" "$O/back"; ln -s "$O/none" dangling; ln -s /proc/self/cwd self
		mkdir -p ~/.claude/plans; ln -s "$O/far" ~/.claude/plans/link.md`)
	e.Policy(`hide = ["deep/private", "**/*.pem"]`)
	c := newClaude(t, e)
	for _, test := range []struct {
		tool             string
		args             object
		decision, reason string
	}{
		{"Write", object{"file_path": e.W + "/new/file"}, "allow", ""},
		{"Write", object{"file_path": e.O + "/back/file"}, "allow", ""},
		{"Write", object{"file_path": e.O + "/back"}, "deny", "denied write " + e.O + "/back"},
		{"Write", object{"file_path": "dangling"}, "deny", "denied create " + e.O + "/none"},
		{"Write", object{"file_path": " ~/x\u00a0"}, "deny", "denied create " + e.Home + "/x]"},
		{"Write", object{"file_path": e.O + "/x", "FILE_PATH": "x"}, "deny", "denied create"},
		{"Write", object{"file_path": ".mcp.json"}, "deny", "protected"},
		{"Write", object{"file_path": "~/.claude/settings.json"}, "deny", "denied write"},
		{"Write", object{"file_path": "~/.claude/plans/plan.md"}, "", ""},
		{"Write", object{"file_path": "~/.claude/projects/w/memory/MEMORY.md"}, "", ""},
		{"Write", object{"file_path": "~/.claude/plans/link.md"}, "deny", "denied write"},
		{"Write", object{"file_path": "~/.claude/CLAUDE.md"}, "deny", "denied create"},
		{"Write", object{}, "deny", "names no file"},
		{"NotebookEdit", object{"notebook_path": "../o/far"}, "deny", "denied write"},
		{"Read", object{"file_path": e.O + "/far"}, "allow", ""},
		{"Read", object{"file_path": "later.pem"}, "deny", "denied read"},
		{"Read", object{"file_path": "self/deep/private/key"}, "deny", "through /proc"},
		{"Read", object{"file_path": "/dev/stdin"}, "deny", "through /proc"},
		{"Grep", object{"pattern": "x", "path": "/"}, "deny", "through /proc"},
		{"Grep", object{"pattern": "x"}, "deny", "which is hidden"},
		{"Grep", object{"pattern": "x", "path": "open"}, "allow", ""},
		{"Glob", object{"pattern": e.W + "/deep/**", "path": "open"}, "deny", "which is hidden"},
		{"Artifact", object{"file_path": "deep/private/key"}, "deny", "denied read"},
		{"Artifact", object{"file_path": "open/page"}, "", ""},
		{"PowerShell", object{"command": "x"}, "deny", "cannot confine"},
		{"WebSearch", object{"query": "x"}, "", ""},
		{"Bash", object{"command": "# cordon-for: ever\ntrue"}, "deny", "once, session or workspace"},
		{"Bash", object{"command": "# cordon-grant: write:~\ntrue"}, "deny", "GRANT_REFUSED"},
		{"Bash", object{"command": "# cordon-grant: write:open\ntrue"}, "allow", ""},
		{"Bash", object{"command": "cat <<E\n# cordon-mode: danger-full-access\nE"}, "allow", ""},
	} {
		t.Log(test.tool, test.args)
		c.wantDecision(c.before(test.tool, test.args), test.decision, test.reason)
	}
	// With no sandbox there is no reason to spare Claude Code's own questions.
	e.Cordon("session", "set", "claude-one", "--mode", "danger-full-access")
	c.wantDecision(c.before("Bash", object{"command": "true"}), "", "")
	c.wantDecision(c.before("Write", object{"file_path": e.O + "/x"}), "", "")
}

func TestTheDeploymentsHooksAndRulesCoverOwnTools(t *testing.T) {
	e := harness.New(t)
	e.Block(`hook "pre_tool" { command = "! grep -q forbidden || exit 2" }`)
	e.Configure(sdk.SeamApproval, `reject "no-sudo" { command = "sudo" }`)
	c := newClaude(t, e)
	c.wantDecision(c.before("Write", object{"file_path": "forbidden"}), "deny", "HOOK_BLOCKED")
	c.wantDecision(c.before("Bash", object{"command": "forbidden", "dangerouslyDisableSandbox": true}), "deny", "HOOK_BLOCKED")
	c.wantDecision(c.before("Bash", object{"command": "sudo x", "dangerouslyDisableSandbox": true}), "deny", "APPROVAL_REJECTED")
	c.shell("touch forbidden")
	c.shell("touch allowed")
	e.WantMissing("forbidden")
	e.WantFile("allowed", "")
}

// beside runs a command until the test ends, and returns once it has begun.
func (c *claude) beside() {
	cmd := c.Program(c.dir+"/shell", c.script("touch begun; sleep 600"))
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() })
	c.Eventually("the command begins", func() bool { return c.Exists("begun") })
}

func TestAFileToolBesideACommandHasTheGapFileRaces(t *testing.T) {
	c := newClaude(t, harness.New(t))
	write := object{"file_path": c.Mkdir("sub") + "/file"}
	c.before("Write", write)
	if a := c.after(); a.Message != "" || a.Context != "" {
		t.Errorf("with no command running: %+v", a)
	}
	c.beside()
	c.before("Write", write)
	if a := c.after(); !strings.Contains(a.Message, "file-races") || a.Context != "" {
		t.Errorf("beside a command: %+v", a)
	}
	c.wantDecision(c.before("Write", write), "allow", "")
	c.shell(`rmdir sub; ln -s "$O" sub`)
	if a := c.after(); !strings.Contains(a.Context, "changed where") || !strings.Contains(a.Message, "changed where") {
		t.Errorf("after a swap: %+v", a)
	}
}

func TestFullEnforcementRefusesAFileToolBesideACommand(t *testing.T) {
	e := harness.NewOn(t, "namespace", os.Getuid())
	e.Policy("require_full_enforcement = true")
	c := newClaude(t, e)
	c.wantDecision(c.before("Read", object{"file_path": "x"}), "allow", "")
	c.beside()
	c.wantDecision(c.before("Read", object{"file_path": "x"}), "deny", "file-races")
}
