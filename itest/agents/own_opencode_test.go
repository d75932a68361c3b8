//go:build agents && linux

package agents

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
)

func opencodeBash(command string) step { return use("bash", object{"command": command}) }

// answerByReason plays the person at the inbox, who approves a request if its justification is "yes" and otherwise rejects it.
func (a *agent) answerByReason(flags ...string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
			var waiting []struct{ ID, Justification string }
			out, _ := a.Command("approvals", "--json").Output()
			_ = json.Unmarshal(out, &waiting)
			for _, request := range waiting {
				if request.Justification == "yes" {
					_ = a.Command(append([]string{"approve", request.ID}, flags...)...).Run()
				} else {
					_ = a.Command("reject", request.ID).Run()
				}
			}
		}
	}()
	return func() { cancel(); <-done }
}

func TestOpencodeKeepsItsOwnTools(t *testing.T) {
	a := newAgent(t, "opencode")
	a.CopyBin(a.Dir + "/bin")
	secret := a.Write("private/key", secretText)
	a.Policy(`hide = ["private"]`)
	a.Sh(`ln -s "$O" out; mkdir "$O/granted" sub`)
	settings := a.Home + "/.config/opencode/opencode.jsonc"
	before := strings.Replace(a.Read(settings), `"autoupdate"`, `"permission": {"bash": {"rmdir *": "deny"}},`+"\n  "+`"autoupdate"`, 1)
	a.Write(settings, before)
	a.withOwnTools()

	stop := a.answerByReason("--for", "session")
	subagent := a.model.script(opencodeBash(`touch "$O/granted/subagent" "$O/subagent"`))
	ask := "# cordon-grant: write:" + a.O + "/granted\n# cordon-why: "
	s := a.check(nil,
		checked{opencodeBash("echo x >shell; echo $CORDON_SANDBOX"), "workspace-write", "sandbox:"},
		checked{opencodeBash(`echo x >"$O/shell"`), `["# cordon-grant: write:` + a.O + `"`, ""},
		checked{opencodeBash("rmdir sub"), "rule", ""},
		checked{use("write", object{"filePath": "notes.txt", "content": "one\n"}), "success", ""},
		checked{use("edit", object{"filePath": a.W + "/notes.txt", "oldString": "one", "newString": "two"}), "success", ""},
		checked{use("read", object{"filePath": "notes.txt"}), "two", ""},
		checked{use("write", object{"filePath": a.O + "/granted/tool", "content": "x"}), "denied create", ""},
		checked{use("write", object{"filePath": a.W + "/out/../dotted", "content": "x"}), "INVALID_ARGS", ""},
		checked{use("read", object{"filePath": secret}), "denied read", secretText},
		checked{use("grep", object{"pattern": "hidden"}), "which is hidden", secretText},
		checked{use("grep", object{"pattern": "hidden", "path": "notes.txt"}), "which is hidden", secretText},
		checked{use("grep", object{"pattern": "hidden", "path": "missing"}), "which is hidden", secretText},
		checked{use("grep", object{"pattern": "hidden", "path": "sub"}), "No files found", ""},
		checked{opencodeBash(ask + "no\ntouch ran"), "APPROVAL_REJECTED", ""},
		checked{opencodeBash(ask + "yes\ntouch \"$O/granted/shell\""), "cordon approvals", "denied"},
		checked{use("write", object{"filePath": a.O + "/granted/tool", "content": "x"}), "success", ""},
		checked{use("task", object{"description": "d", "prompt": subagent.Prompt, "subagent_type": "general"}), finished, ""},
	)
	stop()
	wantIn(t, s.Request(), "[Cordon policy", "# cordon-grant:")
	a.WantFile("notes.txt", "two\n")
	if made := a.Sh(`cd "$O"; echo * granted/*`); made != "granted granted/shell granted/subagent granted/tool\n" {
		t.Errorf("outside the workspace are %s", made)
	}
	a.WantMissing("ran")
	a.WantMissing(a.Dir + "/dotted")
	wantIn(t, a.Cordon("changes", "--session", a.onlySession()).Stdout, "edit "+a.W+"/notes.txt")
	if list := a.Cordon("session", "list").Stdout; strings.Contains(list, "host") {
		t.Errorf("the host outlived opencode:\n%s", list)
	}

	refused := []checked{{step: opencodeBash("touch unconfined")}, {step: use("write", object{"filePath": "unconfined", "content": "x"})}}
	a.check([]string{"--pure"}, refused...)
	a.Sh("mv ../bin/cordon ../cordon")
	a.check(nil, refused...)
	a.WantMissing("unconfined")

	a.Sh("mv ../cordon ../bin/cordon")
	a.withOwnTools("--remove")
	a.WantFile(settings, before)
	a.check(nil, refused[0])
	a.WantFile("unconfined", "")
}

func TestOpencodePatchesUnderThePolicyAndKeepsNoOrdinaryShell(t *testing.T) {
	a := newAgent(t, "opencode")
	// Only some models get the patch tool.
	settings := a.Home + "/.config/opencode/opencode.jsonc"
	a.Write(settings, strings.NewReplacer("scripted/model", "scripted/gpt-5", `"model": {}`, `"gpt-5": {}`).Replace(a.Read(settings)))
	a.withOwnTools()
	patch := func(text string) step {
		return use("apply_patch", object{"patchText": "*** Begin Patch\n" + text + "\n*** End Patch"})
	}
	// The shell is missing when opencode starts, and back before the first command.
	shell := a.Home + "/.config/cordon/agents/opencode/shell"
	a.Sh("mv " + shell + " ..")
	restore := func([]string) call {
		// opencode may ask twice. The second move below fails if this never worked.
		_ = os.Rename(a.Dir+"/shell", shell)
		return opencodeBash(`touch "$O/shell"`)(nil)
	}
	a.check(nil,
		checked{restore, "restart opencode", ""},
		checked{patch("*** Add File: é f\n+one"), "Success", ""},
		checked{patch("*** Update File: é f\n*** Move to: ../o/moved\n@@\n-one\n+two"), "denied create " + a.O + "/moved", ""},
		checked{patch("*** Delete File: é f\n*** Add File: " + a.O + "/added\n+x"), "denied create " + a.O + "/added", ""},
	)
	a.WantFile("é f", "one\n")

	// A command in a slash command's template passes none of the plugin's hooks.
	a.Write(a.Home+"/.config/opencode/commands/try.md", "!`touch \"$O/template\" ran`\n")
	a.Finish(a.Program("env", "opencode", "run", "--command", "try"))
	a.WantFile("ran", "")
	a.Sh("mv " + shell + " ..")
	a.Finish(a.Program("env", "opencode", "run", "--command", "try"))
	if made := a.Sh(`ls "$O"`); made != "" {
		t.Errorf("outside the workspace are %s", made)
	}
}
