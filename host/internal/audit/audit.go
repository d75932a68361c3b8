// Package audit checks a workspace after confined calls, for what a rule on a path cannot prevent. For
// example, no rule can protect the hooks of a repository that the call itself creates.
//
// It notes what git would run in the workspace before a call, and afterwards disarms whatever is new
// and could have been written by a command. It also notices a protected name that appeared, and a
// protected file that was replaced and so lost its mount.
//
// Calls that overlap share one baseline, and hosts share their baselines with each other. While any
// call is running, the audit cannot tell the user's changes from a command's, and treats every change
// as the command's. It deletes nothing.
package audit

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cordon/cordon/sdk"
)

// Kind says what was found.
type Kind string

// The kinds of finding.
const (
	// Disarmed is something that git would have run, and now will not.
	Disarmed Kind = "disarmed"
	// Unchecked is something that could not be read, or not be disarmed.
	Unchecked Kind = "unchecked"
	// Appeared is a protected or hidden name that came to exist during the call.
	Appeared Kind = "appeared"
	// Replaced is a protected or hidden path that was replaced or removed during the call.
	Replaced Kind = "replaced"
	// Exposed is a file of settings that gained a secret during the call, which could read it.
	Exposed Kind = "exposed"
)

// Finding is one thing that a call's result must mention.
type Finding struct {
	Kind Kind
	Path string
	// Detail is what was disarmed, or why it could not be checked.
	Detail string
	// Copy is where the file was kept as the command left it.
	Copy string
}

// Gap is the part of the policy that did not hold throughout the call.
func (f Finding) Gap() sdk.Gap {
	switch f.Kind {
	case Appeared:
		return sdk.GapProtectedNames
	case Replaced:
		return sdk.GapProtectedPaths
	case Exposed:
		return sdk.GapHiddenPaths
	}
	return sdk.GapRepositories
}

// Workspace audits the calls that write to one root. It is safe for concurrent use.
type Workspace struct {
	root    string
	getenv  func(string) string
	journal journal
	owned   owned

	mu      sync.Mutex
	tree    *tree
	indexes indexCache
	// settled is the last survey, if it found nothing amiss. It is reused for as long as the disk is unchanged.
	settled *survey
	surveys int
	// rules is how the last call began to watch its policy.
	rules ruleWatch
	// The rest is set while there are watches.
	watches  []*Watch
	baseline *baseline
	reach    reach
}

// NewWorkspace returns the auditor of a canonical root. getenv is the user's environment. It touches no file.
func NewWorkspace(root, stateDir string, getenv func(string) string) *Workspace {
	return &Workspace{
		root: root, getenv: getenv, journal: newJournal(stateDir, root), owned: newOwned(stateDir, root),
		tree: &tree{root: root}, indexes: indexCache{},
	}
}

// Close releases the caches and watches that make the next audit quick. No [Watch] may be open.
func (w *Workspace) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tree.close()
	w.unsettle()
	w.rules.lookout.Close()
}

// Watch is the audit of one call.
type Watch struct {
	workspace *Workspace
	rules     ruleWatch
	// findings are those not yet handed out, and ended says that there can be no more. The workspace's lock guards both.
	findings []Finding
	ended    bool
	// surveys is the workspace's count when the call began.
	surveys int
	// restored is set by [Watch.Restored].
	restored map[string]bool
}

// Begin starts the audit of a call that is about to run under a confining policy.
// named are the canonical entries of policy.writable.
func (w *Workspace) Begin(policy sdk.Policy, named []string) *Watch {
	watch := &Watch{workspace: w}
	if policy.Mode == sdk.WorkspaceWrite {
		w.join(watch, policy, named)
	}
	// This comes last, because finishing a killed host's audit may replace a protected file.
	watch.rules = w.watchRules(policy)
	return watch
}

// join adds a call to those that share the baseline, which the first of them takes.
func (w *Workspace) join(watch *Watch, policy sdk.Policy, named []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watches = append(w.watches, watch)
	switch wider := w.reach.add(policy, named); {
	case w.baseline == nil:
		w.baseline = w.takeBaseline()
		w.journal.open(w.baseline, policy, named)
	case wider:
		appendEntry(w.journal.path, callEntry(policy, named))
	}
	watch.surveys = w.surveys
}

// takeBaseline records what git would run now, which then counts as the user's. It leaves out what the calls
// of other hosts may have added. If a host was killed during a call, it first finishes that host's audit.
func (w *Workspace) takeBaseline() *baseline {
	peers := map[string]*peer{}
	finish := func(killed *peer) { w.sweep(killed.baseline, killed.reach) }
	w.journal.meet(peers, finish)
	for round := 1; ; round++ {
		found := w.survey(nil, w.reach, slices.Collect(maps.Values(peers))).found
		// Another host may have begun a call during the survey.
		if round == maxRounds || !w.journal.meet(peers, finish) {
			return found.with(peers)
		}
	}
}

// Check audits a call that is still running, and returns what has been found since the last look.
func (c *Watch) Check() []Finding {
	w := c.workspace
	w.mu.Lock()
	defer w.mu.Unlock()
	return c.check()
}

func (c *Watch) check() []Finding {
	if c.ended {
		return nil
	}
	if slices.Contains(c.workspace.watches, c) {
		c.workspace.sweep(c.workspace.baseline, c.workspace.reach)
	}
	findings := slices.DeleteFunc(c.rules.check(), func(f Finding) bool {
		// After a person's undo the survey has judged git's files, and no command ran that could have used a dropped mount.
		return c.restored != nil && c.rules.policy.Decide(f.Path).Source == sdk.SourceGit
	})
	findings = append(findings, c.findings...)
	c.findings = nil
	return findings
}

// End is the last check, once the call's processes are gone. exposed says that
// nothing kept the command from protected files, so that a change to one is its doing.
func (c *Watch) End(exposed bool) []Finding {
	w := c.workspace
	w.mu.Lock()
	defer w.mu.Unlock()
	watching := slices.Contains(w.watches, c)
	w.reach.exposed = w.reach.exposed || exposed && watching
	if c.restored != nil && watching {
		w.reach.exposed, w.reach.restored = true, c.restored
	}
	if watching && w.surveys != c.surveys {
		// An index that was read meanwhile may have changed since, through a memory mapping, and have kept its stamp.
		w.unsettle()
		clear(w.indexes)
	}
	findings := c.check()
	c.ended = true
	if w.watches = slices.DeleteFunc(w.watches, func(other *Watch) bool { return other == c }); watching && len(w.watches) == 0 {
		w.baseline, w.reach = nil, reach{}
		w.journal.close()
	}
	return findings
}

// maxRounds bounds how often one audit looks again.
const maxRounds = 4

// sweep disarms what is new since a baseline. Any of the running calls may have added it, so each gets the findings.
//
// What takes a disarmed file's place may be a threat in another role, as when one file is both a config
// and a hook. So it looks again until nothing is left.
func (w *Workspace) sweep(since *baseline, r reach) {
	var findings, disarmed []Finding
	for round, again := 1, true; again; round++ {
		s := w.survey(since, r, nil)
		findings, again = append(findings, s.unchecked...), false
		for _, t := range s.threats {
			f := t.disarm(r)
			switch {
			case f.Kind != Disarmed:
				findings = append(findings, f)
			case round == maxRounds:
				disarmed, findings = append(disarmed, f), append(findings, unchecked(t.path, errors.New("it became unsafe again each time that Cordon disarmed it")))
			default:
				disarmed, again = append(disarmed, f), true
			}
		}
	}
	if len(disarmed) > 0 {
		w.journal.tell(disarmed[:min(len(disarmed), maxFindings)])
	}
	findings = slices.Concat(findings, disarmed, w.journal.news())
	for _, watch := range w.watches {
		for _, f := range findings {
			if len(watch.findings) < maxFindings && !slices.Contains(watch.findings, f) {
				watch.findings = append(watch.findings, f)
			}
		}
	}
}

// maxFindings bounds what one look reports. Everything is disarmed all the same.
const maxFindings = 256
