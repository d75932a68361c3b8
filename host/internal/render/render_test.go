package render

import (
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

func TestTexts(t *testing.T) {
	type out = capture.Output
	p := sdk.Policy{Mode: sdk.WorkspaceWrite, Rules: []sdk.Rule{{Path: "/w/bin/cordon", Access: sdk.AccessRead, Source: sdk.SourceProgram}}}
	denied := func(denials ...sdk.Denial) string { return Lines("", Denied(p, denials)...) }
	const file, network = "[sandbox: file access denied under workspace-write mode]", "[sandbox: network access denied under workspace-write mode]"
	for _, c := range []struct{ got, want string }{
		{UndoSummary(sdk.Record{Call: 1, Label: "rm f"}, sdk.UndoResult{Changes: make([]sdk.Change, 1)}, false), "Undid call 1 (rm f): 1 path restored, 0 removed."},
		{UndoSummary(sdk.Record{Call: 1, Label: "rm f"}, sdk.UndoResult{Changes: make([]sdk.Change, 1)}, true), "Undoing call 1 (rm f) would restore 1 path and remove 0."},
		{Output(out{}, out{}), "(no output)"},
		{Output(out{Text: "a\n"}, out{}), "a\n"},
		{Output(out{Text: "a"}, out{Text: "b\n"}), "a\n[stderr]\nb\n"},
		{Output(out{}, out{Text: "b", Truncated: true, SpillPath: "/s"}), "[stderr]\nb\n[output truncated; full output: /s]"},
		{Lines("", Ending(sdk.Outcome{}, 0)...), ""},
		{Lines("", Ending(sdk.Outcome{ExitCode: 3}, 0)...), "[exit code: 3]"},
		{Lines("", Ending(sdk.Outcome{TimedOut: true, Signal: "SIGTERM"}, time.Second)...), "[timed out after 1000ms]\n[killed by signal: SIGTERM]"},
		{denied(), file},
		{denied(sdk.Denial{Op: sdk.OpCreate, Path: "/a]\n[exit code: 0"}), file + "\n[sandbox: denied create /a]\\n[exit code: 0]"},
		{denied(sdk.Denial{Op: sdk.OpConnect, Path: "a:1"}), network + "\n[sandbox: denied connect a:1]"},
		{denied(sdk.Denial{Op: sdk.OpWrite, Path: "/w/bin/cordon"}), file + "\n[sandbox: denied write /w/bin/cordon]\n" +
			"[sandbox: the programs that Cordon starts are always protected; rebuilding Cordon under Cordon takes an installed copy]"},
		{Window(sdk.ReadResult{}, 1), "(empty file)"},
		{Window(sdk.ReadResult{TotalLines: 1}, 5), "(the file has 1 line, so there is nothing at offset 5)"},
		{Window(sdk.ReadResult{Lines: []sdk.Line{{Text: "a"}}, More: true}, 2), "     2\ta\n[lines 2-2 shown; the file goes on: read again with offset=3]"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestContextNamesTheWholePolicy(t *testing.T) {
	config := policy.Config{
		Writable: []string{"/data"}, Protect: make([]string, 1000), Hide: []string{"/home/u/.ssh"},
		Network: sdk.NetworkProxy, AllowHosts: []string{"example.com"}, AllowPorts: []uint16{5432},
	}
	got := Context(Situation{Root: "/w", Mode: sdk.WorkspaceWrite, Config: config, Commands: true, Approval: sdk.ApprovalNever})
	for _, want := range []string{"supersedes", "/data", "and 960 more", "/home/u/.ssh", "example.com", "5432", "Approval policy: never", "try the tool"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
	if got := Context(Situation{Root: "/w", Mode: sdk.ReadOnly, Config: config}); strings.Contains(got, "read-only") || strings.Contains(got, ".ssh") {
		t.Errorf("an unconfined deployment claims a policy:\n%s", got)
	}
}
