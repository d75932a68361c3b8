// Package identity applies a policy's rules to files, whatever names they are reached by.
//
// A rule is written for one path. The same file has another name once it or a folder above it is
// renamed, under a second mount, as a hard link, and in a folder that ignores case. [Rules.For] copies
// the rules to the name that is asked about, so that [sdk.Policy.Decide], which only compares text, is
// right about it. The witness, the fs plugin and `cordon explain` all ask it.
package identity

import (
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/sdk"
)

// maxFolders bounds the memory of a command that visits folders without end.
const maxFolders = 1 << 12

// fileID tells one file from all others. Its zero value is a path that could not be looked at.
type fileID struct {
	device, inode uint64
	// born tells a file from an earlier one with the same inode. It is zero where the file system keeps no such time.
	born int64
}

// status is what one look at a path shows.
type status struct {
	id    fileID
	mount uint64
	dir   bool
	links uint64
}

// origin is the path at which the policy knows a file.
type origin struct {
	path  string
	mount uint64
}

// folder is the policy for the names in a folder, which holds while its path leads to id.
type folder struct {
	id     fileID
	policy sdk.Policy
}

// Rules is a policy, tied to the files that its paths named when [Bind] was called.
// It is not safe for concurrent use.
type Rules struct {
	policy    sdk.Policy
	origins   map[fileID][]origin
	folders   map[string]folder
	spellings spellings
	// patterns are the last names of the rules that have one, as they are written.
	patterns []string
}

// Bind notes which file each rule names, and which folders lie above each one that restricts.
func Bind(policy sdk.Policy) *Rules {
	r := &Rules{
		policy: policy, origins: map[fileID][]origin{}, folders: map[string]folder{},
		spellings: indexSpellings(policy.Rules),
	}
	seen := map[string]bool{}
	note := func(path string) {
		if seen[path] {
			return
		}
		seen[path] = true
		if st := look(path); st.id.inode != 0 {
			r.origins[st.id] = append(r.origins[st.id], origin{path, st.mount})
		}
	}
	for _, pattern := range policy.Patterns {
		note(pattern.Dir)
	}
	for _, rule := range policy.Rules {
		if rule.Exists() {
			note(rule.Path)
		}
		if rule.Kind == sdk.KindPattern {
			r.patterns = append(r.patterns, filepath.Base(rule.Path))
		}
		// A command may move away a folder that holds only missing protected names. The moved folder is
		// then an ordinary one.
		if !rule.Access.Writable() && (rule.Exists() || rule.Kind == sdk.KindSymlink) {
			for dir := filepath.Dir(rule.Path); !isTop(dir); dir = filepath.Dir(dir) {
				note(dir)
			}
		}
	}
	return r
}

func isTop(path string) bool { return filepath.Dir(path) == path }

// Decide returns the rule that governs the file at a canonical path.
func (r *Rules) Decide(path string) sdk.Rule { return r.For(path).Decide(path) }

// For returns the policy with its rules copied to the names that canonical paths use.
// It is right about those paths and the folders above them. An empty path is skipped.
func (r *Rules) For(paths ...string) sdk.Policy {
	policy, first := r.policy, true
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		st := look(path)
		own := WithMatches(r.spellings.respell(r.follow(r.in(filepath.Dir(path)), path, st), path), path, st.dir)
		if first {
			policy, first = own, false
		} else if !slices.Equal(policy.Rules, own.Rules) {
			policy = merge(policy, own.Rules)
		}
	}
	return policy
}

// Mentions reports whether a name, in any spelling, is part of the path of a rule that restricts, or matches the pattern of one.
func (r *Rules) Mentions(name string) bool {
	folded := Fold(name)
	return r.spellings.names[folded] != nil ||
		slices.ContainsFunc(r.policy.Patterns, func(p sdk.Pattern) bool { return Matcher{p}.MayName(name) }) ||
		slices.ContainsFunc(r.spellings.patterns, func(pattern string) bool { return matches(pattern, folded) }) ||
		slices.ContainsFunc(r.patterns, func(pattern string) bool {
			// As in [sdk.Rule.Covers], a malformed pattern covers everything.
			matched, err := filepath.Match(pattern, name)
			return matched || err != nil
		})
}

// Knows reports whether the file at a path is, under any name, one that a rule names or a folder above one that restricts.
func (r *Rules) Knows(path string) bool { return r.origins[look(path).id] != nil }

// ForEntry is [Rules.For] without the look at the file itself, for a call that only makes or removes the name.
// With folder, it makes a folder.
func (r *Rules) ForEntry(path string, folder bool) sdk.Policy {
	if !filepath.IsAbs(path) {
		return r.policy
	}
	return WithMatches(r.spellings.respell(r.in(filepath.Dir(path)), path), path, folder)
}

// in returns the policy for the names in dir. For a folder that it has met before, that takes one look.
func (r *Rules) in(dir string) sdk.Policy {
	if isTop(dir) {
		return r.policy
	}
	st := look(dir)
	if known, ok := r.folders[dir]; ok && known.id == st.id {
		return known.policy
	}
	policy := r.follow(r.in(filepath.Dir(dir)), dir, st)
	if len(r.folders) >= maxFolders {
		clear(r.folders)
	}
	if st.id.inode != 0 {
		r.folders[dir] = folder{st.id, policy}
	}
	return policy
}

// follow adds to policy the rules that the file at path has under its other names.
func (r *Rules) follow(policy sdk.Policy, path string, st status) sdk.Policy {
	for _, from := range r.origins[st.id] {
		// If a folder is mounted a second time inside itself, the rules of the inner mount are not copied to the outer.
		if sdk.Within(from.path, path) {
			continue
		}
		// Without a time of birth, a new file could have the inode of one that was removed.
		if !st.dir && st.id.born == 0 && look(from.path).id != st.id {
			continue
		}
		// A grant follows a rename or another spelling, but opens no second mount and no hard link.
		granted := st.mount == from.mount && (st.dir || st.links == 1)
		var copies []sdk.Rule
		for _, rule := range r.policy.Rules {
			if sdk.Within(rule.Path, from.path) && (granted || !rule.Access.Writable()) {
				rule.Path = path + rule.Path[len(from.path):]
				copies = append(copies, rule)
			}
		}
		policy = merge(policy, copies)
		for _, pattern := range r.policy.Patterns {
			if sdk.Within(pattern.Dir, from.path) {
				pattern.Dir = path + pattern.Dir[len(from.path):]
				policy.Patterns = append(slices.Clip(policy.Patterns), pattern)
			}
		}
	}
	return policy
}

// byStrictness lists the kinds of access, the widest first.
var byStrictness = []sdk.Access{sdk.AccessWrite, sdk.AccessScratch, sdk.AccessRead, sdk.AccessHidden}

// merge returns policy with more rules. Of two for one path, the stricter stays.
func merge(policy sdk.Policy, more []sdk.Rule) sdk.Policy {
	if len(more) == 0 {
		return policy
	}
	rules := slices.Clone(policy.Rules)
	for _, rule := range more {
		switch i := slices.IndexFunc(rules, func(r sdk.Rule) bool { return r.Path == rule.Path }); {
		case i < 0:
			rules = append(rules, rule)
		case stricter(rule.Access, rules[i].Access):
			rules[i] = rule
		}
	}
	policy.Rules = rules
	return policy
}
