package hostfs

import (
	"fmt"

	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

// fence checks canonical paths against one call's policy.
type fence struct {
	policy sdk.Policy
	rules  *identity.Rules
}

func newFence(policy sdk.Policy) fence { return fence{policy, identity.Bind(policy)} }

func (f fence) hides(path string) bool { return f.rules.Decide(path).Access == sdk.AccessHidden }

// check refuses op on path unless the policy allows it.
func (f fence) check(op sdk.Op, path string) error {
	rule := f.rules.Decide(path)
	if rule.Access == sdk.AccessWrite || (op == sdk.OpRead && rule.Access != sdk.AccessHidden) {
		return nil
	}
	return &sdk.Error{
		Code:    sdk.ErrFSSandboxDenied,
		Message: fmt.Sprintf("the sandbox denied %s %s under %s mode: %s", op, sdk.Visible(path), f.policy.BaseMode(), f.reason(rule)),
		Denial:  &sdk.Denial{Op: op, Path: path},
	}
}

func (f fence) reason(rule sdk.Rule) string {
	switch {
	case rule.Access == sdk.AccessHidden:
		return "the policy hides it"
	case rule.Access == sdk.AccessScratch:
		return "each command has a private temp folder, and the file tools have none; use the workspace"
	case f.policy.Mode == sdk.ReadOnly:
		return "nothing is writable"
	case rule.Source == sdk.SourceDefault:
		return "it is outside the writable folders"
	}
	return fmt.Sprintf("it is protected (%s)", rule.Source)
}
