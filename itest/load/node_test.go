package load

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestNodeApprovalPlugin(t *testing.T) {
	harness.Slow(t)
	node, npm := harness.Need(t, "node"), harness.Need(t, "npm")
	e := harness.New(t)
	dir := e.Dir + "/node-approval"
	for _, name := range []string{"plugin.js", "package.json", ".npmrc"} {
		e.Write(dir+"/"+name, e.Read(harness.Repo(t)+"/examples/node-approval/"+name))
	}
	install := e.Program(npm, "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
	install.Dir, install.Env = dir, os.Environ()
	if r := e.Finish(install); r.Code != 0 {
		harness.Unavailable(t, "npm install failed: %s", r)
	}
	use := func(command string) {
		e.Plugin(sdk.SeamApproval, fmt.Sprintf("plugin \"approval\" \"node\" {\npath = %q\nargs = [%q]\nenv = { CORDON_PROTO_DIR = %q }\nconfig {\ncommand = [%q]\n}\n}",
			node, dir+"/plugin.js", harness.Repo(t)+"/sdk/proto", command))
	}

	use("zenity")
	refused(t, e, "Invalid command", `| command = ["zenity"]`, "Name one by its path")

	use(e.WriteMode(e.Home+"/ask", "#!/bin/sh\ncat > ~/prompt\ncat ~/answer\n", 0o755))
	if r := e.Cordon("plugin", "test", "approval"); r.Code != 0 {
		t.Errorf("it does not conform: %s", r)
	}
	c := e.MCP()
	for _, step := range []struct{ answer, code string }{{"reject", "APPROVAL_REJECTED"}, {"maybe", "APPROVAL_UNAVAILABLE"}, {"allow-once", ""}} {
		e.WantMissing(e.O + "/x")
		e.Write(e.Home+"/answer", step.answer+"\n")
		got := c.Call("bash", harness.Args{"command": `echo é > "$O/x"`, "sandbox_permissions": "danger-full-access", "justification": "a reason"})
		if got.Facts.Error.Code != step.code {
			t.Errorf("%s: got %+v", step.answer, got)
		}
	}
	e.WantFile(e.O+"/x", "é\n")
	if prompt := e.Read(e.Home + "/prompt"); !strings.Contains(prompt, "echo é") || !strings.Contains(prompt, "a reason") {
		t.Errorf("the person saw %q", prompt)
	}
}
