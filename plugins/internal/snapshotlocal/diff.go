//go:build linux || darwin

package snapshotlocal

import (
	"encoding/binary"
	"path"
	"slices"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// change is a path at which two snapshots differ. A folder whose content is not copied is one change, whatever happened in it.
type change struct {
	path          string
	before, after entry
	// contested says that something other than the call may have had a part in it.
	contested bool
	// movedTo is where the call moved something of which there is no copy.
	movedTo string
}

func (c change) kind() sdk.ChangeKind {
	switch {
	case c.before.kind == absent:
		return sdk.ChangeCreated
	case c.after.kind == absent:
		return sdk.ChangeDeleted
	}
	return sdk.ChangeModified
}

// counts reports whether the change is known to have happened, and is more than the churn in a folder that can be rebuilt.
func (c change) counts() bool {
	return c.after.kind != unknown && (c.before.gap != rebuildable || c.after.gap != rebuildable || !sameAccess(c.before, c.after))
}

func (c change) public() sdk.Change {
	return sdk.Change{Path: c.path, Kind: c.kind(), Folder: c.after.kind == directory || c.after.kind == absent && c.before.kind == directory}
}

// changes are in the order of a walk, each folder before what is in it.
type changes []change

func (list changes) put(store *objects.Store) (objects.Hash, error) {
	var data []byte
	for _, c := range list {
		c.before.name, c.after.name = "", ""
		data = appendEntry(appendEntry(appendString(data, c.path), c.before), c.after)
		data = appendString(binary.AppendUvarint(data, bit(c.contested)), c.movedTo)
	}
	return store.Put(data)
}

func readChanges(store *objects.Store, h objects.Hash) (list changes, _ error) {
	data, err := store.Get(h)
	if err != nil {
		return nil, err
	}
	for d := (decoder{data}); len(d.data) > 0; {
		list = append(list, change{path: d.string(), before: d.entry(), after: d.entry(), contested: d.number() == 1, movedTo: d.string()})
	}
	return list, nil
}

// differ compares snapshots. It keeps the first error, and takes a listing that it cannot read for empty.
type differ struct {
	store *objects.Store
	found changes
	err   error
}

func diff(store *objects.Store, before, after objects.Hash) (changes, error) {
	d := differ{store: store}
	d.folder("", before, after, false)
	d.findMoves()
	return d.found, d.err
}

func (d *differ) read(h objects.Hash) listing {
	list, err := readListing(d.store, h)
	if d.err == nil {
		d.err = err
	}
	return list
}

// pairs visits the entries of two listings by name, until visit returns false. It reports whether it came to the end.
func (d *differ) pairs(before, after objects.Hash, visit func(name string, before, after entry) bool) bool {
	if before == after {
		return true
	}
	for b, a := d.read(before), d.read(after); len(b)+len(a) > 0; {
		var x, y entry
		if len(a) == 0 || len(b) > 0 && b[0].name <= a[0].name {
			x, b = b[0], b[1:]
		}
		if len(a) > 0 && (x.kind == absent || a[0].name == x.name) {
			y, a = a[0], a[1:]
		}
		if !visit(max(x.name, y.name), x, y) {
			return false
		}
	}
	return true
}

// folder compares two listings. With blind, the second could not be read.
func (d *differ) folder(dir string, before, after objects.Hash, blind bool) {
	d.pairs(before, after, func(name string, b, a entry) bool {
		if blind {
			a = entry{kind: unknown}
		}
		d.entry(join(dir, name), b, a)
		return true
	})
}

func (d *differ) entry(path string, b, a entry) {
	folders := b.kind == directory && a.kind == directory
	if folders && (b.gap != copied || a.gap != copied && !a.opaque()) {
		if !d.alike(b, a) {
			d.found = append(d.found, change{path: path, before: b, after: a})
		}
		return
	}
	if !equivalent(d.store, path, b, a) {
		d.found = append(d.found, change{path: path, before: b, after: a})
	}
	var inBefore, inAfter objects.Hash
	if b.recorded() {
		inBefore = b.hash
	}
	if a.recorded() {
		inAfter = a.hash
	}
	d.folder(path, inBefore, inAfter, a.kind == unknown || folders && a.opaque())
}

// alike is [same], for all that is in a folder too.
func (d *differ) alike(a, b entry) bool {
	return same(a, b) && d.pairs(a.listing(), b.listing(), func(_ string, a, b entry) bool { return d.alike(a, b) })
}

// findMoves looks, for each thing that is gone and has no copy, for the same inode under a new name.
func (d *differ) findMoves() {
	lost := func(c change) bool {
		return c.before.gap != copied && c.after.kind == absent && c.before.kind != special
	}
	if !slices.ContainsFunc(d.found, lost) {
		return
	}
	created := map[uint64]change{}
	for _, c := range d.found {
		if c.before.kind == absent && !c.after.recorded() {
			created[c.after.inode] = c
		}
	}
	for i, c := range d.found {
		to, ok := created[c.before.inode]
		if ok && lost(c) && sameFile(c.before, to.after) && (c.before.kind != directory || d.alike(c.before, to.after)) {
			d.found[i].movedTo = to.path
			delete(created, c.before.inode)
		}
	}
}

// innerCall is one that ran within another.
type innerCall struct {
	callID
	changes changes
}

// without removes the changes made by calls of the same session that ran during this one, and returns those changes by
// call number. A path that both changed is contested. So is every path that changed during a call of another session.
func (list changes) without(session string, inner []innerCall) (own changes, ceded map[int64]changes) {
	type span struct {
		before, after entry
		// broken says that the path also changed between two of the inner calls, or during another session's.
		broken bool
		call   int64
	}
	spans := map[string]span{}
	for _, other := range inner {
		for _, c := range other.changes {
			foreign := other.Session != session
			if s, seen := spans[c.path]; seen {
				spans[c.path] = span{s.before, c.after, foreign || s.broken || !same(s.after, c.before), other.Call}
			} else {
				spans[c.path] = span{c.before, c.after, foreign, other.Call}
			}
		}
	}
	ceded = map[int64]changes{}
	for _, c := range list {
		s, shared := spans[c.path]
		if !shared || s.broken || !same(c.before, s.before) || !same(c.after, s.after) || c.after.kind == directory && c.after.gap != copied {
			// Restoring a deleted path destroys nothing, so a plain deletion is not contested.
			c.contested = shared && (c.after.kind != absent || !same(c.before, s.before))
			own = append(own, c)
		} else {
			ceded[s.call] = append(ceded[s.call], c)
		}
	}
	return own, ceded
}

// doubt is for the record of a call whose end was not seen. It marks as contested the changes that may be a
// person's later work. Those are the changes that came too late to be the call's, and everything in a folder
// that did not exist before the call, because files keep their times when their folder is moved.
func (d *differ) doubt(list changes, before, after objects.Hash, late int64) {
	arrived := map[string]bool{".": false}
	var isNew func(dir string) bool
	isNew = func(dir string) bool {
		if _, known := arrived[dir]; !known {
			b, a := d.lookUp(before, dir), d.lookUp(after, dir)
			arrived[dir] = b.kind != directory || b.inode != a.inode || isNew(path.Dir(dir))
		}
		return arrived[dir]
	}
	for i, c := range list {
		// Restoring a deleted path destroys nothing, so a deletion is not contested.
		if c.after.kind != absent && (c.after.changed > late || isNew(path.Dir(c.path))) {
			list[i].contested = true
		}
	}
}

// maxIrreversible bounds what a record names.
const maxIrreversible = 64

// summarise fills in a record's counts, and what cannot be undone. That covers the ceded changes, which the call may have made.
func (list changes) summarise(r *sdk.Record, ceded changes) {
	moved, both := map[string]bool{}, slices.Concat(list, ceded)
	for _, c := range both {
		if c.movedTo != "" {
			moved[c.path], moved[c.movedTo] = true, true
		}
	}
	// What is lost comes first, so that a flood of new files cannot push it off the list.
	var lost, kept []sdk.Omission
	for i, c := range both {
		if i < len(list) && c.counts() {
			*map[sdk.ChangeKind]*int{sdk.ChangeCreated: &r.Created, sdk.ChangeModified: &r.Modified, sdk.ChangeDeleted: &r.Deleted}[c.kind()]++
		}
		switch {
		case moved[c.path]:
		case c.before.gap != copied:
			lost = append(lost, sdk.Omission{Path: c.path, Reason: c.before.gap.reason()})
		case c.after.gap == hidden, c.after.gap != copied && c.before.kind == absent && c.after.kind != special:
			kept = append(kept, sdk.Omission{Path: c.path, Reason: c.after.gap.reason()})
		}
	}
	all := append(lost, kept...) //nolint:gocritic // lost is not used again
	r.Irreversible = all[:min(len(all), maxIrreversible)]
	r.MoreIrreversible = len(all) - len(r.Irreversible)
}
