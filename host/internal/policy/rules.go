package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// rank decides between claims on one and the same path. The highest wins.
type rank int

const (
	// rankReadable uncovers its path, and leaves it to any other claim there to say why it is read-only.
	rankReadable rank = iota + 1
	rankTemp
	rankDefault
	rankGrant
	rankProtect
	// rankApproved is for an [sdk.Grant].
	rankApproved
	rankAlways
	rankHide
)

// claim is a rule that one source asks for, before it is weighed against the others.
type claim struct {
	sdk.Rule
	rank rank
	// unlinked says that there is no need to look for hard links.
	unlinked bool
}

// compareClaims puts patterns first, then folders before what is in them, and of the claims on one path, the one that wins.
func compareClaims(a, b claim) int {
	if order := cmp.Or(compareBool(b.Kind == sdk.KindPattern, a.Kind == sdk.KindPattern), strings.Compare(a.Path, b.Path)); order != 0 {
		return order
	}
	// Paths that the deployment names come before those that Cordon chose, since a runner may enforce
	// the latter less strictly.
	chosen := compareBool(a.Source == sdk.SourceSecret, b.Source == sdk.SourceSecret)
	return cmp.Or(cmp.Compare(b.rank, a.rank), compareBool(b.Vital, a.Vital), chosen, cmp.Compare(b.Source, a.Source))
}

// weighing is one use of [weigh], which sorted the given claims. It never changes.
type weighing struct {
	mode           sdk.Mode
	given, sorted  []claim
	rules, refused []sdk.Rule
}

// weighAgain is [weigh], and is quick if the claims are those of the last call, as they nearly always are.
func (r *Resolver) weighAgain(mode sdk.Mode, claims []claim) (rules []sdk.Rule, refused []sdk.Rule) {
	w := r.lastWeighing.Load()
	if w == nil || w.mode != mode || !slices.Equal(w.given, claims) {
		w = &weighing{mode: mode, given: slices.Clone(claims), sorted: slices.Clone(claims)}
		w.rules, w.refused = weigh(mode, w.sorted)
		r.lastWeighing.Store(w)
	}
	copy(claims, w.sorted)
	return slices.Clip(slices.Clone(w.rules)), w.refused
}

// weigh turns claims into the rules of a policy, and returns with them the
// grants that it had to refuse. It touches no file, and the claims' order does not matter.
func weigh(mode sdk.Mode, claims []claim) (rules []sdk.Rule, refused []sdk.Rule) {
	slices.SortFunc(claims, compareClaims)
	t := tree{kept: make(map[string]*sdk.Rule, len(claims))}
	for _, c := range claims {
		if c.rank == rankReadable && c.Kind != sdk.KindMissing {
			t.uncovered = append(t.uncovered, c.Path)
		}
	}
	var sealed []*claim
	rules = make([]sdk.Rule, 0, len(claims))
	for i, c := range claims {
		if c.Kind == sdk.KindPattern {
			t.patterns = append(t.patterns, c.Rule)
			continue
		}
		if c.rank == rankAlways {
			sealed = append(sealed, &claims[i])
		}
		lent := c.Source == sdk.SourceCache || c.Source == sdk.SourceAgentHome
		if c.Access.Writable() && !lent && slices.ContainsFunc(sealed, func(s *claim) bool { return s.Covers(c.Path) }) {
			refused = append(refused, c.Rule)
			c.Access = sdk.AccessRead
		}
		if i > 0 && claims[i-1].Path == c.Path && claims[i-1].Kind != sdk.KindPattern {
			continue
		}
		if c.Access.Writable() && mode == sdk.ReadOnly && c.rank != rankApproved {
			c.Access = sdk.AccessRead
		}
		if t.needs(c) {
			rules = append(rules, c.Rule)
			t.kept[c.Path] = &rules[len(rules)-1]
		} else if c.Access.Writable() && !t.above(c.Path).Access.Writable() {
			refused = append(refused, c.Rule)
		}
	}
	for _, p := range slices.Compact(t.patterns) {
		if _, taken := t.kept[p.Path]; !taken && t.nearest(p.Path).Access.Writable() {
			rules = append(rules, p)
		}
	}
	slices.SortFunc(rules, func(a, b sdk.Rule) int { return cmp.Compare(a.Path, b.Path) })
	return slices.Clip(rules), refused
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// tree holds the rules kept so far. Parents are added before their children.
type tree struct {
	kept     map[string]*sdk.Rule
	patterns []sdk.Rule
	// uncovered are the paths that are to be readable inside a hidden folder.
	uncovered []string
}

// needs reports whether a claim changes anything and can be honoured.
func (t tree) needs(c claim) bool {
	outer := t.above(c.Path)
	switch {
	case c.Access == sdk.AccessHidden, c.Source == sdk.SourceSnapshots:
		return true
	case c.Access.Writable() && !c.Exists():
		// A missing name cannot be made writable, but it can be an exception to a pattern.
		return outer.Kind == sdk.KindPattern && filepath.Dir(outer.Path) == filepath.Dir(c.Path)
	case c.Access.Writable():
		// A redundant writable rule is dropped, because it lies where a command could replace its path with a link.
		return c.Access != outer.Access || c.Source == sdk.SourceWorkspace
	case c.rank == rankApproved:
		return c.Exists() || outer.Access.Writable()
	case outer.Access == sdk.AccessHidden:
		// A writable entry that the mode keeps read-only still uncovers its folder inside a hidden one.
		// A protection never uncovers anything.
		return c.rank == rankGrant && c.Exists() || slices.Contains(t.uncovered, c.Path)
	case c.Vital:
		// A runner that cannot protect a path inside a writable folder must be told of this rule,
		// whatever rules lie between the two.
		return t.underGrant(c.Path)
	}
	return c.rank != rankGrant && c.rank > rankTemp && t.nearest(c.Path).Access.Writable()
}

// nearest returns the closest rule above path, patterns aside.
func (t tree) nearest(path string) sdk.Rule {
	for dir := parent(path); dir != path; path, dir = dir, parent(dir) {
		if r, ok := t.kept[dir]; ok {
			return *r
		}
	}
	return sdk.Rule{Access: sdk.AccessRead}
}

// parent is [filepath.Dir] for a canonical path, which needs no cleaning.
func parent(path string) string {
	top := min(len(filepath.VolumeName(path))+1, len(path))
	return path[:max(strings.LastIndexByte(path, filepath.Separator), top)]
}

// above returns the rule that would govern path if it had none of its own.
func (t tree) above(path string) sdk.Rule {
	outer := t.nearest(path)
	for _, p := range t.patterns {
		if outer.Access.Writable() && p.Covers(path) && sdk.Within(filepath.Dir(p.Path), outer.Path) {
			return p
		}
	}
	return outer
}

func (t tree) underGrant(path string) bool {
	for r := t.nearest(path); r.Path != ""; r = t.nearest(r.Path) {
		if r.Access.Writable() {
			return true
		}
	}
	return false
}
