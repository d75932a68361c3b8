//go:build linux || darwin

package snapshotlocal

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
)

// neighbour is the store of another workspace, which shares the budget.
type neighbour struct {
	dir string
	head
}

// keepBudget drops the oldest records if the stores are over their budget, but never the one at spared.
// It returns how many it dropped. The store of a workspace that no process has open is dropped whole,
// and its age is that of its last change.
func (w *workspace) keepBudget(spared string) (dropped int, err error) {
	budget := w.BudgetMiB * mib
	if size := w.store.Size(); w.weighed > 0 && size-w.weighed < budget/1024 {
		return 0, nil
	}
	defer func() { w.weighed = w.store.Size() }()
	neighbours, others := w.neighbours()
	if w.store.Size()+others <= budget {
		return 0, nil
	}
	// Prune to a little under the budget, so that the next call need not prune again.
	goal := budget - budget/8
	evict := func(usedBefore time.Time) {
		for i, n := range neighbours {
			if n.size > 0 && n.used.Before(usedBefore) && w.store.Size()+others > goal {
				if records, ok := removeStore(n.dir); ok {
					dropped, others, neighbours[i].size = dropped+records, others-n.size, 0
				}
			}
		}
	}
	if records := w.allRecords(); len(records) > 0 {
		evict(records[len(records)-1].Began)
	}
	// Workspaces that are in use cannot squeeze this one below a quarter.
	if share := max(goal-others, budget/4); w.store.Size() > share {
		var own int
		own, err = w.prune(share, spared)
		dropped += own
	}
	evict(time.Now())
	return dropped, err
}

// neighbours returns the other stores, the least recently used first, and their size.
func (w *workspace) neighbours() (found []neighbour, size int64) {
	entries, _ := os.ReadDir(filepath.Dir(w.dir))
	for _, entry := range entries {
		dir := filepath.Join(filepath.Dir(w.dir), entry.Name())
		if h := readHead(dir); h.size > 0 && dir != w.dir {
			found, size = append(found, neighbour{dir, h}), size+h.size
		}
	}
	slices.SortFunc(found, func(a, b neighbour) int { return a.used.Compare(b.used) })
	return found, size
}

// removeStore empties a store unless it is in use, and returns how many records it had.
func removeStore(dir string) (records int, removed bool) {
	lock, err := filelock.Acquire(filepath.Join(dir, "lock"), filelock.Exclusive, 0)
	if err != nil {
		return 0, false
	}
	defer lock.Release()
	if inUse(dir) {
		return 0, false
	}
	records = len((&workspace{dir: dir}).allRecords())
	// Remove the files that refer to objects before the objects themselves, and the file with the store's size last.
	for _, name := range []string{"sessions", "open", "index", "packs", "head"} {
		if os.RemoveAll(filepath.Join(dir, name)) != nil {
			return records, false
		}
	}
	return records, true
}

// allRecords returns those of every session, the newest first.
func (w *workspace) allRecords() (records []record) {
	sessions, _ := os.ReadDir(filepath.Join(w.dir, "sessions"))
	for _, session := range sessions {
		records = append(records, readRecords(filepath.Join(w.dir, "sessions", session.Name()))...)
	}
	slices.SortFunc(records, func(a, b record) int { return b.Ended.Compare(a.Ended) })
	return records
}

// reachable is a set of objects.
type reachable struct {
	store *objects.Store
	set   map[objects.Hash]bool
	// walked are the listings whose entries are in the set. A file's content may be the same bytes as a listing.
	walked map[objects.Hash]bool
	size   int64
}

func (r *reachable) add(h objects.Hash) {
	if !r.set[h] {
		r.set[h], r.size = true, r.size+r.store.SizeOf(h)
	}
}

func (r *reachable) addTree(h objects.Hash) error {
	if r.walked[h] {
		return nil
	}
	r.walked[h] = true
	r.add(h)
	list, err := readListing(r.store, h)
	if errors.Is(err, objects.ErrDamaged) {
		return nil
	}
	for _, e := range list {
		if r.add(e.hash); e.kind == directory && err == nil {
			err = r.addTree(e.hash)
		}
	}
	return err
}

// walkListings visits the listings of a snapshot that have not been walked, and no file's content.
func (r *reachable) walkListings(h objects.Hash, visit func(objects.Hash)) {
	if r.walked[h] {
		return
	}
	r.walked[h] = true
	visit(h)
	// A missing listing is ignored here, since an undo acts cautiously when it lacks one.
	list, _ := readListing(r.store, h)
	for _, e := range list {
		if e.kind == directory {
			r.walkListings(e.hash, visit)
		}
	}
}

// prune keeps the snapshots in use, the record at spared, the newest record, and as many more as fit in size.
func (w *workspace) prune(size int64, spared string) (dropped int, err error) {
	live := reachable{store: w.store, set: map[objects.Hash]bool{}, walked: map[objects.Hash]bool{}}
	err = live.addTree(w.snapshot)
	for _, open := range w.openCalls() {
		err = errors.Join(err, live.addTree(objects.Hash(open.Before)))
	}
	if err != nil {
		return 0, err
	}
	var oldest []string
	for i, r := range w.allRecords() {
		path := w.recordPath(r.callID)
		if len(oldest) > 0 && path != spared {
			oldest = append(oldest, path)
			continue
		}
		list, err := readChanges(w.store, objects.Hash(r.Changes))
		if err != nil && !errors.Is(err, objects.ErrDamaged) {
			return 0, err
		}
		more := reachable{store: w.store, set: map[objects.Hash]bool{}}
		need := func(h objects.Hash) {
			if !live.set[h] {
				more.add(h)
			}
		}
		need(objects.Hash(r.Changes))
		for _, to := range r.Ceded {
			need(objects.Hash(to.Changes))
		}
		live.walkListings(objects.Hash(r.Before), need)
		for _, c := range list {
			for _, e := range [...]entry{c.before, c.after} {
				if e.kind != directory {
					need(e.hash)
				}
			}
		}
		if more.size > 0 && live.size+more.size > size && path != spared && i > 0 {
			oldest = append(oldest, path)
			continue
		}
		maps.Copy(live.set, more.set)
		live.size += more.size
	}
	for _, path := range oldest {
		if err := os.Remove(path); err != nil {
			return dropped, err
		}
		dropped++
	}
	// Other processes start again from the head once objects have gone, so it must be the snapshot that is kept.
	w.head = head{}
	if err := errors.Join(w.store.Flush(), w.writeHead()); err != nil {
		return dropped, err
	}
	if fresh, err := w.store.Refresh(); err != nil || fresh {
		w.forget()
		return dropped, err
	}
	if err := w.store.Compact(live.set); err != nil {
		return dropped, err
	}
	return dropped, w.writeHead()
}
