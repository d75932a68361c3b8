package host

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// provider is what carries out a call: the shell plugin, the fs plugin, or this process for [Session.Exec].
type provider struct {
	sdk.Traits
	// files is true for the fs plugin, which starts no program and has no report to name a gap in.
	files bool
}

// onSite reports whether the session's site shows the provider's files. It does not show a container's.
func (p provider) onSite() bool { return p.World == sdk.HostWorld || p.Features.Has(sdk.FeaturePlaces) }

// request is everything about a call that bears on its policy.
type request struct {
	provider provider
	// state is the session's log as of the call.
	state sessionlog.State
	// mode replaces the session's own if it is set. With escalated, a person approved it for this call.
	mode      sdk.Mode
	escalated bool
	// writable are more writable paths for this call alone.
	writable []string
	// grants are for this call alone. The plan fails if one of them is refused.
	grants []policy.Grant
	// bare leaves out all the remembered grants. without lists individual ones to leave out.
	bare    bool
	without []sdk.Grant
	// unmakeable is [policy.Call.Unmakeable].
	unmakeable []string
	// trial says that the plan will only be inspected, so it gives the person no notices.
	trial bool
	// admitted says that the call is about to run. Only [Session.admit] sets it.
	admitted bool
	// hook is true for a hook from the deployment file, which gets no grant.
	hook bool
	// environ, unless it is nil, is the command's environment in place of the host's.
	environ []string
	// dir is the folder in which the command starts, if there is one.
	dir string
	// credentials are for this call alone.
	credentials []policy.Credential
	// agent is set if the call's program is a whole agent.
	agent *policy.Agent
	// limits lower the deployment's for this call alone.
	limits sdk.Limits
}

// plan is what one call runs under.
type plan struct {
	site.Plan
	// site is where it was resolved.
	site site.Site
	// mode is the call's mode. The policy's own Mode is wider if the call has a write grant under read-only.
	mode sdk.Mode
	// grants are in the same order as their standings. The first own entries are the request's grants,
	// and the rest are remembered ones.
	grants []policy.Grant
	own    int
	// widened says that the call has writable paths of its own.
	widened bool
	// lent, which has the temp folder of a read-only command or an agent, is set only by [Session.admit].
	lent site.Loan
	// gaps are those that the host knows of before anything runs.
	gaps []sdk.Gap
	// audited is true if the host checks the disk afterwards, which it can do only if the call runs on
	// the session's site.
	audited bool
	// needsWitness says that only the witness guards some name, and that the provider may not say so.
	needsWitness bool
	// leavesSnapshots says that hiding the snapshots is left to the runner. It is set only by [Session.admit].
	leavesSnapshots bool
	// injection is for [sdk.Command], and is set likewise.
	injection *sdk.Injection
}

// plan works out a call's policy. Tools, hooks, Run, Exec and Explain all go through it. A provider
// that does not confine gets a policy of full access, and not rules that it would ignore.
func (s *Session) plan(req request) (plan, error) {
	mode := cmp.Or(req.mode, s.rt.mode(req.state))
	switch {
	case !req.provider.Confines:
		mode = sdk.DangerFullAccess
	case mode == sdk.ReadOnly && len(req.writable) > 0:
		return plan{}, sdk.NewError(sdk.ErrInvalidArgs, "nothing is writable under %s mode", mode).
			WithFix("omit --rw, or add --mode %s", sdk.WorkspaceWrite)
	}
	at, err := s.site()
	if err != nil {
		return plan{}, err
	}
	p := plan{site: at, mode: mode, grants: slices.Clip(req.grants), own: len(req.grants), widened: len(req.writable) > 0}
	if !req.hook && !req.bare && mode != sdk.DangerFullAccess {
		for _, h := range s.held(req.state) {
			if g := ruleOf(h); !slices.Contains(req.without, g.Grant) {
				p.grants = append(p.grants, g)
			}
		}
	}
	call := policy.Call{
		Grants: p.grants, MakesWritable: req.provider.onSite(), Unmakeable: req.unmakeable,
		Mode: mode, Root: s.Root(), Dir: req.dir, Stored: s.stored(), Escalated: req.escalated, Hook: req.hook,
		Writable: req.writable, Programs: s.rt.deployment.WorkspacePrograms, Environ: req.environ,
		Limits: req.limits, Credentials: req.credentials, Agent: req.agent, Spills: s.spills.Dir(),
	}
	if req.admitted {
		p.Plan, err = at.Admit(site.Admission{Call: call, Required: p.own, Command: !req.provider.files})
	} else {
		p.Plan, err = at.Resolve(call)
	}
	notes := p.Notes
	for i, standing := range p.Standings {
		if standing.Refused != nil && i < p.own {
			return plan{}, standing.Refused
		} else if standing.Refused != nil {
			notes = append(notes, "a remembered grant is left out: "+standing.Refused.Error())
		}
	}
	if !req.trial {
		s.notify(notes...)
	}
	if invalid, ok := errors.AsType[*sdk.Error](err); ok && s.stored() && invalid.Code == sdk.ErrInvalidWorkspace {
		err = invalid.WithFix("a session's root cannot change, so restore the folder, or start another session")
	}
	return p, err
}

// inForce returns the grants that were not refused.
func (p plan) inForce() (grants []sdk.Grant) {
	for i, g := range p.grants {
		if p.Standings[i].Refused == nil && !slices.Contains(grants, g.Grant) {
			grants = append(grants, g.Grant)
		}
	}
	return grants
}

// admit plans a call that is about to run. It refuses the call if the provider cannot do what the plan
// needs. Before the call runs, it records which folders the call could write.
func (s *Session) admit(req request) (_ plan, refusal error) {
	if err := s.checkPlace(req.state); err != nil {
		return plan{}, err
	}
	if !req.provider.Confines {
		if err := s.admitUnconfined(req.state); err != nil {
			return plan{}, err
		}
	}
	req.admitted = true
	p, err := s.plan(req)
	if err != nil {
		return plan{}, err
	}
	defer func() {
		if refusal != nil {
			p.site.Drop(p.Plan)
		}
	}()
	records := s.rt.deployment.Plugin(sdk.SeamSnapshot) != nil
	if req.provider.files || records && p.Policy.RequireFull {
		p.Policy = p.Policy.WithSnapshotsHidden()
	}
	p.leavesSnapshots = records && slices.ContainsFunc(p.Policy.Rules, func(r sdk.Rule) bool {
		return r.Source == sdk.SourceSnapshots && r.Access != sdk.AccessHidden
	})
	if p.Unrecorded != "" {
		s.notify(fmt.Sprintf("a later Cordon may trust programs that commands write here, because the writable folders cannot be recorded (%s); "+
			"point CORDON_STATE_DIR at a writable folder", sdk.Visible(p.Unrecorded)))
	}
	if !req.provider.files && req.environ != nil {
		// A shell that is given no trusted PATH makes one from the command's.
		p.TrustedPath = cmp.Or(p.TrustedPath, os.DevNull)
	}
	p.gaps = s.knownGaps(req.provider, p)
	p.audited = req.provider.onSite() && p.Policy.Mode != sdk.DangerFullAccess
	p.needsWitness = req.provider.Features == (sdk.FeatureSet{}) && len(p.Policy.MissingNames()) > 0
	if err := s.rt.refuseGaps(p.gaps); err != nil {
		return plan{}, err
	}
	if req.provider.files {
		return p, nil
	}
	if err := s.equipNetwork(&p, req); err != nil {
		return plan{}, err
	}
	return s.lend(p, req)
}

// knownGaps returns the gaps that the host knows a plan to have before anything runs.
func (s *Session) knownGaps(by provider, p plan) []sdk.Gap {
	gaps := s.undeclared(by, p)
	if by.files {
		return gaps
	}
	gaps = append(gaps, p.Gaps...)
	if p.Unrecorded != "" && p.Policy.Mode != sdk.DangerFullAccess {
		gaps = append(gaps, sdk.GapRunnerPath)
	}
	if s.rt.exposesCredentials(by, p.mode) {
		gaps = append(gaps, sdk.GapCredentials)
	}
	return gaps
}

// refuseGaps refuses a call with any gap, in any mode, if the deployment requires full enforcement.
func (r *Runtime) refuseGaps(gaps []sdk.Gap) error {
	if !r.deployment.Policy.RequireFull || len(gaps) == 0 {
		return nil
	}
	return sdk.NewError(sdk.ErrSandboxUnavailable, "the policy requires full enforcement, and this call has the gaps %v", gaps).
		WithFix("docs/security.md says how to close each gap; or unset require_full_enforcement")
}

// undeclared returns a gap for each feature that the plan relies on and the provider has not declared.
func (s *Session) undeclared(by provider, p plan) (gaps []sdk.Gap) {
	confined := p.Policy.Mode != sdk.DangerFullAccess
	for _, need := range []struct {
		relied  bool
		feature sdk.Feature
		gap     sdk.Gap
	}{
		{!by.files && by.onSite() && p.TrustedPath != plainlyTrustedPath(p.Policy, policy.Lookup(p.HostEnv, "PATH")), sdk.FeatureTrustedPath, sdk.GapRunnerPath},
		{!by.files && len(p.Policy.Network.ClosedAbstractSockets) > 0, sdk.FeatureAbstractSockets, sdk.GapUnixSockets},
		{len(p.Policy.Patterns) > 0, sdk.FeaturePatterns, sdk.GapProtectedNames},
		{p.IgnoresCase && p.Policy.Mode == sdk.WorkspaceWrite, sdk.FeatureCaseFolding, sdk.GapProtectedNames},
		{!by.files && !p.Policy.Limits.IsZero(), sdk.FeatureLimits, sdk.GapLimits},
	} {
		if need.relied && (confined || need.gap == sdk.GapLimits) && !by.Features.Has(need.feature) {
			gaps = append(gaps, need.gap)
			s.notify(fmt.Sprintf("a plugin of this deployment does not declare the feature %q, which leaves the gap %s; upgrade it", need.feature, need.gap))
		}
	}
	return gaps
}

// plainlyTrustedPath is the trusted PATH that a shell plugin could work out by itself, by comparing
// PATH with the policy's paths.
func plainlyTrustedPath(p sdk.Policy, path string) string {
	return strings.Join(slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
		dir = filepath.Clean(dir)
		return !filepath.IsAbs(dir) || sdk.Within(dir, p.Root) || p.Decide(dir).Access.Writable()
	}), string(filepath.ListSeparator))
}

// admitUnconfined refuses a provider that does not confine where the log or the policy demands confinement.
func (s *Session) admitUnconfined(state sessionlog.State) error {
	if err := s.unenforceable(state); err != nil {
		return err
	}
	if s.rt.deployment.Policy.RequireFull {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the policy requires full enforcement, and this call's plugin enforces nothing").
			WithFix("use a plugin that confines, or unset require_full_enforcement in this profile")
	}
	return nil
}

// command is the plan's part of a command for the shell seam.
func (p plan) command(cmd Command, dir string) sdk.Command {
	return sdk.Command{
		Script: cmd.Script, Argv: cmd.Argv, Dir: dir, Timeout: cmd.Timeout,
		HostEnv: p.HostEnv, Env: p.commandEnv(), TrustedPath: p.TrustedPath, Policy: p.commandPolicy(), Injection: p.injection,
	}
}
