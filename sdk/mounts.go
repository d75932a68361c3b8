package sdk

import (
	"path/filepath"
	"slices"
	"strings"
)

// Mounts returns the policy as steps for a runner that builds its view from mounts. Start from a
// read-only root, and mount each path over itself with the rule's access, in order.
//
// It leaves out rules that change nothing and paths that cannot be mounted on. It adds a writable step for
// every folder between a writable root and a protected path. That makes each such folder a mount point, which
// cannot be renamed. Otherwise a command could get around the protection by renaming a parent.
func (p Policy) Mounts() []Rule {
	rules := slices.DeleteFunc(slices.Clone(p.Rules), func(r Rule) bool { return !r.Exists() })
	slices.SortFunc(rules, byPath)

	mounted := map[string]Rule{}
	for _, r := range rules {
		outer := enclosing(mounted, r.Path)
		if r.Access == outer.Access {
			continue
		}
		mounted[r.Path] = r
		if outer.Access != AccessWrite {
			continue
		}
		for dir := filepath.Dir(r.Path); dir != outer.Path; dir = filepath.Dir(dir) {
			mounted[dir] = Rule{Path: dir, Access: AccessWrite, Kind: KindDir, Source: outer.Source}
		}
	}

	steps := make([]Rule, 0, len(mounted))
	for _, r := range mounted {
		steps = append(steps, r)
	}
	slices.SortFunc(steps, byPath)
	return steps
}

func byPath(a, b Rule) int { return strings.Compare(a.Path, b.Path) }

// enclosing returns the nearest mount at or above path.
func enclosing(mounted map[string]Rule, path string) Rule {
	for {
		if r, ok := mounted[path]; ok {
			return r
		}
		parent := filepath.Dir(path)
		if parent == path {
			return Rule{Path: path, Access: AccessRead}
		}
		path = parent
	}
}
