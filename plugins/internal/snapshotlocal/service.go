//go:build linux || darwin

package snapshotlocal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// maxIdle bounds the workspaces that stay watched with no call in them.
const maxIdle = 8

// replyFirst is how long the work that follows a reply waits, so that the call's result reaches its caller first.
const replyFirst = time.Millisecond

// service is the seam.
type service struct {
	config

	tidying sync.WaitGroup

	mu sync.Mutex
	// workspaces is in order of use, with the most recently used last.
	workspaces []*workspace
}

func newService(c config) (sdk.Snapshot, error) { return &service{config: c}, nil }

// in runs do during a turn at the scope's workspace.
func (s *service) in(ctx context.Context, scope sdk.SnapshotScope, do func(*workspace) error) error {
	w := s.borrow(scope)
	defer s.giveBack(w)
	if err := w.occupy(ctx); err != nil {
		return coded(err, scope)
	}
	defer w.leave()
	return coded(w.turn(ctx, scope, func() error { return do(w) }), scope)
}

func coded(err error, scope sdk.SnapshotScope) error {
	if _, has := errors.AsType[*sdk.Error](err); err == nil || has {
		return err
	}
	failed := sdk.NewError(sdk.ErrSnapshotFailed, "the workspace or its snapshots could not be read or written").WithCause(err)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return failed.WithFix("make room on the disk of %s; earlier snapshots are intact", sdk.Visible(scope.Store))
	}
	return failed
}

func (s *service) borrow(scope sdk.SnapshotScope) *workspace {
	s.mu.Lock()
	defer s.mu.Unlock()
	var w *workspace
	if i := slices.IndexFunc(s.workspaces, func(w *workspace) bool { return w.dir == scope.Store && w.root == scope.Root }); i >= 0 {
		w = s.workspaces[i]
		s.workspaces = slices.Delete(s.workspaces, i, i+1)
	} else {
		w = newWorkspace(s.config, scope)
	}
	w.users++
	s.workspaces = append(s.workspaces, w)
	return w
}

func (s *service) giveBack(w *workspace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.users--
	idle := func(w *workspace) bool { return w.users == 0 && len(w.running) == 0 }
	if i := slices.IndexFunc(s.workspaces, idle); i >= 0 && len(s.workspaces) > maxIdle {
		s.workspaces[i].close()
		s.workspaces = slices.Delete(s.workspaces, i, i+1)
	}
}

func (s *service) Prepare(ctx context.Context, scope sdk.SnapshotScope) error {
	return s.in(ctx, scope, func(w *workspace) error {
		if err := w.look(ctx); err != nil {
			return err
		}
		sweep := filepath.Join(w.dir, "sweep")
		if _, err := os.Lstat(sweep); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		dropped, err := w.prune(w.BudgetMiB*mib, "")
		w.leavePruned(dropped)
		return errors.Join(err, os.Remove(sweep))
	})
}

func (s *service) Begin(ctx context.Context, req sdk.BeginRequest) error {
	return s.in(ctx, req.Scope, func(w *workspace) error { return w.begin(ctx, req) })
}

func (s *service) End(ctx context.Context, scope sdk.SnapshotScope, call int64) (record sdk.Record, err error) {
	id := callID{scope.Session, call}
	w := s.borrow(scope)
	if err := w.occupy(ctx); err != nil {
		s.giveBack(w)
		return record, coded(err, scope)
	}
	conclude := func(ctx context.Context, do func() error) error {
		defer s.giveBack(w)
		defer w.leave()
		return coded(w.turn(ctx, scope, do), scope)
	}
	begun, known := w.running[id]
	delete(w.running, id)
	// Most calls change nothing, and their result need not wait for the disk.
	if known && w.quietSince(begun) {
		record = begun.public(nil, nil)
		record.Pruned, w.pruned = w.pruned, 0
		s.tidying.Go(func() {
			select {
			case <-time.After(replyFirst):
			case <-w.wanted:
			}
			_ = conclude(context.WithoutCancel(ctx), func() error {
				defer func() { w.leavePruned(w.tidy("")) }()
				return os.Remove(w.openPath(id))
			})
		})
		return record, nil
	}
	err = conclude(ctx, func() error {
		if !known {
			w.top.soilAll(true)
		} else if !begun.NoCommand {
			w.doubtLinks(begun.activity)
		}
		record, err = w.end(ctx, id)
		return err
	})
	return record, err
}

// Close waits for what has outlived its request.
func (s *service) Close() error {
	s.tidying.Wait()
	return nil
}

func (s *service) Records(ctx context.Context, req sdk.RecordsRequest) (records []sdk.Record, err error) {
	err = s.in(ctx, req.Scope, func(w *workspace) error {
		records, err = w.show(ctx, req)
		return err
	})
	return records, err
}

func (s *service) Undo(ctx context.Context, req sdk.UndoRequest) (result sdk.UndoResult, err error) {
	err = s.in(ctx, req.Scope, func(w *workspace) error {
		result, err = w.undo(ctx, req)
		return err
	})
	return result, err
}
