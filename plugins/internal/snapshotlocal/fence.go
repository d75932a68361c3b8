//go:build linux || darwin

package snapshotlocal

import (
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// fence says what an undo's policy lets it write. Its paths are relative to the root.
type fence struct {
	root   string
	policy sdk.Policy
	rules  *identity.Rules
	store  *objects.Store
}

func newFence(root string, policy sdk.Policy, store *objects.Store) fence {
	return fence{root, policy, identity.Bind(policy), store}
}

// allows reports whether the name may be made, replaced or removed. A link at the name is never followed.
func (f fence) allows(path string) bool {
	if f.policy.Mode == sdk.DangerFullAccess {
		return true
	}
	path = filepath.Join(f.root, path)
	return f.rules.For(path).Decide(path).Access == sdk.AccessWrite
}

// allowsAll is allows, for everything below the name too: a link or a rename there would aim a protected path elsewhere.
func (f fence) allowsAll(path string) bool {
	if f.policy.Mode == sdk.DangerFullAccess {
		return true
	}
	full := filepath.Join(f.root, path)
	return f.allows(path) && !slices.ContainsFunc(f.rules.For(full).Rules, func(r sdk.Rule) bool {
		return r.Access != sdk.AccessWrite && sdk.Within(r.Path, full)
	})
}

// allowsMove is allowsAll for both ends of a rename. It also looks for the patterns' matches, since not each has a rule.
func (f fence) allowsMove(from, to string) bool {
	if f.policy.Mode == sdk.DangerFullAccess {
		return true
	}
	source, target := filepath.Join(f.root, from), filepath.Join(f.root, to)
	return f.allowsAll(from) && f.allowsAll(to) && !slices.ContainsFunc(f.rules.ForMove(source, target, false).Rules, func(r sdk.Rule) bool {
		return r.Access != sdk.AccessWrite && (sdk.Within(r.Path, source) || sdk.Within(r.Path, target))
	})
}

// allowsConfig reports whether path is a repository's protected config, and the change one that git itself may make.
func (f fence) allowsConfig(path string, now, want entry) bool {
	full := filepath.Join(f.root, path)
	file := gitcheck.Find(f.rules.For(full), full)
	if file.Role != gitcheck.Config || !sameAccess(now, want) || now.linked {
		return false
	}
	var texts [2]string
	for i, e := range [...]entry{now, want} {
		if e.kind != regular || e.gap != copied || e.size > gitcheck.MaxSize {
			return false
		}
		data, err := f.store.Get(e.hash)
		if err != nil {
			return false
		}
		texts[i] = string(data)
	}
	return file.Check(texts[0], texts[1]) == nil
}
