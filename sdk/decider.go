package sdk

import (
	"path/filepath"
	"strings"
)

// Decider returns a function that answers as [Policy.Decide] does, for a caller with many paths to ask about.
// The time for an answer depends on the depth of the path, and not on the number of rules.
func (p Policy) Decider() func(path string) Rule {
	// A pattern rule is indexed by the folder in which it matches.
	exact, patterns := make(map[string]*Rule, len(p.Rules)), map[string][]*Rule{}
	for i := range p.Rules {
		r := &p.Rules[i]
		if r.Kind == KindPattern {
			dir := filepath.Dir(r.Path)
			patterns[dir] = append(patterns[dir], r)
		} else if exact[r.Path] == nil {
			exact[r.Path] = r
		}
	}
	fallback := Policy{Mode: p.Mode}.Decide("")
	return func(path string) Rule {
		for at := path; at != "" && p.Mode != DangerFullAccess; at = above(at) {
			for _, r := range patterns[at] {
				if r.Covers(path) {
					return *r
				}
			}
			if r := exact[at]; r != nil {
				return *r
			}
		}
		return fallback
	}
}

// above returns the folder that holds a canonical path, or "" for the top.
func above(path string) string {
	top, i := len(filepath.VolumeName(path))+1, strings.LastIndexByte(path, filepath.Separator)
	if len(path) <= top || i < 0 {
		return ""
	}
	return path[:max(i, top)]
}
