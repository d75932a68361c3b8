package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon/cordon/host/internal/globsearch"
	"github.com/cordon/cordon/host/internal/secrets"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

const (
	// maxHiddenMatches and maxProtectedMatches bound the matches that get a rule, since each may take a mount.
	maxHiddenMatches    = 512
	maxProtectedMatches = 2048
	// maxIndexes bounds the folders whose listings are remembered.
	maxIndexes = 32
)

// IsPattern reports whether an entry of hide or protect is a pattern. An absolute one never is, whatever the home folder is called.
func IsPattern(entry string) bool { return !filepath.IsAbs(entry) && strings.ContainsAny(entry, "*?") }

// CheckPattern is [CheckPath] for an entry of hide or protect, as it is written.
func CheckPattern(entry string) error {
	if !strings.ContainsAny(entry, "*?") {
		return CheckPath(entry)
	}
	invalid := func(problem, fix string) error {
		return sdk.NewError(sdk.ErrInvalidConfig, "the pattern %q %s", entry, problem).WithFix("%s", fix)
	}
	switch {
	case filepath.IsAbs(entry) || entry[0] == '~' || slices.Contains(strings.Split(entry, "/"), ".."):
		return invalid("is a glob outside the workspace, where none can be enforced",
			`write it from the workspace, as in "**/*.pem"; elsewhere, name each path or the folder that holds them`)
	case entry[0] == '!':
		return invalid("starts with !, but negation is not supported", "name the exception in readable or writable")
	case !doublestar.ValidatePattern(entry):
		return invalid("is malformed", `close each [ and {, or put a backslash before it, as in "\\["`)
	}
	return CheckPath(strings.NewReplacer("*", "x", "?", "x").Replace(entry))
}

// patterns returns those of the deployment that bear on the call, each from the real folder that its fixed names lead to.
func (s *survey) patterns() (patterns []sdk.Pattern) {
	add := func(entries []string, access sdk.Access, source sdk.Source) {
		for _, entry := range entries {
			if !IsPattern(entry) {
				continue
			}
			// A folder's rule covers all that is in it.
			base, glob := doublestar.SplitPattern(strings.TrimSuffix(path.Clean(entry), "/**"))
			dir := s.trace(from(s.call.Root, base))
			s.pin(dir, access, source, rankProtect)
			pattern := sdk.Pattern{Dir: dir.path, Glob: glob, Access: access, Source: source}
			if !slices.Contains(strings.Split(entry, "/"), ".git") {
				// Otherwise "**/*.lock" would stop git.
				pattern.Except = []string{"**/.git"}
			}
			patterns = append(patterns, pattern)
		}
	}
	add(s.cfg.Hide, sdk.AccessHidden, sdk.SourceHide)
	if s.cfg.HideSecrets {
		patterns = slices.Concat(patterns, s.keyPatterns, []sdk.Pattern{secrets.DotEnvPattern(s.call.Root)})
	}
	if s.writes() {
		add(s.cfg.Protect, sdk.AccessRead, sdk.SourceProtect)
	}
	return patterns
}

// matching is a call's patterns, and what they were found to match.
type matching struct {
	patterns []sdk.Pattern
	// found are all the matches on the disk. weighed are those that the rules decide, whether or not they exist.
	found, weighed []globsearch.Match
	gaps           []sdk.Gap
	// plainSettings are from [survey.plainSettings].
	plainSettings []secrets.Store
}

// restrictMatches claims what the patterns match. It runs once all other sources but the grants have made their claims.
func (s *survey) restrictMatches() matching {
	m := matching{patterns: s.patterns(), plainSettings: s.plainSettings()}
	if len(m.patterns) == 0 {
		return m
	}
	// A path that has a rule or a grant must be weighed against the patterns, even if it does not exist.
	for i, pattern := range m.patterns {
		weigh := func(path string, folder bool) {
			if match := (identity.Matcher{Pattern: pattern}).Outermost(path, folder); match != "" {
				m.weighed = append(m.weighed, globsearch.Match{Path: match, Pattern: i})
			}
		}
		for _, c := range s.claims {
			if c.Kind != sdk.KindPattern {
				weigh(c.Path, c.Kind == sdk.KindDir)
			}
		}
		for _, g := range s.call.Grants {
			weigh(g.Path(), g.Folder)
		}
		if pattern.Access == sdk.AccessRead {
			// No mount can keep a command from making a new match.
			m.gaps = append(m.gaps, sdk.GapProtectedNames)
		}
	}

	result := s.indexes.search(m.patterns)
	m.found = result.Matches
	left := map[sdk.Access]int{sdk.AccessHidden: maxHiddenMatches, sdk.AccessRead: maxProtectedMatches}
	for _, match := range result.Matches {
		access := m.patterns[match.Pattern].Access
		if left[access]--; left[access] >= 0 {
			m.weighed = append(m.weighed, match)
		} else if left[access] == -1 {
			m.gaps = append(m.gaps, gapOf(access))
			s.note("the patterns match too many paths to give each a mount, so only the witness guards the matches from %s on; name their folders instead", match.Path)
		}
	}
	for _, match := range m.weighed {
		s.restrictMatch(match.Path, m.patterns[match.Pattern])
	}
	for _, barred := range result.Barred {
		// The folder is closed whole, because a command could restore its permissions, as in [survey.pin].
		pattern := m.patterns[barred.Pattern]
		s.pin(route{barred: barred.Path}, pattern.Access, pattern.Source, rankOf(pattern.Access))
	}
	if result.Cut {
		for _, pattern := range m.patterns {
			m.gaps = append(m.gaps, gapOf(pattern.Access))
		}
		s.note("%s has over "+strconv.Itoa(globsearch.MaxFolders)+" folders, or one that cannot be read, so only the witness guards "+
			"what the patterns match in some of them; use a smaller workspace", s.call.Root)
	}
	return m
}

func gapOf(access sdk.Access) sdk.Gap {
	if access == sdk.AccessHidden {
		return sdk.GapHiddenPaths
	}
	return sdk.GapProtectedPaths
}

func rankOf(access sdk.Access) rank {
	if access == sdk.AccessHidden {
		return rankHide
	}
	return rankProtect
}

func (s *survey) restrictMatch(path string, pattern sdk.Pattern) {
	// A repository can hold a link to anywhere.
	r := s.trace(path)
	if fits := !pattern.FilesOnly || r.kind != sdk.KindDir; fits && !sdk.Within(s.call.Root, r.path) && !isKernelFile(r.path) {
		s.restrictUnlessNamed(path, pattern.Access, pattern.Source)
	}
}

// restrictUnlessNamed is for a rule that does not spell its path out, and so yields to an entry that does.
func (s *survey) restrictUnlessNamed(path string, access sdk.Access, source sdk.Source) {
	switch target := s.trace(path).path; {
	case slices.Contains(s.named, target):
	case slices.Contains(s.readable, target):
		s.restrict(path, sdk.AccessRead, sdk.SourceReadable, rankProtect)
	default:
		s.restrict(path, access, source, rankOf(access))
	}
}

// withExceptions returns the patterns, with an exception for each match to which the rules now give more access.
func (s *survey) withExceptions(m matching, rules sdk.Policy) []sdk.Pattern {
	if len(m.weighed) == 0 {
		return m.patterns
	}
	patterns, decide := slices.Clone(m.patterns), rules.Decider()
	for _, match := range m.weighed {
		p := &patterns[match.Pattern]
		if !(identity.Matcher{Pattern: *p}).Tightens(decide(s.trace(match.Path).path).Access) {
			continue
		}
		rel, _ := filepath.Rel(p.Dir, match.Path)
		if glob := literalGlob(filepath.ToSlash(rel)); !slices.Contains(p.Except, glob) {
			p.Except = append(slices.Clip(p.Except), glob)
		}
	}
	return patterns
}

// literalGlob returns a glob that matches only path.
func literalGlob(path string) string {
	var glob strings.Builder
	for _, c := range []byte(path) {
		if strings.IndexByte(`\*?[]{}`, c) >= 0 {
			glob.WriteByte('\\')
		}
		glob.WriteByte(c)
	}
	return glob.String()
}

// Appeared returns the matches of a call's patterns that have come to exist since it was resolved, and so have no rule.
func (r *Resolver) Appeared(call Resolved) (paths []string) {
	m := call.matching
	if len(m.patterns) == 0 {
		return nil
	}
	known := map[globsearch.Match]bool{}
	for _, match := range slices.Concat(m.found, m.weighed) {
		known[match] = true
	}
	for _, match := range r.indexes.search(m.patterns).Matches {
		if !known[match] && (identity.Matcher{Pattern: m.patterns[match.Pattern]}).Tightens(call.Policy.Decide(match.Path).Access) {
			paths = append(paths, match.Path)
		}
	}
	return slices.Compact(paths)
}

// indexes keeps one [globsearch.Index] for the patterns that start from each folder.
type indexes struct {
	mu    sync.Mutex
	byKey map[string]*globsearch.Index
}

// search numbers the patterns of its result as they are given.
func (x *indexes) search(patterns []sdk.Pattern) (all globsearch.Result) {
	for first, lead := range patterns {
		if slices.ContainsFunc(patterns[:first], func(p sdk.Pattern) bool { return p.Dir == lead.Dir }) {
			continue
		}
		var group []sdk.Pattern
		var numbers []int
		for i, p := range patterns {
			if p.Dir == lead.Dir {
				group, numbers = append(group, p), append(numbers, i)
			}
		}
		result := x.indexOf(group).Search()
		for _, m := range result.Matches {
			all.Matches = append(all.Matches, globsearch.Match{Path: m.Path, Pattern: numbers[m.Pattern]})
		}
		for _, m := range result.Barred {
			all.Barred = append(all.Barred, globsearch.Match{Path: m.Path, Pattern: numbers[m.Pattern]})
		}
		all.Cut = all.Cut || result.Cut
	}
	return all
}

func (x *indexes) indexOf(group []sdk.Pattern) *globsearch.Index {
	key := group[0].Dir
	for _, p := range group {
		key += "\x00" + string(p.Source) + "\x00" + p.Glob + "\x00" + strings.Join(p.Except, "\x00")
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byKey[key] == nil {
		if x.byKey == nil || len(x.byKey) == maxIndexes {
			x.byKey = map[string]*globsearch.Index{}
		}
		x.byKey[key] = globsearch.New(group)
	}
	return x.byKey[key]
}
