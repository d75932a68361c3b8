package identity

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

const separator = string(filepath.Separator)

// spellings indexes the names in the rules that restrict, so that a path which
// spells none of them in another way is passed at little cost.
type spellings struct {
	// names maps a folded name to the ways in which the rules spell it.
	names map[string][]string
	// patterns are folded.
	patterns []string
	// ignoresCase is [IgnoresCase]. It is asked each time, since a command can change the answer for an empty folder.
	ignoresCase func(dir string) bool
	// plainDir is the last folder in whose path no name resembled one in a rule. Calls come in runs on one folder.
	plainDir *string
}

func indexSpellings(rules []sdk.Rule) spellings {
	s := spellings{names: make(map[string][]string, len(rules)), ignoresCase: IgnoresCase, plainDir: new(string)}
	// Most rules are in the folder of the one before, whose names have been seen.
	seen := ""
	for _, rule := range rules {
		if rule.Access.Writable() {
			continue
		}
		for name := range strings.SplitSeq(strings.TrimPrefix(rule.Path, seen), separator) {
			if folded := Fold(name); !slices.Contains(s.names[folded], name) {
				s.names[folded] = append(s.names[folded], name)
			}
		}
		seen, _ = filepath.Split(rule.Path)
		if rule.Kind != sdk.KindPattern {
			continue
		}
		if pattern := Fold(filepath.Base(rule.Path)); !slices.Contains(s.patterns, pattern) {
			s.patterns = append(s.patterns, pattern)
		}
	}
	return s
}

// resembles reports whether some name in path could be another spelling of one in a rule.
func (s spellings) resembles(path string) bool {
	dir, name := filepath.Split(path)
	if dir != *s.plainDir && s.anyResembles(dir) {
		return true
	}
	*s.plainDir = dir
	return s.anyResembles(name)
}

func (s spellings) anyResembles(path string) bool {
	for name := range strings.SplitSeq(path, separator) {
		folded := Fold(name)
		if slices.ContainsFunc(s.names[folded], func(spelled string) bool { return spelled != name }) ||
			slices.ContainsFunc(s.patterns, func(pattern string) bool { return matches(pattern, folded) }) {
			return true
		}
	}
	return false
}

// respell adds to policy the rules that restrict, spelled as path spells them. It never copies
// a grant, because [Fold] joins some names that a given file system keeps apart.
func (s spellings) respell(policy sdk.Policy, path string) sdk.Policy {
	if !s.resembles(path) {
		return policy
	}
	asked := map[string]bool{}
	ignoresCase := func(dir string) bool {
		if _, ok := asked[dir]; !ok {
			asked[dir] = s.ignoresCase(dir)
		}
		return asked[dir]
	}
	names := strings.Split(path, separator)
	var copies []sdk.Rule
	for _, rule := range policy.Rules {
		if rule.Access.Writable() {
			continue
		}
		spelled := spellLike(rule, names, ignoresCase)
		// A rule for an exact name beats a pattern.
		excepted := spelled.Kind != rule.Kind &&
			slices.ContainsFunc(policy.Rules, func(r sdk.Rule) bool { return r.Path == spelled.Path })
		if spelled != rule && !excepted {
			copies = append(copies, spelled)
		}
	}
	return merge(policy, copies)
}

// spellLike gives a rule's path the spelling of names, as far as the two lead the same way.
// A pattern that the name in its place matches becomes a rule for that name.
func spellLike(rule sdk.Rule, names []string, ignoresCase func(dir string) bool) sdk.Rule {
	own := strings.Split(rule.Path, separator)
	for i := range min(len(own), len(names)) {
		if own[i] == names[i] {
			continue
		}
		isPattern := rule.Kind == sdk.KindPattern && i == len(own)-1
		theirs, ours := Fold(names[i]), Fold(own[i])
		alike := theirs == ours || isPattern && matches(ours, theirs)
		if !alike || !ignoresCase(filepath.Clean(strings.Join(names[:i], separator)+separator)) {
			break
		}
		own[i] = names[i]
		if isPattern {
			rule.Kind = sdk.KindMissing
		}
	}
	rule.Path = strings.Join(own, separator)
	return rule
}

// Matches reports whether an entry of dir matches a [filepath.Match] pattern, as that folder compares names.
func Matches(dir, pattern, name string) bool {
	return matches(pattern, name) || matches(Fold(pattern), Fold(name)) && IgnoresCase(dir)
}

func matches(pattern, name string) bool {
	matched, _ := filepath.Match(pattern, name)
	return matched
}
