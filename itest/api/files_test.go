//go:build unix

package api

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestWhatASessionHasReadIsItsOwnAndLasts(t *testing.T) {
	e := harness.New(t)
	e.Write("f", "one\n")
	e.Sh("ln -s f link")
	rt := open(t, e)
	a, b := join(t, rt, host.SessionOptions{}), join(t, rt, host.SessionOptions{})
	edit := func(a *agent, from, to string) result {
		return a.call("edit", args{"file_path": "f", "old_string": from, "new_string": to})
	}
	edit(a, "one", "two").fails(sdk.ErrFSNotObserved)
	a.call("read", args{"file_path": "link"}).is("     1\tone\n")
	b.call("write", args{"file_path": "f", "content": "x"}).fails(sdk.ErrFSNotObserved)
	edit(a, "one", "two").is("Edited " + e.W + "/f (1 replacement).")

	_ = rt.Close()
	a = join(t, open(t, e), host.SessionOptions{ID: a.ID()})
	edit(a, "two", "three").has()
	e.Write("f", "someone else's\n")
	edit(a, "else", "x").fails(sdk.ErrFSStaleVersion)
	e.WantFile("f", "someone else's\n")
}

func TestParallelEditsOfOneFileAllLand(t *testing.T) {
	e := harness.New(t)
	a := start(t, e)
	a.call("write", args{"file_path": "f", "content": "a b c d e f"}).has()
	var wg sync.WaitGroup
	for _, word := range strings.Fields("a b c d e f") {
		wg.Go(func() {
			a.call("edit", args{"file_path": "f", "old_string": word, "new_string": strings.ToUpper(word)}).has()
		})
	}
	wg.Wait()
	e.WantFile("f", "A B C D E F")
}

func TestLargestWrite(t *testing.T) {
	harness.Slow(t)
	e := harness.New(t)
	raw := `{"file_path": "f", "content": "` + strings.Repeat("x", sdk.MaxFileSize) + `"}`
	result{start(t, e).Call(t.Context(), host.ToolCall{Name: "write", Arguments: []byte(raw)}), t}.has("Created")
	if size := must(os.Stat(e.W + "/f")).Size(); size != sdk.MaxFileSize {
		t.Errorf("%d bytes", size)
	}
}

func TestFileDenials(t *testing.T) {
	e := harness.New(t)
	e.Policy(`hide = ["~/.ssh"]`)
	key := e.Write(e.Home+"/.ssh/id", "secret")
	e.Write(e.O+"/f", "old")
	a := start(t, e)
	// The policy is checked before the need to have read the file.
	a.call("write", args{"file_path": "../o/f", "content": "x"}).
		fails(sdk.ErrFSSandboxDenied, fileDenied, " "+e.O+"/f]", strings.Replace(hint, "command", "operation", 1))
	a.call("read", args{"file_path": key}).fails(sdk.ErrFSSandboxDenied, "[sandbox: denied read "+key+"]", `sandbox_grants: ["read:`+key+`"]`).
		lacks("sandbox_permissions")
	e.WantFile(e.O+"/f", "old")
}

func TestGrantForAFileCoversThePathThatWasShown(t *testing.T) {
	e := harness.New(t)
	e.Sh(`ln -s "$O" out; mkdir "$O/a" "$O/b"`)
	a := start(t, e)
	a.says(sdk.AllowedOnce)
	a.call("write", escalated(sdk.DangerFullAccess, args{"file_path": "out/f", "content": "new\n"})).is("Created " + e.O + "/f (4 bytes).")
	if req := a.requests()[0]; req.Path != e.O+"/f" || !strings.Contains(req.Prompt, "+new") {
		t.Errorf("prompt:\n%s", req.Prompt)
	}
	a.says(sdk.Rejected)
	a.call("edit", escalated(sdk.DangerFullAccess, args{"file_path": "out/f", "old_string": "new", "new_string": "x"})).
		fails(sdk.ErrApprovalRejected, `the user rejected escalating this operation to "danger-full-access"`)
	e.WantFile(e.O+"/f", "new\n")

	a.answers(func(context.Context, sdk.ApprovalRequest) (sdk.Verdict, error) {
		return sdk.AllowedOnce, errors.Join(os.Remove(e.W+"/out"), os.Symlink(e.O+"/b", e.W+"/out"))
	})
	a.call("write", escalated(sdk.DangerFullAccess, args{"file_path": "out/g", "content": ""})).fails(sdk.ErrFSStaleVersion, "now leads to")
	e.WantMissing(e.O + "/g")
	e.WantMissing(e.O + "/b/g")
}

func TestNoFileToolsWithoutTheSeam(t *testing.T) {
	e := harness.New(t)
	e.Plugin(sdk.SeamFS, "")
	a := start(t, e)
	if tools := must(a.Tools(t.Context())); len(tools) != 4 {
		t.Errorf("%d tools", len(tools))
	}
	a.call("write", args{"file_path": "f", "content": ""}).fails(sdk.ErrInvalidArgs, "there is no tool")
}

func TestWriteKeepsWhatReadDoesNotShow(t *testing.T) {
	e := harness.New(t)
	e.Write("f", "\ufeffone\r\ntwo\r\n")
	a := start(t, e)
	a.call("read", args{"file_path": "f"}).is("     1\tone\n     2\ttwo\n")
	a.call("write", args{"file_path": "f", "content": "one\n2\n"}).has("keeps its CRLF line endings and its byte order mark", "exact")
	e.WantFile("f", "\ufeffone\r\n2\r\n")
	a.call("write", args{"file_path": "f", "content": "one\n2\n", "exact": "true"}).is("Replaced " + e.W + "/f (6 bytes).")
	e.WantFile("f", "one\n2\n")
}

func TestWriteDoesNotUndoADeletion(t *testing.T) {
	e := harness.New(t)
	e.Write("d/f", "old")
	a := start(t, e)
	a.call("read", args{"file_path": "d/f"}).has("old")
	e.Sh("rm -r d")
	for range 2 {
		a.call("write", args{"file_path": "d/f", "content": "new"}).fails(sdk.ErrFSStaleVersion, "deleted", "read it")
	}
	e.WantMissing("d")
	a.call("read", args{"file_path": "./d/f"}).fails(sdk.ErrFSNotFound)
	a.call("write", args{"file_path": "d/f", "content": "new"}).has("Created")
}

func TestPathsAsModelsSendThem(t *testing.T) {
	e := harness.New(t)
	e.Policy(`writable = ["~/notes"]`, `hide = ["~/.ssh"]`)
	e.Block(`hook "pre_tool" { command = "cat > hook-input" }`)
	e.Mkdir(e.Home + "/notes")
	e.Write(e.Home+"/.ssh/id", "secret")
	a := start(t, e)
	a.call("write", args{"file_path": "~/notes/x", "content": "x"}).has("Created " + e.Home + "/notes/x")
	if seen := e.Read("hook-input"); !strings.Contains(seen, `"file_path":"`+e.Home+`/notes/x"`) {
		t.Errorf("the hook saw %s", seen)
	}
	a.call("bash", args{"command": "cat x", "workdir": "~/notes", "timeout_ms": "50000"}).is("x")
	a.call("read", args{"file_path": "~/.ssh/id"}).fails(sdk.ErrFSSandboxDenied)
	for _, folder := range []string{"$HOME", "${HOME}", "%USERPROFILE%", "~root"} {
		a.call("write", args{"file_path": folder + "/x", "content": ""}).fails(sdk.ErrInvalidArgs, folder, "not expanded")
		e.WantMissing(folder)
		a.call("write", args{"file_path": "./" + folder + "/x", "content": "literal"}).has("Created")
		a.call("read", args{"file_path": folder + "/x"}).has("literal")
	}
	a.call("write", args{"file_path": "./~/x", "content": ""}).has("Created " + e.W + "/~/x")
}

func TestOnlyACallerThatShowsImagesGetsOne(t *testing.T) {
	e := harness.New(t)
	e.Write("f", "GIF89a\x01\x00")
	a := start(t, e)
	a.call("read", args{"file_path": "f"}).fails(sdk.ErrFSNotText)
	if r := a.Call(t.Context(), host.ToolCall{Name: "read", Arguments: []byte(`{"file_path":"f"}`), Images: true}); r.Image() == nil {
		t.Error(r.Text)
	}
}
