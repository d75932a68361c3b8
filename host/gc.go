package host

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/host/internal/agenthome"
	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/trust"
	"github.com/cordon/cordon/sdk"
)

// GCOptions choose what [Store.GC] removes.
type GCOptions struct {
	// OlderThan is how long a log, spill or cache must have gone unused.
	OlderThan time.Duration
	// DryRun removes nothing, and returns what would be removed.
	DryRun bool
}

// Garbage is one thing that [Store.GC] removed.
type Garbage struct {
	// Kind is "session", "draft" (a file that a killed process left half made), "spill", "cache", "agent" (the home
	// of a confined agent), "snapshots" (those of one workspace), "owned" (the digests of one workspace's hooks and settings)
	// or "record" (the note that a folder, which is now gone, was once writable).
	Kind string
	Path string
	// Size is in bytes.
	Size int64
}

// candidate is something that may be garbage, if it is old enough.
type candidate struct {
	Garbage
	used   time.Time
	remove func() error
}

// GC removes old logs, snapshots, spills, build caches and agents' homes, sparing those of
// sessions that are open. It goes on after a failure, and returns what it removed as well as the errors.
func (s *Store) GC(ctx context.Context, opts GCOptions) ([]Garbage, error) {
	if opts.OlderThan < 0 {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, "the age %s is negative", opts.OlderThan).
			WithFix("use zero to remove everything that is not in use")
	}
	logs, logsErr := s.logCandidates()
	spills, spillsErr := s.spillCandidates()
	records, recordsErr := s.recordCandidates()
	caches, undoing, workspacesErr := s.workspaceCandidates()
	errs := []error{logsErr, spillsErr, recordsErr, workspacesErr}

	var removed []Garbage
	for _, c := range slices.Concat(logs, s.draftCandidates(), spills, caches, s.agentCandidates(), records, undoing) {
		if ctx.Err() != nil {
			return removed, errCancelled()
		}
		if time.Since(c.used) < opts.OlderThan {
			continue
		}
		if c.Kind == "cache" || c.Kind == "agent" {
			c.Size = treeSize(c.Path)
		}
		var err error
		if !opts.DryRun {
			err = c.remove()
		}
		if err == nil {
			removed = append(removed, c.Garbage)
		} else if !errors.Is(err, sessionlog.ErrLive) && !missing(err) {
			errs = append(errs, err)
		}
	}
	return removed, errors.Join(errs...)
}

func (s *Store) logCandidates() ([]candidate, error) {
	files, err := s.logs().List()
	var found []candidate
	for id, file := range files {
		if !s.logs().Live(id) {
			found = append(found, candidate{Garbage{"session", s.logs().Path(id), file.Size()}, file.ModTime(), func() error { return s.removeSession(id) }})
		}
	}
	slices.SortFunc(found, func(a, b candidate) int { return cmp.Compare(a.Path, b.Path) })
	return found, err
}

// draftAge is far longer than any file takes to write, so that GC never removes a file that is still being written.
const draftAge = time.Hour

func (s *Store) draftCandidates() (found []candidate) {
	drafts := s.logs().Drafts()
	for _, path := range slices.Sorted(maps.Keys(drafts)) {
		if file := drafts[path]; time.Since(file.ModTime()) > draftAge {
			found = append(found, candidate{Garbage{"draft", path, file.Size()}, file.ModTime(), func() error { return os.Remove(path) }})
		}
	}
	return found
}

// workspaceCandidates are what is kept for workspaces with no open session. There are none if the sessions cannot be listed.
func (s *Store) workspaceCandidates() (caches, undoing []candidate, _ error) {
	sessions, err := s.Sessions()
	if err != nil {
		return nil, nil, err
	}
	caches, cachesErr := s.cacheCandidates(sessions)
	snapshots, snapshotsErr := undoCandidates(sessions, "snapshots", policy.SnapshotDir(s.dir), policy.CacheName)
	owned, ownedErr := undoCandidates(sessions, "owned", audit.OwnedDir(s.dir), audit.OwnedName)
	return caches, append(snapshots, owned...), errors.Join(cachesErr, snapshotsErr, ownedErr)
}

func (s *Store) spillCandidates() ([]candidate, error) {
	files, err := capture.List(s.spillDir())
	var found []candidate
	for _, f := range files {
		if !s.logs().Live(f.Session) {
			found = append(found, candidate{Garbage{"spill", f.Path, f.Size}, f.Modified, func() error { return os.Remove(f.Path) }})
		}
	}
	return found, err
}

func (s *Store) cacheCandidates(sessions []SessionInfo) ([]candidate, error) {
	inUse := map[string]bool{}
	for _, session := range sessions {
		if session.Live {
			inUse[policy.CacheName(session.Root)] = true
		}
	}
	dir := policy.CacheDir(s.dir, os.Environ())
	entries, err := os.ReadDir(dir)
	if missing(err) {
		return nil, nil
	}
	var found []candidate
	for _, e := range entries {
		// A cache is named by a hash. Whatever else is here is not Cordon's to remove.
		info, err := e.Info()
		if err == nil && info.IsDir() && !inUse[e.Name()] && len(e.Name()) >= 16 && strings.Trim(e.Name(), "0123456789abcdef") == "" {
			path := filepath.Join(dir, e.Name())
			found = append(found, candidate{Garbage{Kind: "cache", Path: path}, info.ModTime(), func() error { return removeCache(path) }})
		}
	}
	return found, err
}

func (s *Store) agentCandidates() (found []candidate) {
	dir := policy.AgentsDir(s.dir)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && info.IsDir() && !agenthome.InUse(s.dir, e.Name()) {
			path := filepath.Join(dir, e.Name())
			found = append(found, candidate{Garbage{Kind: "agent", Path: path}, info.ModTime(), func() error { return removeCache(path) }})
		}
	}
	return found
}

// recordCandidates never offers the record of a folder that still exists, however old, because what a
// command wrote there is still there.
func (s *Store) recordCandidates() (found []candidate, err error) {
	entries, err := trust.RecordIn(s.dir).Entries()
	for _, entry := range entries {
		_, gone := os.Lstat(entry.Path)
		if info, err := os.Lstat(entry.File); err == nil && missing(gone) {
			found = append(found, candidate{Garbage{Kind: "record", Path: entry.File}, info.ModTime(), func() error { return os.Remove(entry.File) }})
		}
	}
	return found, err
}

// treeSize leaves out what it cannot read.
func treeSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// removeCache first makes read-only folders writable, since Go's module cache has such folders.
// Confined commands can write in the cache, so it follows no link out of it.
func removeCache(dir string) error {
	// A failure here is ignored, because RemoveAll reports whatever it cannot remove.
	_ = os.Chmod(dir, 0o700)
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(path string, e fs.DirEntry, err error) error {
			if err == nil && e.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	return os.RemoveAll(dir)
}
