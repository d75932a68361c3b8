package site

import (
	"context"
	"slices"

	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/trust"
	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/sdk"
)

// Local is a [Site] on this machine.
type Local struct {
	Root, StateDir string
	Resolver       *policy.Resolver
	Auditor        *audit.Workspace
	Trust          *trust.Keeper
	// Programs are those that plugins start. The launchers among them lie in one of the PluginDirs.
	Programs   trust.Programs
	PluginDirs []string
	// Sandbox may be nil.
	Sandbox sdk.Sandbox
}

// Facts implements [Site].
func (*Local) Facts() Facts {
	dir, _ := home.Dir()
	abi, _ := landlock.Detect()
	return Facts{Home: dir, RefusesRenames: abi.RefusesRenames()}
}

// Resolve implements [Site].
func (l *Local) Resolve(call policy.Call) (p Plan, err error) {
	if call.Untrusted, err = l.Trust.Untrusted(); err == nil {
		p.Resolved, err = l.Resolver.Resolve(call)
	}
	return p, err
}

// Admit implements [Site].
func (l *Local) Admit(a Admission) (Plan, error) {
	p, err := l.Resolve(a.Call)
	if err != nil || p.lacks(a.Required) {
		return p, err
	}
	if err := l.Trust.Remember(p.Opened...); err != nil {
		p.Unrecorded = err.Error()
	}
	if a.Command {
		p.TrustedPath, err = l.checkPrograms()
	}
	return p, err
}

// checkPrograms refuses to go on if a program that plugins start may have been replaced, and returns the trusted PATH.
func (l *Local) checkPrograms() (string, error) {
	untrusted, err := l.Trust.Untrusted()
	if err == nil {
		err = l.Programs.Check(untrusted)
	}
	if err != nil {
		return "", err
	}
	return l.Trust.Path()
}

// Watch implements [Site]. The result is a [LocalWatch].
func (l *Local) Watch(p Plan) (Watch, error) {
	return LocalWatch{l.Auditor.Begin(p.Policy, p.Named), l.Resolver, p.Resolved}, nil
}

// LocalWatch is a [Watch] on this machine.
type LocalWatch struct {
	*audit.Watch
	resolver *policy.Resolver
	call     policy.Resolved
}

// End also returns a finding for each pattern match, and each secret, that appeared after the plan was
// made. The kernel never guarded those.
func (w LocalWatch) End(exposed bool) []audit.Finding {
	findings := w.Watch.End(exposed)
	for _, path := range w.resolver.Appeared(w.call) {
		findings = append(findings, audit.Finding{Kind: audit.Appeared, Path: path})
	}
	for _, path := range w.resolver.Exposed(w.call) {
		findings = append(findings, audit.Finding{Kind: audit.Exposed, Path: path})
	}
	return findings
}

// Explain implements [Site].
func (*Local) Explain(p sdk.Policy, paths ...string) ([]Explained, error) {
	all := make([]Explained, len(paths))
	for i, path := range paths {
		all[i].Path, all[i].Rule = policy.Explain(p, path)
	}
	return all, nil
}

// Enforced implements [Site].
func (l *Local) Enforced(ctx context.Context, p sdk.Policy) (Enforcement, error) {
	if l.Sandbox == nil {
		return Enforcement{}, nil
	}
	c, err := l.Sandbox.Confine(ctx, []string{"true"}, p)
	// The witness closes this one gap.
	return Enforcement{c.Backend, slices.DeleteFunc(c.Gaps, func(g sdk.Gap) bool { return g == sdk.GapMetadata })}, err
}

// MakeFolder implements [Site].
func (*Local) MakeFolder(path string) error { return grants.MakeFolder(path) }

// Drop implements [Site].
func (*Local) Drop(Plan) {}

// lacks reports whether one of the call's first grants was refused.
func (p Plan) lacks(required int) bool {
	return slices.ContainsFunc(p.Standings[:required], func(s policy.Standing) bool { return s.Refused != nil })
}
