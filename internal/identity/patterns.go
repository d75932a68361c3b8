package identity

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon/cordon/sdk"
)

// Matcher is the one judge of what an [sdk.Pattern] matches. It compares names as their folder does.
type Matcher struct{ sdk.Pattern }

// MayName reports whether a match could have this last name. It is quick, and errs towards yes.
func (m Matcher) MayName(name string) bool {
	last := m.Glob[strings.LastIndexByte(m.Glob, '/')+1:]
	if strings.Count(last, "{") != strings.Count(last, "}") {
		// The slash was in one of several alternatives.
		return true
	}
	return globMatches(last, name) || globMatches(Fold(last), Fold(name))
}

// MayHold reports whether there could be a match in the folder at a path relative to Dir.
func (m Matcher) MayHold(rel string) bool {
	deepEnough := strings.Contains(m.Glob, "**") || strings.Count(rel, "/") < strings.Count(m.Glob, "/")
	return deepEnough && !m.excepts(rel)
}

// Is reports whether a path relative to Dir is itself a match, whatever the folders above it are.
func (m Matcher) Is(rel string, folder bool) bool {
	if folder && m.FilesOnly {
		return false
	}
	matched := globMatches(m.Glob, rel) || globMatches(Fold(m.Glob), Fold(rel)) && m.ignoresCase(rel)
	return matched && !m.excepts(rel)
}

// ignoresCase asks the nearest folder that exists, since a new folder inherits the setting from its parent.
func (m Matcher) ignoresCase(rel string) bool {
	dir := filepath.Dir(filepath.Join(m.Dir, rel))
	for !look(dir).dir && !isTop(dir) {
		dir = filepath.Dir(dir)
	}
	return IgnoresCase(dir)
}

func (m Matcher) excepts(rel string) bool {
	return slices.ContainsFunc(m.Except, func(glob string) bool { return globMatches(glob, rel) })
}

// Outermost returns the first match on the way to a canonical path, or "". With folder, the path is or is to be one.
func (m Matcher) Outermost(path string, folder bool) string {
	if path == m.Dir || !sdk.Within(path, m.Dir) {
		return ""
	}
	rel := filepath.ToSlash(strings.TrimPrefix(path[len(m.Dir):], separator))
	end := -1
	for name := range strings.SplitSeq(rel, "/") {
		end += 1 + len(name)
		isFolder := folder || end < len(rel)
		if isFolder && m.FilesOnly || !m.MayName(name) || !m.Is(rel[:end], isFolder) {
			continue
		}
		for i := range end {
			if rel[i] == '/' && m.excepts(rel[:i]) {
				return ""
			}
		}
		return path[:len(path)-len(rel)+end]
	}
	return ""
}

// Tightens reports whether the pattern allows less than access does.
func (m Matcher) Tightens(access sdk.Access) bool { return stricter(m.Access, access) }

func globMatches(glob, path string) bool { return doublestar.MatchUnvalidated(glob, path) }

// WithMatches adds a rule for each match on the way to a canonical path that has none as strict yet.
func WithMatches(policy sdk.Policy, path string, folder bool) sdk.Policy {
	for _, pattern := range policy.Patterns {
		policy = Matcher{pattern}.restrict(policy, path, folder, sdk.KindMissing)
	}
	return policy
}

func (m Matcher) restrict(policy sdk.Policy, path string, folder bool, kind sdk.Kind) sdk.Policy {
	match := m.Outermost(path, folder)
	if match == "" || !m.Tightens(policy.Decide(match).Access) {
		return policy
	}
	return merge(policy, []sdk.Rule{{Path: match, Access: m.Access, Kind: kind, Source: m.Source}})
}

// ForMove is [Rules.For] for a rename, or for an exchange of two names. Where a folder moves, it also has a rule for a match
// that would be taken away, or for a protected one that would come into being. A hidden one may arrive, since the caller could read it.
func (r *Rules) ForMove(from, to string, exchange bool) sdk.Policy {
	policy := r.withMoved(r.For(to, from), from, to)
	if exchange {
		policy = r.withMoved(policy, to, from)
	}
	return policy
}

func (r *Rules) withMoved(policy sdk.Policy, from, to string) sdk.Policy {
	if len(policy.Patterns) == 0 || !look(from).dir {
		return policy
	}
	leaving, arriving := reaching(r.For(from).Patterns, from), reaching(r.For(to).Patterns, to)
	arriving = slices.DeleteFunc(arriving, func(m Matcher) bool { return m.Access == sdk.AccessHidden })
	if len(leaving)+len(arriving) == 0 {
		return policy
	}
	known := len(policy.Rules)
	_ = filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			// A folder that cannot be listed could hold a match, so it gets a rule.
			policy = merge(policy, []sdk.Rule{{Path: filepath.Join(path, "*"), Access: sdk.AccessRead, Kind: sdk.KindFile, Source: sdk.SourceProtect}})
			return fs.SkipAll
		}
		for _, m := range leaving {
			policy = m.restrict(policy, path, entry.IsDir(), sdk.KindFile)
		}
		for _, m := range arriving {
			policy = m.restrict(policy, to+path[len(from):], entry.IsDir(), sdk.KindMissing)
		}
		if len(policy.Rules) > known {
			return fs.SkipAll
		}
		return nil
	})
	return policy
}

// HiddenMatchIn searches a canonical folder for a match that a pattern hides and no rule does. It returns the first, or "".
func HiddenMatchIn(policy sdk.Policy, dir string) (match string) {
	hiding := slices.DeleteFunc(reaching(policy.Patterns, dir), func(m Matcher) bool { return m.Access != sdk.AccessHidden })
	if len(hiding) == 0 {
		return ""
	}
	// A folder that cannot be listed here cannot be listed by the caller either.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		for _, m := range hiding {
			if at := m.Outermost(path, entry != nil && entry.IsDir()); at != "" && m.Tightens(policy.Decide(at).Access) {
				match = at
				return fs.SkipAll
			}
		}
		return nil
	})
	return match
}

// reaching returns the patterns that could match something in the folder dir.
func reaching(patterns []sdk.Pattern, dir string) (found []Matcher) {
	for _, pattern := range patterns {
		m := Matcher{pattern}
		reaches := sdk.Within(m.Dir, dir) || sdk.Within(dir, m.Dir)
		for at := dir; reaches && len(at) > len(m.Dir); at = filepath.Dir(at) {
			reaches = m.MayHold(filepath.ToSlash(strings.TrimPrefix(at[len(m.Dir):], separator)))
		}
		if reaches {
			found = append(found, m)
		}
	}
	return found
}

func stricter(a, than sdk.Access) bool {
	return slices.Index(byStrictness, a) > slices.Index(byStrictness, than)
}
