package host

import (
	"cmp"
	"context"
	"slices"

	"github.com/cordon/cordon/sdk"
)

// Check returns the error with which the policy or the runner would refuse the session's next command, or nil. It
// runs nothing, and makes nothing writable. If the deployment gives sessions places, it creates this session's.
func (s *Session) Check(ctx context.Context) error {
	if s.rt.shell == nil {
		return errNotStarted(sdk.SeamShell)
	}
	state, err := s.log.State()
	if err != nil {
		return err
	}
	by := s.rt.commands()
	if !by.Confines {
		return s.admitUnconfined(state)
	}
	if err := cmp.Or(s.checkPlace(state), s.reach(ctx)); err != nil {
		return err
	}
	p, err := s.plan(request{provider: by, state: state, trial: true})
	if err != nil {
		return err
	}
	var known []sdk.Gap
	if s.rt.deployment.Policy.RequireFull {
		known = s.knownGaps(by, p)
	}
	if !by.onSite() || p.Policy.Mode == sdk.DangerFullAccess {
		return s.rt.refuseGaps(known)
	}
	enforced, err := p.site.Enforced(ctx, p.Policy)
	return cmp.Or(err, s.rt.refuseGaps(slices.Concat(enforced.Gaps, known)))
}
