//go:build unix

package own

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestHooksSeeEachPathOfAnOwnToolAndPlainText(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Block(`hook "pre_tool" { command = "! grep -q -e 'file_path\":\"[^\"]*guarded' -e '&& sudo' || exit 2" }`)
	c := newClaude(t, e)
	c.wantDecision(c.before("NotebookEdit", object{"notebook_path": "guarded"}), "deny", "HOOK_BLOCKED")
	c.wantDecision(c.before("NotebookEdit", object{"notebook_path": "other"}), "allow", "")
	c.shell("touch blocked && sudo=1")
	c.shell("touch allowed && true")
	e.WantMissing("blocked")
	e.WantFile("allowed", "")

	t.Cleanup(func() { e.Cordon("session", "stop", "opencode-one") })
	if r := e.Cordon("setup", "opencode"); r.Code != 0 {
		t.Fatal(r)
	}
	for second, blocked := range map[string]bool{"guarded": true, "other": false} {
		patch := "*** Add File: first\n+x\n*** Add File: " + second + "\n+x\n"
		question, _ := json.Marshal(object{"event": "before", "session": "one", "call": second, "tool": "apply_patch", "args": object{"patchText": patch}})
		cmd := e.Program(e.Home+"/.config/cordon/agents/opencode/hook", e.W)
		cmd.Stdin = strings.NewReader(string(question))
		if r := e.Finish(cmd); r.Code != 0 || strings.Contains(r.Stdout, "HOOK_BLOCKED") != blocked || strings.Contains(r.Stdout, "refusal") != blocked {
			t.Errorf("a patch whose second file is %s: %s", second, r)
		}
	}
}

func TestAnOwnSearchStopsAtAMatchThatHasNoRule(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Policy(`hide = ["**/*.pem"]`)
	for i := range 512 {
		e.Write(fmt.Sprintf("%03d.pem", i), "")
	}
	e.Write("deep/key.pem", "x")
	e.Write("open/notes", "x")
	c := newClaude(t, e)
	c.wantDecision(c.before("Grep", object{"pattern": "x", "path": "deep"}), "deny", "key.pem, which is hidden")
	c.wantDecision(c.before("Grep", object{"pattern": "x", "path": "open"}), "allow", "")
}

func TestReadOnlyLoadsNoSkillThatACommandWroteEarlier(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Policy(`protect = ["reviewed/.claude/skills"]`)
	e.Write("reviewed/.claude/skills/x/SKILL.md", "---\nhooks: {}\n---\n")
	c := newClaude(t, e)
	c.wantDecision(c.before("Read", object{"file_path": "sub/f"}), "allow", "")
	if r := c.shell("mkdir sub; cp -r reviewed/.claude sub"); r.Code != 0 {
		t.Fatal(r)
	}
	if r := e.Cordon("session", "set", "claude-one", "--mode", "read-only"); r.Code != 0 {
		t.Fatal(r)
	}
	c.wantDecision(c.before("Read", object{"file_path": "sub/f"}), "deny", "SKILL.md")
	c.wantDecision(c.before("Read", object{"file_path": "reviewed/f"}), "allow", "")
}

func TestHideCoversClaudesOwnNotes(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Policy(`hide = ["~/.claude/projects/private"]`)
	hidden, open := e.Write(e.Home+"/.claude/projects/private/memory/MEMORY.md", "x"), e.Write(e.Home+"/.claude/projects/w/memory/MEMORY.md", "x")
	c := newClaude(t, e)
	c.wantDecision(c.before("Read", object{"file_path": hidden}), "deny", "denied read")
	c.wantDecision(c.before("Read", object{"file_path": open}), "allow", "")
}
