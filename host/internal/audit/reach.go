package audit

import (
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/sdk"
)

// reach is where the calls since a baseline could write.
type reach struct {
	policies []sdk.Policy
	// named are the canonical entries of policy.writable.
	named []string
	// exposed says that protected files count too.
	exposed bool
	// restored holds what a person's undo may have brought back, as in [baseline.placed].
	restored map[string]bool
}

// add reports whether the policy was new.
func (r *reach) add(p sdk.Policy, named []string) bool {
	was := *r
	r.named = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.named, named))))
	if !slices.ContainsFunc(r.policies, func(known sdk.Policy) bool { return sameRules(known, p) }) {
		r.policies = append(r.policies, p)
	}
	return len(r.named) > len(was.named) || len(r.policies) > len(was.policies)
}

func sameRules(a, b sdk.Policy) bool { return slices.Equal(a.Rules, b.Rules) }

// samePolicies reports whether two reaches come from the same policies.
func (r reach) samePolicies(other reach) bool {
	return slices.Equal(r.named, other.named) && slices.EqualFunc(r.policies, other.policies, sameRules)
}

// grant returns the outermost writable folder above a canonical path, protection aside, or "".
func (r reach) grant(path string) string {
	for _, p := range r.policies {
		for _, rule := range p.Rules {
			if rule.Access.Writable() && rule.Kind == sdk.KindDir && sdk.Within(path, rule.Path) {
				return rule.Path
			}
		}
	}
	return ""
}

// covers reports whether a command could have written what is at a canonical path. A protected name that was
// missing, or that a command may have had removed, counts as writable, since only the witness guarded it.
func (r reach) covers(path string) bool {
	return slices.ContainsFunc(r.policies, func(p sdk.Policy) bool {
		rule := p.Decide(path)
		if rule.Access.Writable() {
			return true
		}
		if rule.Source == sdk.SourceGit && r.exposed {
			return r.grant(path) != ""
		}
		if rule.Source == sdk.SourceGit && gitcheck.MayRemove(p, path) {
			return true
		}
		return (rule.Kind == sdk.KindMissing || rule.Kind == sdk.KindPattern) && p.Decide(filepath.Dir(rule.Path)).Access.Writable()
	})
}

// lifted reports whether policy.writable names this very file or hooks folder, which lifts its protection.
func (r reach) lifted(path string) bool { return slices.Contains(r.named, path) }

// roots returns the folders that were made writable by name.
func (r reach) roots() (dirs []string) {
	for _, p := range r.policies {
		for _, rule := range p.Rules {
			byName := rule.Source == sdk.SourceWritable || rule.Source == sdk.SourceWorkspace || rule.Source == sdk.SourceGrant
			if byName && rule.Access == sdk.AccessWrite && rule.Kind == sdk.KindDir {
				dirs = append(dirs, rule.Path)
			}
		}
	}
	return dirs
}
