//go:build linux || darwin

package snapshotlocal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

func (w *workspace) undo(ctx context.Context, req sdk.UndoRequest) (sdk.UndoResult, error) {
	id := callID{req.Scope.Session, req.Target}
	target, list, err := w.load(id)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(w.openPath(id)); err == nil {
			return sdk.UndoResult{}, sdk.NewError(sdk.ErrUndoUnavailable, "call %d is still running", req.Target).WithFix("stop it, or wait for its end")
		}
		return sdk.UndoResult{}, sdk.NewError(sdk.ErrUndoUnavailable, "there is no record of call %d: it changed nothing, was not recorded, or has been pruned", req.Target).
			WithFix("`cordon changes` lists the records")
	} else if err != nil {
		return sdk.UndoResult{}, err
	}
	fence := newFence(w.root, req.Policy, w.store)
	var latest record
	for _, r := range readRecords(filepath.Join(w.dir, "sessions", id.Session)) {
		if r.Undoes == req.Target {
			latest = r
		}
	}
	makePlan := func() (*plan, error) {
		// Before anything is overwritten it is read again, because a stamp or the watcher can miss a change.
		w.listen()
		w.top.soilAll(false)
		for _, c := range list {
			w.suspect(c.path)
		}
		if err := w.look(ctx); err != nil {
			return nil, err
		}
		blank := plan{store: w.store, fence: fence, force: req.Force, resuming: latest.Unfinished, ended: target.Ended.UnixNano()}
		p := blank
		err := p.make(list, w.snapshot)
		if blank.needed = w.neededByGit(target.Before, list, p.result.Left); err == nil && len(blank.needed) > 0 {
			p = blank
			err = p.make(list, w.snapshot)
		}
		p.result.Left = append(p.result.Left, w.leftToOthers(target)...)
		// Paths that an earlier undo removed are not reported as gone.
		if latest.Undoes == 0 {
			p.result.Gone = w.gone(list)
		}
		return &p, err
	}
	p, err := makePlan()
	if err != nil {
		return sdk.UndoResult{}, err
	}
	if req.DryRun || p.refused() {
		return p.result, nil
	}

	// From here on the undo is on record as unfinished, with a snapshot of all that it may overwrite.
	own, err := readRecord(w.openPath(callID{id.Session, req.Call}))
	if err != nil {
		return sdk.UndoResult{}, sdk.NewError(sdk.ErrSnapshotFailed, "Begin was not called for this undo, so the undo itself could not be reversed").WithCause(err)
	}
	note := func() error {
		own.Before, own.Undoes, own.Unfinished = hexHash(w.snapshot), req.Target, true
		w.running[own.callID] = running{own, w.activity}
		return own.replace(w.openPath(own.callID))
	}
	if err := note(); err != nil {
		return sdk.UndoResult{}, err
	}
	// A folder that the call closed must be opened before anything in it can be judged.
	var opened []*step
	for len(p.closed) > 0 && !p.refused() && err == nil {
		if slices.ContainsFunc(opened, func(s *step) bool { return s.path == p.closed[0].path }) {
			break
		}
		for _, s := range p.closed {
			// One that stays closed is in the next plan too.
			_ = chmodAt(w.root, s, s.want.mode)
		}
		opened = append(opened, p.closed...)
		p, err = makePlan()
	}
	if err != nil || p.refused() {
		for _, s := range slices.Backward(opened) {
			_ = chmodAt(w.root, s, s.now.mode)
		}
		own.Undoes, own.Unfinished = 0, false
		if err = errors.Join(err, own.replace(w.openPath(own.callID))); err != nil {
			return sdk.UndoResult{}, err
		}
		return p.result, nil
	}
	for _, s := range opened {
		if !slices.ContainsFunc(p.closed, func(still *step) bool { return still.path == s.path }) {
			p.result.Changes = append(p.result.Changes, sdk.Change{Path: s.path, Kind: sdk.ChangeModified, Folder: true})
		}
	}
	for _, s := range p.closed {
		p.leave(s.path, sdk.OmittedUnreadable, "")
	}
	if len(opened) > 0 {
		// The files in those folders are in this snapshot alone.
		if err := note(); err != nil {
			return sdk.UndoResult{}, err
		}
	}
	// The undo goes on even if the request is cancelled, because half an undo helps nobody.
	own.Unfinished = !p.apply(w.root)
	_ = own.replace(w.openPath(own.callID))
	return p.result, nil
}

// outermost returns those of the paths that lie in none of the others. They are in the order of a walk.
func outermost(list changes, chosen func(change) bool) (paths []string) {
	for _, c := range list {
		if (len(paths) == 0 || !under(c.path, paths[len(paths)-1])) && chosen(c) {
			paths = append(paths, c.path)
		}
	}
	return paths
}

// finder looks up many paths in the latest snapshot, and reads each folder's listing once.
func (w *workspace) finder() func(at string) entry {
	d, listings := differ{store: w.store}, map[string]listing{}
	return func(at string) entry {
		dir := path.Dir(at)
		if _, read := listings[dir]; !read {
			listings[dir] = d.read(d.lookUp(w.snapshot, dir).listing())
		}
		return listings[dir].find(baseName(at))
	}
}

// gone returns what a call made that is no longer there.
func (w *workspace) gone(list changes) []string {
	find := w.finder()
	return outermost(list, func(c change) bool { return c.before.kind == absent && find(c.path).kind == absent })
}

// leftToOthers names what changed during a call, belongs to a call within it, and has not been put back.
func (w *workspace) leftToOthers(r record) (left []sdk.Omission) {
	find := w.finder()
	for _, to := range r.Ceded {
		list, _ := readChanges(w.store, objects.Hash(to.Changes))
		for _, path := range outermost(list, func(c change) bool { return !equivalent(w.store, c.path, c.before, find(c.path)) }) {
			left = append(left, sdk.Omission{Path: path, Reason: sdk.OmittedOtherCall, Detail: fmt.Sprint("call ", to.Call)})
		}
	}
	return left
}
