package hostfs

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// caseBlind says that the usual file system here takes .GIT for .git.
const caseBlind = runtime.GOOS == "darwin"

// fence is a policy's verdict on canonical paths.
type fence struct {
	policy sdk.Policy
	// folded is the policy in lower case, where names may match without case. It only ever narrows.
	folded *sdk.Policy
}

func newFence(policy sdk.Policy, fold bool) fence {
	f := fence{policy: policy}
	if fold {
		policy.Rules = slices.Clone(policy.Rules)
		for i := range policy.Rules {
			policy.Rules[i].Path = strings.ToLower(policy.Rules[i].Path)
		}
		f.folded = &policy
	}
	return f
}

func (f fence) decide(path string) sdk.Rule {
	rule := f.policy.Decide(path)
	if f.folded == nil || rule.Access == sdk.AccessHidden {
		return rule
	}
	if other := f.folded.Decide(strings.ToLower(path)); other.Access != sdk.AccessWrite {
		return other
	}
	return rule
}

func (f fence) hides(path string) bool { return f.decide(path).Access == sdk.AccessHidden }

// check refuses op on path unless the policy allows it.
func (f fence) check(op sdk.Op, path string) error {
	rule := f.decide(path)
	if rule.Access == sdk.AccessWrite || (op == sdk.OpRead && rule.Access != sdk.AccessHidden) {
		return nil
	}
	return &sdk.Error{
		Code:    sdk.ErrFSSandboxDenied,
		Message: fmt.Sprintf("the sandbox denied %s %s under %s mode: %s", op, sdk.Visible(path), f.policy.Mode, f.reason(rule)),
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
