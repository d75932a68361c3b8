package host

import (
	"context"
	"errors"
	"slices"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// parse resolves grants against the session's files.
func (s *Session) parse(req site.GrantRequest) ([]site.Parsed, error) {
	at, err := s.site()
	if err != nil {
		return nil, err
	}
	return at.Parse(req)
}

// vet returns the plan that a request's grants would lead to, or why they cannot be granted. It changes nothing.
func (s *Session) vet(ctx context.Context, req request) (plan, error) {
	if !req.provider.Confines || !req.provider.onSite() {
		return plan{}, sdk.NewError(sdk.ErrEscalationUnsupported, "this deployment's plugin does not sandbox this machine's files, so there is nothing to grant").
			WithFix("leave the grants out")
	}
	if err := s.rt.checkScope(sdk.ScopeOnce); err != nil {
		return plan{}, err
	}
	req.trial = true
	p, err := s.plan(req)
	if err != nil {
		return plan{}, err
	}
	var asked []sdk.Grant
	for _, g := range req.grants {
		if s.place != nil && s.rt.deployment.Policy.Network == sdk.NetworkNone && g.Path() == "" {
			return plan{}, sdk.NewError(sdk.ErrGrantRefused, "%s cannot be granted: the network of the session's whole place is closed", sdk.Visible(string(g.Grant))).
				WithFix("work without that host, or ask the user to change policy.network")
		}
		asked = append(asked, g.Grant)
	}
	if err := p.site.StillStarts(asked); err != nil {
		return plan{}, err
	}
	if req.provider.files {
		return p, nil
	}
	return p, p.checkEnforceable(ctx)
}

// checkEnforceable asks the sandbox plugin whether its runner could enforce the plan.
func (p plan) checkEnforceable(ctx context.Context) error {
	if p.Policy.Mode == sdk.DangerFullAccess {
		return nil
	}
	enforced, err := p.site.Enforced(ctx, p.Policy)
	if refusal, ok := errors.AsType[*sdk.Error](err); ok && (refusal.Code == sdk.ErrSandboxUnavailable || refusal.Code == sdk.ErrStateExposed) {
		return sdk.NewError(refusal.Code, "the sandbox cannot enforce these grants, so nothing was granted").WithCause(err)
	}
	if p.Policy.RequireFull && len(enforced.Gaps) > 0 {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the policy requires full enforcement, and with these grants a call would have the gaps %v", enforced.Gaps).
			WithFix("ask for fewer or narrower grants; docs/security.md explains each gap")
	}
	return err
}

// warning says how one of the plan's own grants lets programs run outside the sandbox, or is "".
func (p plan) warning(g sdk.Grant) (string, error) {
	i := slices.IndexFunc(p.grants, func(own policy.Grant) bool { return own.Grant == g })
	return p.site.Warning(site.Granted{Grant: g, Standing: p.Standings[i], Network: p.Policy.Network})
}
