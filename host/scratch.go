package host

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// needsScratch reports whether a command gets a temp folder of its own. A read-only command does if the
// policy asks for that, and a whole agent does whatever the policy says.
func (s *Session) needsScratch(p plan, req request) bool {
	asked := s.rt.deployment.Policy.Scratch && p.mode == sdk.ReadOnly
	if !asked && !ownTemp(req.agent, p.Policy) {
		return false
	}
	if !req.provider.onSite() {
		s.notify("policy.scratch has no effect, because commands run in " + sdk.Visible(req.provider.World))
	}
	return req.provider.onSite()
}

// commandPolicy is the policy that the shell is sent. The temp folder is one more rule in it, as a grant is, so a plugin needs no feature for it.
func (p plan) commandPolicy() sdk.Policy {
	sent := p.Policy
	if p.lent.Scratch != "" {
		sent.Mode = sdk.WorkspaceWrite
		sent.Rules = append(slices.Clone(sent.Rules), sdk.Rule{Path: p.lent.Scratch, Access: sdk.AccessWrite, Kind: sdk.KindDir, Source: sdk.SourceScratch})
		slices.SortFunc(sent.Rules, func(a, b sdk.Rule) int { return strings.Compare(a.Path, b.Path) })
	}
	return sent
}

// commandEnv is what a command gets on top of the host's environment.
func (p plan) commandEnv() []string {
	env := append(slices.Clone(p.Env), "CORDON_SANDBOX="+string(p.mode))
	if p.lent.Scratch != "" {
		env = append(env, "TMPDIR="+p.lent.Scratch)
	}
	if p.Policy.Mode == sdk.WorkspaceWrite {
		// Git's background maintenance would be killed when the call ends, and leave a lock that blocks
		// all later maintenance.
		const settings = "GIT_CONFIG_PARAMETERS"
		env = append(env, settings+"="+strings.TrimSpace(policy.Lookup(p.HostEnv, settings)+" 'gc.autodetach=false'"))
	}
	return env
}
