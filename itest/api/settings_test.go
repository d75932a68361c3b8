//go:build unix

package api

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestPresetsLogOnlyWhatChanges(t *testing.T) {
	a := start(t, harness.New(t))
	for _, step := range []struct {
		to             host.Switch
		events, preset string
	}{
		{host.Switch{Preset: "workspace-write"}, "", "workspace-write"},
		{host.Switch{Preset: "read-only"}, "permission/preset sandbox/mode", "read-only"},
		{host.Switch{Preset: "read-only"}, "", "read-only"},
		{host.Switch{Approval: sdk.ApprovalNever}, "approval/policy", "custom"},
		{host.Switch{Preset: "read-only"}, "permission/preset approval/policy", "read-only"},
		{host.Switch{Preset: "danger-full-access"}, "permission/preset sandbox/mode approval/policy", "danger-full-access"},
	} {
		before := len(a.events())
		a.set(step.to)
		a.wantEvents(before, step.events)
		if got := a.status().Preset; got != step.preset {
			t.Errorf("after %+v the preset is %q", step.to, got)
		}
	}
	before := len(a.events())
	for _, to := range []host.Switch{{}, {Preset: "custom"}, {Preset: "nope"}, {Preset: "read-only", Mode: sdk.ReadOnly}, {Mode: sdk.ReadOnly, Approval: "maybe"}} {
		if err := a.Set(t.Context(), to); sdk.CodeOf(err) != sdk.ErrInvalidArgs {
			t.Errorf("%+v: %v", to, err)
		}
	}
	a.wantEvents(before, "")
}

func TestPolicyContextComesWhenItDiffers(t *testing.T) {
	e := harness.New(t)
	a := join(t, open(t, e), host.SessionOptions{ID: "s"})
	want := func(part string) {
		t.Helper()
		if got := must(a.PolicyContext(t.Context())); !strings.Contains(got, part) || (got == "") != (part == "") {
			t.Errorf("context %q, want %q", got, part)
		}
	}
	want("File policy: workspace-write")
	a.bash("mkdir .git .codex")
	want("")
	a.set(host.Switch{Mode: sdk.ReadOnly})
	a.set(host.Switch{Mode: sdk.WorkspaceWrite})
	want("")
	a.set(host.Switch{Mode: sdk.DangerFullAccess})
	a.set(host.Switch{Mode: sdk.ReadOnly})
	want("File policy: read-only")
	want("")

	a = join(t, open(t, e), host.SessionOptions{ID: "s"})
	want("")
	e.Configure(sdk.SeamApproval, `policy = "never"`)
	a = join(t, open(t, e), host.SessionOptions{ID: "s"})
	want("Approval policy: never")
}

func TestDelegation(t *testing.T) {
	e := harness.New(t)
	e.Write("f", "old")
	rt := openWith(t, e, host.Options{Workspace: e.O})
	parent := join(t, rt, host.SessionOptions{Workspace: e.W})
	delegate := func(opts host.DelegateOptions) *agent {
		return &agent{Session: must(parent.Delegate(t.Context(), opts)), t: t}
	}
	parent.says(sdk.AllowedOnce)
	parent.call("bash", escalated(sdk.DangerFullAccess, args{"command": "true"})).has()
	plain := delegate(host.DelegateOptions{ID: "plain"})
	plain.wantEvents(0, "approval/policy")

	parent.call("read", args{"file_path": "f"}).has()
	parent.set(host.Switch{Mode: sdk.WorkspaceWrite, Approval: sdk.ApprovalAsk})
	fork := delegate(host.DelegateOptions{Fork: true})
	fork.wantEvents(len(parent.events()), "sandbox/mode approval/policy")
	fork.call("write", args{"file_path": "f", "content": "new"}).has()

	parent.set(host.Switch{Mode: sdk.DangerFullAccess})
	for _, child := range []*agent{plain, fork} {
		if status := child.status(); child.Root() != e.W || status.Approval != sdk.ApprovalNever || status.ApprovalOrigin.Source != "delegation" {
			t.Errorf("root %s, status %+v", child.Root(), status)
		}
		child.bash(`touch "$O/x"`).has(fileDenied).lacks("escalation")
		child.call("bash", touchOutside(sdk.DangerFullAccess)).fails(sdk.ErrApprovalDisabled)
	}
	e.WantMissing(e.O + "/x")
	if _, err := parent.Delegate(t.Context(), host.DelegateOptions{ID: "plain"}); sdk.CodeOf(err) != sdk.ErrInvalidArgs {
		t.Errorf("an ID that is taken: %v", err)
	}
}

func TestEphemeralSessionsStoreNothing(t *testing.T) {
	e := harness.New(t)
	parent := join(t, open(t, e), host.SessionOptions{Ephemeral: true, Mode: sdk.ReadOnly})
	child := &agent{Session: must(parent.Delegate(t.Context(), host.DelegateOptions{Fork: true})), t: t}
	child.bash("touch x").has("denied under read-only mode")
	e.WantMissing(e.State + "/sessions")
}
