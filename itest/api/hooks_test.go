//go:build unix

package api

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func hook(e *harness.Env, event, match, command, timeout string) {
	e.Block(fmt.Sprintf("hook %q {\n match = %q\n command = %q\n timeout = %q\n}", event, match, command, timeout))
}

func TestHookInput(t *testing.T) {
	e := harness.New(t)
	hook(e, "pre_tool", "bash|write", "cat > pre.json", "30s")
	hook(e, "post_tool", "bash", `cat > "$CLAUDE_PROJECT_DIR/post.json"`, "30s")
	a := join(t, open(t, e), host.SessionOptions{ID: "s"})
	a.Call(t.Context(), host.ToolCall{ID: "toolu_1", Name: "bash", Arguments: json.RawMessage(`{"command": "echo hi", "workdir": null}`)})
	a.call("job_list", nil).has()
	a.wantEvents(0, "tool/call hook/result hook/result tool/result tool/call tool/result")

	want := args{
		"session_id": "s", "transcript_path": e.State + "/sessions/s.jsonl", "cwd": e.W, "permission_mode": "default",
		"hook_event_name": "PreToolUse", "tool_name": "bash", "tool_input": args{"command": "echo hi"}, "tool_use_id": "toolu_1",
	}
	for _, file := range []string{"pre.json", "post.json"} {
		var got args
		must(0, json.Unmarshal([]byte(e.Read(file)), &got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", file, diff)
		}
		want["hook_event_name"] = "PostToolUse"
		want["tool_response"] = args{"text": "hi\n", "success": true, "stdout": "hi\n", "stderr": "", "interrupted": false}
	}
}

func TestWhatBlocks(t *testing.T) {
	for name, c := range map[string]struct {
		event, command, timeout string
		code                    sdk.Code
		says                    string
		runs                    bool
	}{
		"exit 2":         {"pre_tool", "echo not today >&2; exit 2", "30s", sdk.ErrHookBlocked, "not today", false},
		"cannot run":     {"pre_tool", "no-such-program", "30s", sdk.ErrHookBlocked, "could not run", false},
		"times out":      {"pre_tool", "sleep 60", "100ms", sdk.ErrHookBlocked, "timed out", false},
		"denied":         {"pre_tool", `set -e; touch "$O/seen"; exit 2`, "30s", sdk.ErrHookBlocked, "sandbox denied", false},
		"program killed": {"pre_tool", `sh -c 'kill -9 $$'; exit $?`, "30s", sdk.ErrHookBlocked, "137", false},
		"long reply":     {"pre_tool", `printf '{"decision":"block","reason":"%70000s"}' x`, "30s", sdk.ErrHookBlocked, "could not be read", false},
		"exit 1":         {"pre_tool", "exit 1", "30s", "", "done", true},
		"post exit 2":    {"post_tool", "echo fix the lint >&2; exit 2", "30s", sdk.ErrHookBlocked, "fix the lint", true},
		"post times out": {"post_tool", "sleep 60", "100ms", "", "done", true},
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.New(t)
			hook(e, c.event, "bash", c.command, c.timeout)
			a := start(t, e)
			a.says(sdk.AllowedOnce)
			a.call("bash", escalated(sdk.DangerFullAccess, args{"command": "touch x; echo done"})).fails(c.code, c.says)
			if asked := len(a.requests()) > 0; e.Exists("x") != c.runs || asked != c.runs {
				t.Errorf("ran %t, asked %t", e.Exists("x"), asked)
			}
		})
	}
}

func TestHookRunsUnderTheSessionsOwnPolicy(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		hook(e, "pre_tool", "write", `touch pre "$O/hook"; true`, "30s")
		hook(e, "post_tool", "write", `touch post "$O/hook"`, "30s")
		a := start(t, e)
		a.says(sdk.AllowedOnce)
		// More input than a pipe holds, which the hooks never read.
		a.call("write", escalated(sdk.DangerFullAccess, args{"file_path": e.O + "/x", "content": fmt.Sprintf("%500000s", "")})).has("Created")
		e.WantFile("pre", "")
		e.WantFile("post", "")
		e.WantMissing(e.O + "/hook")
	})
}

func TestHookSeesPlainText(t *testing.T) {
	e := harness.New(t)
	hook(e, "pre_tool", "bash", `grep -q '> a/é' && exit 2; true`, "30s")
	raw := `{"command": "echo \u003e \u0061\/\u00e9"}`
	result{start(t, e).Call(t.Context(), host.ToolCall{Name: "bash", Arguments: []byte(raw)}), t}.fails(sdk.ErrHookBlocked)
}

func TestHookScriptInTheWorkspaceCannotBeReplaced(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		const guard = "#!/bin/sh\n[ \"$PYTHONSAFEPATH\" = 1 ] || exit 2\n"
		// The session's root is not the runtime's.
		script := e.WriteMode(e.O+"/hooks/g.sh", guard, 0o755)
		hook(e, "pre_tool", "bash|write", `"$CLAUDE_PROJECT_DIR"/hooks/g.sh`, "30s")
		a := join(t, open(t, e), host.SessionOptions{Workspace: e.O})
		a.bash("echo > hooks/g.sh; mv hooks old; touch mine").has(fileDenied)
		a.call("write", args{"file_path": "hooks/g.sh", "content": ""}).fails(sdk.ErrFSSandboxDenied)
		e.WantFile(script, guard)
		e.WantFile(e.O+"/mine", "")
	})
}
