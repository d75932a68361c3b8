package host

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/sdk"
)

// Switch changes a session's settings. Set Preset, or either or both of the others.
type Switch struct {
	Mode     sdk.Mode
	Approval sdk.ApprovalPolicy
	Preset   string
}

// Set changes the session's settings, all or nothing, and returns once the change is in the log on
// disk. The change applies from the session's next call, in every process. Running jobs keep their
// mode. Never offer this method to a model.
func (s *Session) Set(ctx context.Context, to Switch) error {
	if to == (Switch{}) {
		return sdk.NewError(sdk.ErrInvalidArgs, "there is nothing to set").
			WithFix("give a mode, an approval policy or a preset")
	}
	checked := to
	if s.rt.inspecting && to.Mode.Valid() {
		// A mode that is narrowed from outside is always accepted. A server that cannot confine then
		// refuses the session's calls.
		checked.Mode = sdk.DangerFullAccess
	}
	if err := s.rt.checkSwitch(checked); err != nil {
		return err
	}
	if to.Preset != "" {
		return s.selectPreset(ctx, to.Preset)
	}
	// A value that merely equals the default is logged, since the default may change.
	state, err := s.log.Update(func(state sessionlog.State) (events []sessionlog.Payload) {
		if to.Mode != "" && (to.Mode != state.Mode || state.ModeOrigin.Source == sessionlog.SourceDefaultRoot) {
			events = append(events, &sessionlog.ModeSet{Mode: to.Mode, Source: sessionlog.SourceUser})
		}
		if to.Approval != "" && to.Approval != state.Approval {
			events = append(events, &sessionlog.ApprovalSet{Policy: to.Approval, Source: sessionlog.SourceUser})
		}
		return events
	})
	if err == nil && !s.rt.confined() {
		s.noteUnenforceable(state)
	}
	return err
}

// unenforceable is why a provider that does not confine may not act in this state, or nil.
func (s *Session) unenforceable(state sessionlog.State) error {
	if state.Mode == "" || state.Mode == sdk.DangerFullAccess {
		return nil
	}
	return sdk.NewError(sdk.ErrSandboxUnavailable,
		"the session %s is set to %s, which this deployment cannot enforce, so calls that would run unconfined are refused", s.ID(), state.Mode).
		WithFix("the user can serve it with a profile that has a sandbox, or run `cordon session set %s --mode %s`", s.ID(), sdk.DangerFullAccess)
}

func (s *Session) noteUnenforceable(state sessionlog.State) {
	if err := s.unenforceable(state); err != nil {
		s.notify(err.Error())
	}
}

func (r *Runtime) checkSwitch(to Switch) error {
	if to.Preset != "" && (to.Mode != "" || to.Approval != "") {
		return sdk.NewError(sdk.ErrInvalidArgs, "a preset sets both the mode and the approval policy").
			WithFix("give the preset alone, or leave it out")
	}
	if to.Mode != "" {
		if _, err := sdk.ParseMode(string(to.Mode)); err != nil {
			return err
		}
		if !r.confined() && to.Mode != sdk.DangerFullAccess {
			return sdk.NewError(sdk.ErrInvalidArgs,
				"this deployment's shell does not confine, so the mode %s would not be enforced", to.Mode).
				WithFix("omit --mode, or use a profile with a sandbox")
		}
	}
	if to.Approval != "" {
		if _, err := sdk.ParseApprovalPolicy(string(to.Approval)); err != nil {
			return err
		}
		if r.approval == nil {
			return sdk.NewError(sdk.ErrApprovalNotComposed, "no approval plugin is loaded, so there is no approval policy to set").
				WithFix(`add plugin "approval" "user-approval" {} to the deployment`)
		}
	}
	return nil
}

func (s *Session) selectPreset(ctx context.Context, name string) error {
	if s.rt.presets == nil {
		return sdk.NewError(sdk.ErrInvalidArgs, "no presets plugin is loaded").
			WithFix(`add plugin "presets" "permission-presets" {} to the deployment, or set the mode and the approval policy`)
	}
	preset, err := s.rt.presets.Resolve(ctx, name)
	if err != nil {
		return err
	}
	if err := s.rt.checkSwitch(Switch{Mode: preset.Mode, Approval: preset.Approval}); err != nil {
		return err
	}
	first, err := s.rt.presets.Match(ctx, preset.Mode, preset.Approval)
	if err != nil {
		return err
	}
	_, err = s.log.Update(func(state sessionlog.State) []sessionlog.Payload {
		events := []sessionlog.Payload{&sessionlog.PresetSelected{Name: preset.Name, Mode: preset.Mode, Approval: preset.Approval}}
		if s.rt.mode(state) != preset.Mode {
			events = append(events, &sessionlog.ModeSet{Mode: preset.Mode, Source: sessionlog.SourcePreset})
		}
		if s.rt.approvalPolicy(state) != preset.Approval {
			events = append(events, &sessionlog.ApprovalSet{Policy: preset.Approval, Source: sessionlog.SourcePreset})
		}
		if len(events) == 1 && cmp.Or(s.rt.selected(state), first) == preset.Name {
			return nil
		}
		return events
	})
	return err
}

func (r *Runtime) mode(state sessionlog.State) sdk.Mode {
	return cmp.Or(state.Mode, r.deployment.Policy.Mode)
}

func (r *Runtime) approvalPolicy(state sessionlog.State) sdk.ApprovalPolicy {
	if r.approval == nil {
		return ""
	}
	return cmp.Or(state.Approval, r.defaultApproval)
}

// selected is the last preset that was chosen, as long as the session still has its mode and approval
// policy. It tells apart presets that have the same settings.
func (r *Runtime) selected(state sessionlog.State) string {
	if state.Preset.Mode == r.mode(state) && state.Preset.Approval == r.approvalPolicy(state) {
		return state.Preset.Name
	}
	return ""
}

// Status is what is in force in a session, and why.
type Status struct {
	// Confined is false if the deployment confines nothing. In such a deployment, a session that is set
	// to a confining mode refuses its calls.
	Confined bool
	Mode     sdk.Mode
	// Approval is empty without an approval plugin.
	Approval                   sdk.ApprovalPolicy
	ModeOrigin, ApprovalOrigin Origin
	// Preset may be [sdk.CustomPreset], and is empty without a presets plugin.
	Preset string
	// Context is the policy message as it would be now.
	Context string
	// NeedsRestart is true if the deployment file has changed since the process that serves the session loaded it.
	NeedsRestart bool
	// Place names the place that last held the workspace, such as a pod. It is empty if that is on this machine.
	Place string
}

// Origin is the event or the default from which a setting has its value.
type Origin struct {
	// Seq is the event's sequence number, or zero for a default.
	Seq  int64
	Time time.Time
	// Source is "user", "preset", "delegation" or "default-root".
	Source string
}

// String returns "the deployment's default", or a text such as "event 7 (preset, 2026-01-02T03:04:05Z)".
func (o Origin) String() string {
	if o.Seq == 0 {
		return "the deployment's default"
	}
	return fmt.Sprintf("event %d (%s, %s)", o.Seq, sdk.Visible(o.Source), o.Time.Format(time.RFC3339))
}

// Status reads the session's current settings from its log. It logs nothing.
func (s *Session) Status(ctx context.Context) (Status, error) {
	state, err := s.log.State()
	if err != nil {
		return Status{}, err
	}
	needsRestart := s.rt.serverStale || !s.rt.inspecting && s.rt.watch.look(s.rt.deployment) != ""
	status := Status{
		NeedsRestart: needsRestart, Place: state.Place.Name,
		Confined: s.rt.confined(), Mode: s.rt.mode(state), Approval: s.rt.approvalPolicy(state),
		ModeOrigin: Origin(state.ModeOrigin), ApprovalOrigin: Origin(state.ApprovalOrigin), Context: s.policyMessage(state),
	}
	if s.rt.presets != nil {
		if status.Preset = s.rt.selected(state); status.Preset == "" {
			status.Preset, err = s.rt.presets.Match(ctx, status.Mode, status.Approval)
		}
	}
	return status, err
}

// PolicyContext returns a message that tells the model the whole policy in force, or "" if the policy
// has not changed since the last such message. Call it before each model step, and append what it
// returns to the conversation, because the session logs the message as delivered.
func (s *Session) PolicyContext(context.Context) (string, error) {
	state, err := s.log.State()
	if err != nil || s.policyMessage(state) == state.Context {
		return "", err
	}
	var fresh string
	_, err = s.log.Update(func(state sessionlog.State) []sessionlog.Payload {
		if text := s.policyMessage(state); text != state.Context {
			fresh = text
			return []sessionlog.Payload{&sessionlog.PolicyContext{Text: text}}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return fresh, nil
}

func (s *Session) policyMessage(state sessionlog.State) string {
	r := s.rt
	var granted []string
	for _, h := range s.held(state) {
		granted = append(granted, fmt.Sprintf("%s (for the %s)", h.Grant, h.Scope))
	}
	return render.Context(render.Situation{
		Grants: granted, Stale: r.watch.notice(),
		Root: s.Root(), Mode: r.mode(state), Config: s.shownConfig(),
		Commands: r.shellTraits.Confines || r.shell == nil, Files: r.fsTraits.Confines, HasFiles: r.fs != nil,
		Approval: r.approvalPolicy(state), Advertised: r.advertised(state),
	})
}
