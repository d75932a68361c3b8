package audit

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/lookout"
	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

// ruleWatch remembers what was at each path that a policy protects or hides.
//
// A mount covers a file and not its name. When a program outside replaces the file, as
// git does with its config, the kernel drops the mount and only the witness is left.
type ruleWatch struct {
	// was is zero for a name that was missing.
	was      map[string]filestat.ID
	patterns []sdk.Rule
	policy   sdk.Policy
	// lookout, while it is quiet, shows that nothing has changed. Calls with the same policy share it,
	// and share the map.
	lookout *lookout.Lookout
	// looks counts the workspace's calls that had to look at every path, because there was no lookout.
	looks int
}

func (w *Workspace) watchRules(p sdk.Policy) ruleWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	repeated := sameRules(p, w.rules.policy)
	if repeated && w.rules.lookout.Quiet() {
		return w.rules
	}
	w.rules.lookout.Close()
	w.rules = ruleWatch{was: map[string]filestat.ID{}, policy: p, looks: w.rules.looks + 1}
	if repeated && lookout.Pays(len(p.Rules), w.rules.looks) {
		w.rules.lookout = lookout.New()
	}
	w.rules.begin()
	return w.rules
}

func (w *ruleWatch) begin() {
	decide := w.policy.Decider()
	for _, r := range w.policy.Rules {
		switch {
		case r.Access.Writable(), r.Source == sdk.SourceSocket:
		case r.Access != sdk.AccessHidden && decide(filepath.Dir(r.Path)).Access != sdk.AccessWrite:
		case r.Kind == sdk.KindPattern:
			w.patterns = append(w.patterns, r)
			w.lookout.Contents(filepath.Dir(r.Path))
			// A pattern match may have appeared since the policy was made, and the lookout would report
			// no event for it.
			if len(w.matches(r)) > 0 {
				w.lookout.Close()
			}
		case r.Kind == sdk.KindMissing:
			// Cordon makes its own folders when it first needs them.
			if r.Source != sdk.SourceState {
				w.was[r.Path] = filestat.ID{}
				if w.lookout.Name(r.Path); w.lookout != nil && filestat.Identify(r.Path) != (filestat.ID{}) {
					w.lookout.Close()
				}
			}
		default:
			w.lookout.Name(r.Path)
			w.was[r.Path] = filestat.Identify(r.Path)
		}
	}
}

// matches returns the paths that a pattern governs. A folder that is missing holds none, and the next call protects one that cannot be listed.
func (w *ruleWatch) matches(pattern sdk.Rule) (paths []string) {
	dir := filepath.Dir(pattern.Path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); pattern.Covers(path) && w.policy.Decide(path) == pattern {
			paths = append(paths, path)
		}
	}
	return paths
}

// isGitsDoing reports whether a path changed in the way that Cordon changes it on git's behalf. Such a path
// had no mount for a time, like any missing protected name, but the survey has checked what is there now.
func (w *ruleWatch) isGitsDoing(path string, was, now filestat.ID) bool {
	file := gitcheck.Find(w.policy, path)
	if now == (filestat.ID{}) {
		return file.Removable
	}
	text, err := regular.Read(path, gitcheck.MaxSize)
	fresh := was == filestat.ID{} && file.Role == gitcheck.Config
	return (fresh || file.Removable) && err == nil && file.Check("", string(text)) == nil
}

// check reports each change once.
func (w *ruleWatch) check() (findings []Finding) {
	if w.lookout.Quiet() {
		return nil
	}
	w.was = maps.Clone(w.was)
	for _, pattern := range w.patterns {
		for _, path := range w.matches(pattern) {
			if _, known := w.was[path]; !known {
				w.was[path] = filestat.ID{}
			}
		}
	}
	for path, was := range w.was {
		now := filestat.Identify(path)
		switch {
		case now == was, w.isGitsDoing(path, was, now):
		case was == filestat.ID{}:
			findings = append(findings, Finding{Kind: Appeared, Path: path})
		default:
			findings = append(findings, Finding{Kind: Replaced, Path: path})
		}
		w.was[path] = now
	}
	slices.SortFunc(findings, func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
	return findings
}
