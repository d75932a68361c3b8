package executor

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/cordon/cordon/sdk"
)

// maxAnswers is enough for a few workspaces in a few modes.
const maxAnswers = 8

// answers caches those answers of the sandbox plugin that it declared repeatable. The host resolves
// each call's policy afresh, so an equal policy means that nothing has changed.
type answers struct {
	mu   sync.Mutex
	kept []answer
}

// answer lacks the command at the end of its Argv. Its slices are never changed.
type answer struct {
	policy sdk.Policy
	sdk.Confinement
}

func (a *answers) confine(ctx context.Context, sandbox sdk.Sandbox, argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	if c, known := a.find(policy); known {
		c.Argv = slices.Concat(c.Argv, argv)
		return c, nil
	}
	c, err := sandbox.Confine(ctx, argv, policy)
	own := len(c.Argv) - len(argv)
	if err == nil && own > 0 && slices.Equal(c.Argv[own:], argv) && slices.Contains(c.Enforces, sdk.FeatureRepeatable) {
		kept := answer{policy, c}
		kept.Argv = c.Argv[:own:own]
		a.mu.Lock()
		defer a.mu.Unlock()
		a.kept = append(a.kept[max(0, len(a.kept)+1-maxAnswers):], kept)
	}
	return c, err
}

func (a *answers) find(policy sdk.Policy) (sdk.Confinement, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, kept := range slices.Backward(a.kept) {
		// Reflection compares every field that a policy will ever have, but is slow on thousands of rules.
		left, right := kept.policy, policy
		left.Rules, right.Rules, left.GitFolders, right.GitFolders = nil, nil, nil, nil
		if slices.Equal(kept.policy.Rules, policy.Rules) && slices.Equal(kept.policy.GitFolders, policy.GitFolders) &&
			reflect.DeepEqual(left, right) {
			return kept.Confinement, true
		}
	}
	return sdk.Confinement{}, false
}
