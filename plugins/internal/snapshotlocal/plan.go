//go:build linux || darwin

package snapshotlocal

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// node is a path that a call changed, or that leads to one.
type node struct {
	change   *change
	children map[string]*node
}

func (n *node) child(name string) *node {
	if n.children[name] == nil {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		n.children[name] = &node{}
	}
	return n.children[name]
}

type action uint8

const (
	// enter only leads to other steps.
	enter action = iota
	// setMode gives a folder its mode and owner back.
	setMode
	// put makes want, in the place of whatever is there.
	put
	// rewrite changes a file's content in place, since a new file would drop the mounts that protect it.
	rewrite
	// moveBack renames something of which there is no copy, and vacate is the step at its present name.
	moveBack
	vacate
	remove
)

// step is what an undo does at one path.
type step struct {
	name, path string
	action     action
	now, want  entry
	// aside says that what is there has no copy, and so is renamed in place of being destroyed.
	aside bool
	// from is the step that vacates what moveBack renames.
	from  *step
	steps []*step
}

// plan works out how to put back one call's changes in the workspace as it is now. It touches no file of the workspace.
type plan struct {
	store *objects.Store
	fence fence
	force bool
	// resuming says that an earlier undo of the call was cut off, so what that left half done is no conflict.
	resuming bool
	// ended is when the call ended.
	ended int64
	// needed are the paths under which nothing is removed, because git may need it.
	needed []string

	root *step
	// closed are the folders that the call made unreadable. Their content has not been planned.
	closed []*step
	// moves holds each rename under both its old and its new path.
	moves  map[string]*step
	result sdk.UndoResult
	err    error
}

func (p *plan) refused() bool { return len(p.result.Conflicts) > 0 && !p.force }

func (p *plan) leave(path string, reason sdk.OmissionReason, detail string) {
	p.result.Left = append(p.result.Left, sdk.Omission{Path: path, Reason: reason, Detail: detail})
}

func (p *plan) conflict(path string) { p.result.Conflicts = append(p.result.Conflicts, path) }

func (p *plan) note(s *step) *step {
	p.result.Changes = append(p.result.Changes, change{path: s.path, before: s.now, after: s.want}.public())
	return s
}

func (p *plan) read(h objects.Hash) listing {
	list, err := readListing(p.store, h)
	if p.err == nil {
		p.err = err
	}
	return list
}

func (p *plan) make(list changes, snapshot objects.Hash) error {
	top, root := &node{}, p.read(snapshot).find(".")
	p.moves = map[string]*step{}
	for i, c := range list {
		n := top
		for name := range strings.SplitSeq(c.path, "/") {
			if name != "." {
				n = n.child(name)
			}
		}
		n.change = &list[i]
		if c.movedTo != "" {
			p.planMove(root, c)
		}
	}
	p.root = p.at(top, ".", root)
	return p.err
}

func (p *plan) lookUp(e entry, path string) entry {
	for name := range strings.SplitSeq(path, "/") {
		if !e.recorded() {
			return entry{}
		}
		e = p.read(e.hash).find(name)
	}
	return e
}

// planMove notes a rename that can be reversed. One that has been reversed already is noted with no step.
func (p *plan) planMove(root entry, c change) {
	switch back, there := p.lookUp(root, c.path), p.lookUp(root, c.movedTo); {
	case sameFile(back, c.before):
		p.moves[c.path] = nil
	case back.kind == absent && sameFile(there, c.before) && p.fence.allowsMove(c.movedTo, c.path):
		from := &step{name: there.name, path: c.movedTo, action: vacate, now: there}
		p.moves[c.movedTo] = from
		p.moves[c.path] = &step{name: baseName(c.path), path: c.path, action: moveBack, want: c.before, from: from}
	}
}

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// at returns the step for a path that holds now, or nil if there is nothing to do there.
func (p *plan) at(n *node, path string, now entry) *step {
	if move, moved := p.moves[path]; moved {
		if move != nil {
			p.note(move)
		}
		return move
	}
	s := &step{name: baseName(path), path: path, now: now}
	if n.change == nil {
		return p.onTheWay(n, s)
	}
	c := *n.change
	s.want = c.before
	// Nothing is known of what the call left in a folder that it closed, except that it is no newer than the call.
	blind := c.after.kind == unknown || c.after.opaque()
	if c.after.kind == unknown && (now.kind == directory || now.changed <= p.ended) {
		c.after = now
	}
	switch {
	case s.want.kind == directory && now.kind == directory && (s.want.gap != copied || now.gap != rebuildable):
		return p.folderInPlace(n, s, c, blind)
	case equivalent(p.store, path, now, s.want):
		return nil
	case s.want.kind == absent && p.spares(path):
	case s.want.gap != copied:
		p.leave(path, s.want.gap.reason(), "")
	case now.gap == hidden, s.want.kind == absent && now.gap != copied && now.kind != special:
		p.leave(path, now.gap.reason(), "")
	case s.want.kind == absent && now.kind == directory:
		return p.removal(n, s, c, blind)
	default:
		return p.replacement(n, s, c)
	}
	return nil
}

// spares reports whether git may need what is at a path, and names the place once.
func (p *plan) spares(path string) bool {
	i := slices.IndexFunc(p.needed, func(dir string) bool { return under(path, dir) })
	if i >= 0 && !slices.Contains(p.result.Left, sdk.Omission{Path: p.needed[i], Reason: sdk.OmittedInUse}) {
		p.leave(p.needed[i], sdk.OmittedInUse, "")
	}
	return i >= 0
}

// onTheWay plans a folder that the call did not change itself.
func (p *plan) onTheWay(n *node, s *step) *step {
	switch {
	case s.now.recorded():
		s.want = s.now
		if s.steps, _ = p.inside(n, s.path, s.now, false); len(s.steps) > 0 {
			return s
		}
	case s.now.kind == directory || s.now.gap == hidden:
		p.leave(s.path, s.now.gap.reason(), "")
	case !n.restores():
	case !p.fence.allows(s.path):
		p.leave(s.path, sdk.OmittedProtected, "")
	default:
		p.conflict(s.path)
		s.action, s.aside = put, s.now.gap != copied
		s.want = entry{kind: directory, mode: 0o755, uid: uint32(os.Geteuid()), gid: uint32(os.Getegid())}
		p.note(s)
		s.steps, _ = p.inside(n, s.path, entry{}, false)
		return s
	}
	return nil
}

// restores reports whether anything at or below the node is to be brought back.
func (n *node) restores() bool {
	for _, child := range n.children {
		if child.restores() {
			return true
		}
	}
	return n.change != nil && n.change.before.kind != absent
}

// inside plans the entries of a folder, and reports whether the steps leave it empty.
func (p *plan) inside(n *node, path string, now entry, blind bool) (steps []*step, emptied bool) {
	list := p.read(now.listing())
	gone := 0
	for _, e := range list {
		switch known := n.children[e.name] != nil; {
		case known:
		case blind && e.changed <= p.ended:
			n.child(e.name).change = &change{after: entry{kind: unknown}}
		case p.resuming && strings.HasPrefix(e.name, draftPrefix) && e.kind != directory && e.gap == copied:
			n.child(e.name).change = &change{after: e}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		if s := p.at(n.children[name], join(path, name), list.find(name)); s != nil {
			steps = append(steps, s)
			gone += int(bit(s.action == remove || s.action == vacate))
		}
	}
	return steps, gone == len(list)
}

// folderInPlace plans a folder that is there, and was there before the call.
func (p *plan) folderInPlace(n *node, s *step, c change, blind bool) *step {
	switch {
	case sameAccess(s.now, s.want):
	case !p.fence.allows(s.path):
		p.leave(s.path, sdk.OmittedProtected, "")
	default:
		if (c.contested || !sameAccess(s.now, c.after)) && !p.resuming {
			p.conflict(s.path)
		}
		if s.action = setMode; s.now.gap == unreadable {
			p.closed = append(p.closed, p.note(s))
			return nil
		}
		p.note(s)
	}
	switch {
	case s.want.gap != copied:
		p.leave(s.path, s.want.gap.reason(), "")
	case s.now.gap != copied:
		p.leave(s.path, s.now.gap.reason(), "")
	default:
		s.steps, _ = p.inside(n, s.path, s.now, blind)
	}
	if s.action == enter {
		if s.want = s.now; len(s.steps) == 0 {
			return nil
		}
	}
	return s
}

// removal plans a folder that was not there before the call. Whatever has been put in it since keeps it.
func (p *plan) removal(n *node, s *step, c change, blind bool) *step {
	if c.after.kind != directory {
		p.conflict(s.path)
	}
	var emptied bool
	switch s.steps, emptied = p.inside(n, s.path, s.now, blind); {
	case !p.fence.allows(s.path):
		p.leave(s.path, sdk.OmittedProtected, "")
	case !emptied:
		p.leave(s.path, sdk.OmittedNotEmpty, "")
	default:
		s.action = remove
		return p.note(s)
	}
	s.want = s.now
	return s
}

// replacement plans a path that is to hold something other than it does now, or nothing.
func (p *plan) replacement(n *node, s *step, c change) *step {
	allowed := p.fence.allows
	if s.now.kind == directory || s.want.kind == regular || s.want.kind == symlink {
		allowed = p.fence.allowsAll
	}
	switch {
	case !p.store.Has(s.want.hash) && s.want.kind != directory:
		p.leave(s.path, sdk.OmittedFailed, objects.ErrDamaged.Error())
		return nil
	case s.want.kind == absent && allowed(s.path):
		s.action = remove
	case allowed(s.path):
		s.action = put
	case p.fence.allowsConfig(s.path, s.now, s.want):
		s.action = rewrite
	default:
		p.leave(s.path, sdk.OmittedProtected, "")
		return nil
	}
	unchanged := equivalent(p.store, s.path, s.now, c.after) || p.resuming && s.now.kind == absent
	// A file whose mode alone was taken away has the content that is about to be put back.
	s.aside = s.now.gap != copied && s.now.kind != special && (s.now.gap != unreadable || !sameFile(s.now, s.want))
	p.note(s)
	if s.now.recorded() {
		var emptied bool
		s.steps, emptied = p.inside(n, s.path, s.now, false)
		s.aside = !emptied || slices.ContainsFunc(s.steps, (*step).vacates)
		unchanged = c.after.kind == directory && (emptied || !p.holdsNewer(n, s.now))
	} else if s.want.kind == directory {
		s.steps, _ = p.inside(n, s.path, entry{}, false)
	}
	if c.contested || !unchanged {
		p.conflict(s.path)
	}
	return s
}

func (s *step) vacates() bool {
	return s.action == vacate || slices.ContainsFunc(s.steps, (*step).vacates)
}

// holdsNewer reports whether a folder holds something that the call did not put there.
func (p *plan) holdsNewer(n *node, dir entry) bool {
	return slices.ContainsFunc(p.read(dir.hash), func(e entry) bool {
		return n.children[e.name] == nil || e.recorded() && p.holdsNewer(n.children[e.name], e)
	})
}
