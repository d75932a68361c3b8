//go:build agents && linux

package agents

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// pane is a terminal with an agent in it.
type pane struct {
	*agent
	socket string
}

func (a *agent) inPane(argv ...string) pane {
	harness.Need(a.t, "tmux")
	p := pane{a, a.Dir + "/tmux"}
	p.tmux(append([]string{"-u", "new-session", "-d", "-x", "100", "-y", "70", "--", "env"}, argv...)...)
	a.t.Cleanup(func() {
		if a.t.Failed() {
			a.t.Log(p.tmux("capture-pane", "-p", "-S", "-200"))
		}
		p.tmux("kill-server")
	})
	return p
}

func (p pane) tmux(args ...string) string {
	return p.Finish(p.Program("tmux", append([]string{"-S", p.socket}, args...)...)).Stdout
}

// await returns the screen once it shows text, with all of its words on one line.
func (p pane) await(text string) (screen string) {
	p.t.Helper()
	p.Eventually("the screen shows "+text, func() bool {
		screen = strings.Join(strings.Fields(strings.ReplaceAll(p.tmux("capture-pane", "-p", "-J"), "│", " ")), " ")
		return strings.Contains(screen, text)
	})
	return screen
}

// press repeats a key until it has had its effect, since a dialog ignores keys at first.
func (p pane) press(key, gone string) {
	p.t.Helper()
	p.Eventually("the dialog takes "+key, func() bool {
		if !strings.Contains(p.tmux("capture-pane", "-p"), gone) {
			return true
		}
		p.tmux("send-keys", key)
		p.Sh("sleep 1")
		return false
	})
}

func TestThePersonAnswersInClaudesDialog(t *testing.T) {
	a := newAgent(t, "claude")
	a.Sh(`mkdir "$O/granted"; ln -s "$O/granted" short`)
	a.Write(a.Home+"/.claude/settings.json", `{"skipDangerousModePermissionPrompt": true}`)
	a.withOwnTools()

	long := strings.Repeat("true line\n", 10) + "echo " + strings.Repeat("wide ", 300) + `"it's $(date)"; touch short/shell # the-very-tail`
	s := a.model.script(
		claudeBash("# cordon-grant: write:short\n# cordon-for: session\n# cordon-why: the first reason\n"+long),
		use("Write", object{"file_path": a.O + "/granted/tool", "content": "x"}),
		use("Bash", object{"command": `touch "$O/full"; echo $CORDON_SANDBOX`, "description": "the second reason", "dangerouslyDisableSandbox": true}),
		claudeBash(`touch "$O/after"`),
		use("Bash", object{"command": `touch "$O/refused" ran`, "description": "the third reason", "dangerouslyDisableSandbox": true}),
	)
	// The dialog comes even in the mode that asks nothing else, and although Claude Code has its own doubt about the link.
	p := a.inPane("claude", "--dangerously-skip-permissions", s.Prompt)
	screen := p.await("for every later call of this session")
	wantIn(t, screen, "Grant: write:"+a.O+"/granted", "the-very-tail", "Justification: the first reason")
	a.WantMissing(a.O + "/granted/shell")
	p.press("1", "Justification: the first")

	wantIn(t, p.await("Justification: the second reason"), "this means no sandbox")
	a.WantFile(a.O+"/granted/shell", "")
	a.WantFile(a.O+"/granted/tool", "x")
	p.press("1", "Justification: the second")

	p.await("Justification: the third reason")
	p.press("Escape", "Justification: the third")
	p.tmux("send-keys", "/exit", "Enter")
	a.Eventually("the host ends with Claude Code", func() bool { return !strings.Contains(a.Cordon("session", "list").Stdout, "host") })

	results := s.Results()
	wantIn(t, results[2], "danger-full-access")
	wantIn(t, results[3], "denied create "+a.O+"/after")
	a.WantFile(a.O+"/full", "")
	for _, path := range []string{a.O + "/after", a.O + "/refused", "ran"} {
		a.WantMissing(path)
	}
}
