// Package enforcement compares what a policy needs with what a runner says that it enforces. Anything
// that is missing makes it refuse the call or report a gap.
package enforcement

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/sdk"
)

// Sandbox wraps a runner so that each of its answers goes through [Confinement].
func Sandbox(runner sdk.Sandbox) sdk.Sandbox { return vetted{runner} }

type vetted struct{ runner sdk.Sandbox }

func (v vetted) Confine(ctx context.Context, argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	if policy.Mode == sdk.DangerFullAccess {
		return sdk.Confinement{}, sdk.Errorf(sdk.ErrInvalidArgs, "there is nothing to confine under %s mode", policy.Mode)
	}
	c, err := v.runner.Confine(ctx, argv, policy)
	if err != nil {
		return sdk.Confinement{}, err
	}
	relative := func(argv []string) bool { return len(argv) > 0 && !filepath.IsAbs(argv[0]) }
	if len(c.Argv) == 0 || relative(c.Argv) || relative(c.Joined) || slices.Equal(c.Argv, argv) || c.Backend == "" {
		return sdk.Confinement{}, sdk.NewError(sdk.ErrSandboxUnavailable, "the sandbox plugin did not answer with a runner's name and absolute path").
			WithFix("check it with `cordon plugin test sandbox`")
	}
	return Confinement(policy, c)
}

func (v vetted) Survey(ctx context.Context) ([]sdk.BackendStatus, error) {
	if s, ok := v.runner.(sdk.Surveyor); ok {
		return s.Survey(ctx)
	}
	return nil, nil
}

// Confinement returns c with every gap that it has under the policy, sorted, or refuses the call.
func Confinement(policy sdk.Policy, c sdk.Confinement) (sdk.Confinement, error) {
	if err := needs(policy, c); err != nil {
		return sdk.Confinement{}, err
	}
	gaps := slices.Clone(c.Gaps)
	decide := policy.Decider()
	for _, r := range policy.Rules {
		gap, err := ruleGap(decide, r, c)
		if err != nil {
			return sdk.Confinement{}, err
		}
		if gap != "" {
			gaps = append(gaps, gap)
		}
	}
	c.Gaps = Tidy(gaps)
	return c, nil
}

// Tidy returns each gap once, sorted. [sdk.GapProtectedPaths] says all that [sdk.GapProtectedNames] would.
func Tidy(gaps []sdk.Gap) []sdk.Gap {
	gaps = slices.Compact(slices.Sorted(slices.Values(gaps)))
	if slices.Contains(gaps, sdk.GapProtectedPaths) {
		return slices.DeleteFunc(gaps, func(g sdk.Gap) bool { return g == sdk.GapProtectedNames })
	}
	return gaps
}

// needs refuses the settings that cannot be approximated.
func needs(p sdk.Policy, c sdk.Confinement) error {
	var hides, hidesSecrets bool
	for _, r := range p.Rules {
		if r.Access == sdk.AccessHidden && r.Exists() {
			hides = true
			hidesSecrets = hidesSecrets || r.Source == sdk.SourceSecret
		}
	}
	for _, n := range []struct {
		needed  bool
		feature sdk.Feature
		setting string
	}{
		{hidesSecrets, sdk.FeatureHide, "hide_secrets"},
		{hides, sdk.FeatureHide, "hide"},
		{len(p.Devices) > 0, sdk.FeatureDevices, "devices"},
		{p.Network.Mode == sdk.NetworkNone, sdk.FeatureNetworkNone, `network = "none"`},
		{p.Network.Mode == sdk.NetworkProxy, sdk.FeatureNetworkProxy, `network = "proxy"`},
		{p.Network.Restricted() && len(p.Network.AllowPorts) > 0, sdk.FeatureNetworkPorts, "allow_ports"},
	} {
		if n.needed && !slices.Contains(c.Enforces, n.feature) {
			return sdk.NewError(sdk.ErrSandboxUnavailable, "the %s runner cannot enforce the policy's %s", c.Backend, n.setting).
				WithFix("use a runner that can, such as bwrap, or remove the setting")
		}
	}
	return nil
}

func ruleGap(decide func(path string) sdk.Rule, r sdk.Rule, c sdk.Confinement) (sdk.Gap, error) {
	has := func(f sdk.Feature) bool { return slices.Contains(c.Enforces, f) }
	if r.Access == sdk.AccessScratch && !has(sdk.FeatureScratch) {
		return sdk.GapPrivateTmp, nil
	}
	if r.Access.Writable() {
		return "", nil
	}
	outer := decide(filepath.Dir(r.Path))
	if !outer.Access.Writable() || outer.Access == sdk.AccessScratch && has(sdk.FeatureScratch) {
		return "", nil
	}

	switch {
	case r.Exists() && has(sdk.FeatureProtect), !r.Exists() && has(sdk.FeatureProtectNames):
		return "", nil
	case r.Vital && outer.Source == sdk.SourceGrant:
		return "", sdk.NewError(sdk.ErrStateExposed,
			"the granted folder %s holds Cordon's own %s, and the %s runner cannot keep a command out of it", sdk.Visible(outer.Path), sdk.Visible(r.Path), c.Backend).
			WithFix("grant the folders in it that are needed, one by one")
	case r.Vital:
		return "", sdk.NewError(sdk.ErrStateExposed,
			"the state folder %s lies in the writable folder %s, and the %s runner cannot keep a command out of it", sdk.Visible(r.Path), sdk.Visible(outer.Path), c.Backend).
			WithFix("pick another folder with --workspace, or move the state with CORDON_STATE_DIR")
	case r.Exists() || r.Kind == sdk.KindSymlink:
		return sdk.GapProtectedPaths, nil
	case slices.Contains([]sdk.Source{sdk.SourceAgent, sdk.SourceAgentHome, sdk.SourceAgentState, sdk.SourceGit, sdk.SourceSecret}, r.Source):
		// Nearly every workspace lacks some default protected name. A gap that every call had would
		// tell the user nothing, so none is reported.
		return "", nil
	}
	return sdk.GapProtectedNames, nil
}
