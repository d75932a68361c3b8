//go:build linux || darwin

package snapshotlocal

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// workspace is one root and its store. The store's folder holds:
//
//	index, packs/     the objects
//	head              the latest snapshot, and the size of the objects
//	open/SESSION.N    a call that has begun
//	sessions/SESSION/N  the record of a call that changed something
//	hidden            the files that have lain at hidden paths
//	pruned            a byte for each dropped record that no call has taken over yet
//	owners/NAME       locked by a process for as long as it uses the store
//	lock              locked for each turn
type workspace struct {
	tracker
	dir string
	// users counts the requests that hold the workspace. The service's lock guards it.
	users int
	// busy is held for a turn, and guards the rest.
	busy chan struct{}
	// wanted says that a turn is waiting for busy, to a holder that would otherwise take its time.
	wanted chan struct{}

	owner     string
	ownership *filelock.Lock
	// running are the calls that this process has begun.
	running map[callID]running
	head    head
	// weighed is the size of the objects when the budget was last checked.
	weighed int64
	// pruned counts the dropped records that no result has spoken of yet.
	pruned int
}

func newWorkspace(c config, scope sdk.SnapshotScope) *workspace {
	return &workspace{
		tracker: tracker{config: c, root: scope.Root, store: objects.New(scope.Store)},
		dir:     scope.Store, busy: make(chan struct{}, 1), wanted: make(chan struct{}), owner: rand.Text(), running: map[callID]running{},
	}
}

func (w *workspace) close() {
	w.forget()
	w.store.Close()
	w.ownership.Release()
}

// turnPatience is how long another process may keep the store, as it does for a first snapshot.
const turnPatience = 2 * time.Minute

// occupy waits for this process's other requests. The caller then owes a call of leave.
func (w *workspace) occupy(ctx context.Context) error {
	for {
		select {
		case w.busy <- struct{}{}:
			return nil
		case w.wanted <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *workspace) leave() { <-w.busy }

// turn runs do while no other process uses the store. The caller occupies the workspace.
func (w *workspace) turn(ctx context.Context, scope sdk.SnapshotScope, do func() error) error {
	const slice = 200 * time.Millisecond
	lock, err := filelock.Acquire(filepath.Join(w.dir, "lock"), filelock.Exclusive, slice)
	for waited := slice; errors.Is(err, filelock.ErrLocked) && ctx.Err() == nil && waited < turnPatience; waited += slice {
		lock, err = filelock.Acquire(filepath.Join(w.dir, "lock"), filelock.Exclusive, slice)
	}
	if errors.Is(err, filelock.ErrLocked) {
		return sdk.NewError(sdk.ErrSnapshotFailed, "another process keeps the snapshots in %s locked", sdk.Visible(w.dir)).
			WithFix("resume or end that process")
	} else if err != nil {
		return err
	}
	defer lock.Release()

	fresh, err := w.store.Refresh()
	if err == nil && fresh {
		if err = w.reload(); err != nil {
			w.store.Close()
		}
	}
	if err != nil {
		return err
	}
	w.exclude(scope, w.everHidden(scope.Hidden, scope.Patterns))
	// Even after a failure, what was copied need not be copied again.
	if err := do(); err != nil {
		_ = w.store.Flush()
		return err
	}
	return w.store.Flush()
}

// reload starts again from the stored snapshot, since the objects of this process's own may be gone.
func (w *workspace) reload() (err error) {
	w.forget()
	w.head = readHead(w.dir)
	w.snapshot, w.weighed = w.head.snapshot, 0
	w.ownership.Release()
	if w.ownership, err = filelock.Acquire(filepath.Join(w.dir, "owners", w.owner), filelock.Exclusive, time.Second); err != nil {
		return err
	}
	inUse(w.dir)
	return os.MkdirAll(filepath.Join(w.dir, "open"), 0o700)
}

// inUse reports whether a process uses the store in dir, and forgets those that no longer do. The caller has the turn.
func inUse(dir string) (used bool) {
	owners, _ := os.ReadDir(filepath.Join(dir, "owners"))
	for _, owner := range owners {
		if path := filepath.Join(dir, "owners", owner.Name()); filelock.Busy(path) {
			used = true
		} else {
			_ = os.Remove(path)
		}
	}
	return used
}

// look brings the snapshot up to date, and makes it safe to refer to.
func (w *workspace) look(ctx context.Context) error {
	if err := w.update(ctx); err != nil {
		return err
	}
	if err := w.store.Flush(); err != nil {
		return err
	}
	return w.writeHead()
}

// head is what other processes need to know of a store without loading it.
type head struct {
	snapshot objects.Hash
	size     int64
	// used is when the workspace last changed.
	used time.Time
}

func readHead(dir string) (h head) {
	path := filepath.Join(dir, "head")
	data, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err == nil && len(data) == len(h.snapshot)+8 {
		h = head{objects.Hash(data), int64(binary.LittleEndian.Uint64(data[len(h.snapshot):])), info.ModTime()}
	}
	return h
}

// writeHead overwrites the file in place, which needs no room on the disk.
func (w *workspace) writeHead() error {
	now := head{snapshot: w.snapshot, size: w.store.Size()}
	if now.snapshot == w.head.snapshot && now.size == w.head.size {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(w.dir, "head"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(binary.LittleEndian.AppendUint64(bytes.Clone(now.snapshot[:]), uint64(now.size)))
	if err = errors.Join(err, file.Close()); err == nil {
		w.head = now
	}
	return err
}
