//go:build linux || darwin

package snapshotlocal

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// running is a call that this process has begun.
type running struct {
	record
	// activity is the watcher's count of events when the call began.
	activity activity
}

// quietSince reports whether the watcher vouches that nothing has changed since a call began.
func (w *workspace) quietSince(call running) bool {
	return w.unchanged() && w.activity == call.activity && hexHash(w.snapshot) == call.Before && call.Undoes == 0
}

func (w *workspace) begin(ctx context.Context, req sdk.BeginRequest) error {
	if err := w.look(ctx); err != nil {
		return err
	}
	others := w.openCalls()
	if err := w.finishAbandoned(ctx, others); err != nil {
		return err
	}
	r := record{
		callID: callID{req.Scope.Session, req.Call}, Label: req.Label, Began: time.Now(),
		Owner: w.owner, Before: hexHash(w.snapshot), NoCommand: req.NoCommand,
	}
	err := r.create(w.openPath(r.callID))
	if err == nil {
		w.running[r.callID] = running{r, w.activity}
		w.pruned += w.takePruned()
	}
	return err
}

func (w *workspace) openCalls() []record { return readRecords(filepath.Join(w.dir, "open")) }

// finishAbandoned makes the record of each call whose process died, or could not record its end.
func (w *workspace) finishAbandoned(ctx context.Context, open []record) error {
	// The innermost comes first, so that the others do not count its changes.
	slices.SortFunc(open, func(a, b record) int { return b.Began.Compare(a.Began) })
	for _, r := range open {
		_, live := w.running[r.callID]
		if live || r.Owner != w.owner && filelock.Busy(filepath.Join(w.dir, "owners", r.Owner)) {
			continue
		}
		if err := w.look(ctx); err != nil {
			return err
		}
		r, err := readRecord(w.openPath(r.callID))
		if err == nil {
			r.Interrupted, r.Unfinished = true, r.Undoes != 0
			_, err = w.finish(r)
		}
		if err != nil && !errors.Is(err, objects.ErrDamaged) {
			return err
		}
	}
	return nil
}

func (w *workspace) end(ctx context.Context, id callID) (sdk.Record, error) {
	r, err := readRecord(w.openPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		// The call has already been ended, either by an earlier try, or by another process that took it for abandoned.
		r, list, err := w.load(id)
		if errors.Is(err, fs.ErrNotExist) {
			err = sdk.Errorf(sdk.ErrSnapshotFailed, "the snapshot from before the call is gone")
		}
		return r.public(list, w.ceded(r)), err
	} else if err != nil {
		return sdk.Record{}, err
	}
	if err := w.look(ctx); err != nil {
		return sdk.Record{}, err
	}
	out, err := w.finish(r)
	if err != nil {
		return out, err
	}
	out.Pruned, w.pruned = w.pruned+w.tidy(w.recordPath(id)), 0
	return out, nil
}

// tidy keeps the budget after a call, and returns how many records it dropped.
// The call's record is safe by now, so a failure here is not the call's.
func (w *workspace) tidy(spared string) int {
	dropped, err := w.keepBudget(spared)
	if err != nil {
		hclog.Default().Warn("could not prune the snapshots", "store", w.dir, "error", err)
	}
	return dropped
}

// leavePruned leaves a count of dropped records for the next call to report, which another process may serve.
func (w *workspace) leavePruned(dropped int) {
	if dropped > 0 && os.WriteFile(filepath.Join(w.dir, "pruned"), make([]byte, dropped+w.takePruned()), 0o600) != nil {
		w.pruned += dropped
	}
}

func (w *workspace) takePruned() int {
	path := filepath.Join(w.dir, "pruned")
	if info, err := os.Lstat(path); err == nil && os.Remove(path) == nil {
		return int(info.Size())
	}
	return 0
}

// abandonedGrace is how long after its start a call whose end was not seen is still taken to have been running.
const abandonedGrace = 5 * time.Second

// finish turns an open call into a record of what has changed up to the latest snapshot.
func (w *workspace) finish(r record) (sdk.Record, error) {
	list, err := diff(w.store, objects.Hash(r.Before), w.snapshot)
	if err != nil {
		if errors.Is(err, objects.ErrDamaged) {
			_ = os.Remove(w.openPath(r.callID))
		}
		return sdk.Record{}, err
	}
	var inner []innerCall
	for _, id := range r.Inner {
		if _, other, err := w.load(id); err == nil {
			inner = append(inner, innerCall{id, other})
		}
	}
	list, ceded := list.without(r.Session, inner)
	for _, call := range slices.Sorted(maps.Keys(ceded)) {
		h, err := ceded[call].put(w.store)
		if err != nil {
			return sdk.Record{}, err
		}
		r.Ceded = append(r.Ceded, cession{call, hexHash(h)})
	}
	if r.Interrupted {
		(&differ{store: w.store}).doubt(list, objects.Hash(r.Before), w.snapshot, r.Began.Add(abandonedGrace).UnixNano())
	}
	r.Ended = time.Now()
	if len(list)+len(ceded) > 0 || r.Undoes != 0 || r.Interrupted {
		if err := w.keep(r, list); err != nil {
			return sdk.Record{}, err
		}
	}
	return r.public(list, w.ceded(r)), os.Remove(w.openPath(r.callID))
}

// keep stores a record, and tells the calls that it ran within.
func (w *workspace) keep(r record, list changes) error {
	h, err := list.put(w.store)
	if err = errors.Join(err, w.store.Flush()); err != nil {
		return err
	}
	r.Owner, r.NoCommand, r.Inner, r.Changes = "", false, nil, hexHash(h)
	if err := r.replace(w.recordPath(r.callID)); err != nil {
		return err
	}
	for _, outer := range w.openCalls() {
		if outer.Began.Before(r.Began) && !slices.Contains(outer.Inner, r.callID) {
			outer.Inner = append(outer.Inner, r.callID)
			err = errors.Join(err, outer.replace(w.openPath(outer.callID)))
		}
	}
	return err
}
