//go:build linux || darwin

package snapshotlocal

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// An undo puts one call's paths back among whatever has happened since, and so may make a tree that never
// existed. This file finds out how that tree differs from the one before the call, where git would mind.

// drift visits each path at which two entries differ, in folders that are not copied too,
// until visit returns false. It reports whether it came to the end.
func (d *differ) drift(at string, b, a entry, visit func(path string) bool) bool {
	if !equivalent(d.store, at, b, a) && !visit(at) {
		return false
	}
	if b.listing() == a.listing() {
		return true
	}
	return d.pairs(b.listing(), a.listing(), func(name string, b, a entry) bool {
		return d.drift(join(at, name), b, a, visit)
	}) && d.err == nil
}

func (d *differ) isGitFolder(e entry) bool { return d.read(e.listing()).find("HEAD").kind != absent }

// lookUp returns what a snapshot has at a path.
func (d *differ) lookUp(snapshot objects.Hash, at string) entry {
	e := d.read(snapshot).find(".")
	for name := range strings.SplitSeq(at, "/") {
		if name != "." {
			e = d.read(e.listing()).find(name)
		}
	}
	return e
}

// neededByGit returns the paths under which an undo must remove nothing. They hold the objects of each repository
// that would not be just as it was before the call, since a commit or a branch that stays may need them.
// left are the paths that the undo cannot put back.
func (w *workspace) neededByGit(before hexHash, list changes, left []sdk.Omission) (needed []string) {
	undone, stores := map[string]bool{}, map[string]bool{}
	for _, c := range list {
		undone[c.path] = true
		names := strings.Split(c.path, "/")
		for i, name := range names {
			if c.before.kind == absent && (name == "objects" || name == "lfs") {
				stores[path.Join(".", path.Join(names[:i]...))] = true
			}
		}
	}
	for _, o := range left {
		// A folder that is left holds something else, which is judged by itself.
		undone[o.Path] = o.Reason == sdk.OmittedNotEmpty
	}
	for dir := range stores {
		d := differ{store: w.store}
		now := d.lookUp(w.snapshot, dir)
		if !d.isGitFolder(now) {
			continue
		}
		was := d.lookUp(objects.Hash(before), dir)
		asBefore := before != hexHash{} && d.drift(dir, was, now, func(path string) bool {
			return undone[path] || strings.HasPrefix(baseName(path), draftPrefix)
		})
		switch {
		case asBefore && d.err == nil:
		case d.isGitFolder(was):
			// Without its list of shallow commits, git would miss their parents.
			needed = append(needed, join(dir, "objects"), join(dir, "lfs"), join(dir, "shallow"))
		default:
			// The call created the repository, so keep all of it. Its objects alone would be of no use.
			needed = append(needed, dir)
		}
	}
	slices.Sort(needed)
	return needed
}

// under reports whether a path is dir, or lies in it. Both are relative to the root.
func under(path, dir string) bool { return dir == "." || sdk.Within("/"+path, "/"+dir) }
