//go:build linux || darwin

package snapshotlocal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// fileID names a file, whatever it is called.
type fileID struct{ device, inode uint64 }

func idOf(st *unix.Stat_t) fileID { return fileID{uint64(st.Dev), st.Ino} } //nolint:unconvert // Dev is narrower on macOS.

// totals sum up what lies in a folder.
type totals struct {
	// bytes is the size of the files that are copied, and linked counts those of them that have other names.
	paths, bytes, linked int64
}

func (t *totals) add(more totals) {
	t.paths, t.bytes, t.linked = t.paths+more.paths, t.bytes+more.bytes, t.linked+more.linked
}

// folder is all that stays in memory of a folder between scans. Its entries are in the store.
type folder struct {
	parent   *folder
	children map[string]*folder
	id       fileID
	gap      gap
	// watch is zero if the folder is not watched.
	watch int
	// clean says that nothing in the folder, or below it, can have changed since it was listed.
	clean bool
	// written names the files that must be read again, whatever their stamps say.
	written map[string]bool
	hash    objects.Hash
	totals
}

func (f *folder) soil() {
	for ; f != nil; f = f.parent {
		f.clean = false
	}
}

func (f *folder) suspect(name string) {
	if f.written == nil {
		f.written = map[string]bool{}
	}
	f.written[name] = true
	f.soil()
}

// soilAll marks folders as not clean, so that the next scan lists them: either every folder, or every
// folder whose content is copied.
func (f *folder) soilAll(skippedToo bool) {
	if f != nil && (skippedToo || f.gap == copied) {
		f.clean = false
		for _, child := range f.children {
			child.soilAll(skippedToo)
		}
	}
}

// tracker keeps a snapshot of one workspace up to date.
type tracker struct {
	config
	root  string
	store *objects.Store

	// snapshot is the latest. While top is nil it only spares the next scan from reading unchanged files.
	snapshot objects.Hash
	top      *folder
	watcher  *watcher
	excluded exclusions
	// activity counts what the watcher has reported.
	activity activity
	// crowded is when a scan last found too many paths.
	crowded time.Time
}

// activity counts events, and those among them that gave something a name.
type activity struct{ events, names int }

// exclusions are the paths that are hidden or ignored, relative to the root, and the files that lie there.
type exclusions struct {
	hidden, ignored []string
	hiddenIDs       []fileID
	patterns        []sdk.Pattern
	// former are the files that have ever lain at the hidden paths.
	former []hiddenFile
}

func (t *tracker) exclude(scope sdk.SnapshotScope, former []hiddenFile) {
	now := exclusions{former: former, patterns: scope.Patterns}
	for _, path := range scope.Hidden {
		var st unix.Stat_t
		if unix.Lstat(path, &st) == nil {
			now.hiddenIDs = append(now.hiddenIDs, idOf(&st))
		}
	}
	now.hidden, now.ignored = within(t.root, scope.Hidden), within(t.root, slices.Concat(scope.Ignored, []string{scope.Store}))
	if was := t.excluded; !slices.Equal(was.hidden, now.hidden) || !slices.Equal(was.ignored, now.ignored) ||
		!reflect.DeepEqual(was.patterns, now.patterns) ||
		!slices.Equal(was.hiddenIDs, now.hiddenIDs) || !slices.EqualFunc(was.former, now.former, hiddenFile.equal) {
		t.top.soilAll(true)
	}
	t.excluded = now
}

// within returns those of the paths that lie in root, relative to it.
func within(root string, paths []string) (inside []string) {
	for _, path := range paths {
		if sdk.Within(path, root) {
			inside = append(inside, cmp.Or(strings.TrimPrefix(path[len(root):], "/"), "."))
		}
	}
	return inside
}

// forget drops all but the snapshot, so that the next scan lists every folder.
func (t *tracker) forget() {
	t.watcher.close()
	t.top, t.watcher = nil, nil
}

// suspect has the next scan read a file, whatever its stamp says.
func (t *tracker) suspect(path string) {
	names := strings.Split(path, "/")
	f := t.top
	for _, name := range names[:len(names)-1] {
		if f != nil {
			f = f.children[name]
		}
	}
	if f != nil {
		f.suspect(names[len(names)-1])
	}
}

// listen takes in what the watcher has seen.
func (t *tracker) listen() {
	if !t.watcher.drain(&t.activity) {
		t.top.soilAll(true)
	}
}

// doubtLinks has the next scan look everywhere, if a hard link may have been written through since
// then. The watcher reports such a write only in the link's own folder, and the link may be gone again.
func (t *tracker) doubtLinks(since activity) {
	t.listen()
	if t.top != nil && (t.activity.names != since.names || t.activity.events != since.events && t.top.linked > 0) {
		t.top.soilAll(false)
	}
}

// crowdedPause spares each call in an oversized workspace the scan that would find it so again.
const crowdedPause = 30 * time.Second

var errCrowded = errors.New("too many paths")

// update brings the snapshot up to date.
func (t *tracker) update(ctx context.Context) error {
	err := errCrowded
	if time.Since(t.crowded) > crowdedPause {
		if err = t.tryUpdate(ctx); errors.Is(err, errCrowded) && t.MaxFiles >= defaults().MaxFiles {
			t.crowded = time.Now()
		}
	}
	if err != nil {
		t.forget()
	}
	if errors.Is(err, errCrowded) {
		return sdk.NewError(sdk.ErrSnapshotFailed, "the workspace holds over %d paths", t.MaxFiles).
			WithFix("choose a smaller workspace, or raise max_files in the snapshot plugin's config")
	}
	return err
}

// unchanged reports whether the watcher vouches for the snapshot.
func (t *tracker) unchanged() bool {
	t.listen()
	var st unix.Stat_t
	return t.top != nil && t.top.clean && unix.Lstat(t.root, &st) == nil && idOf(&st) == t.top.id
}

func (t *tracker) tryUpdate(ctx context.Context) error {
	if t.unchanged() {
		return nil
	}
	if t.watcher == nil && t.Watch {
		t.watcher = newWatcher()
	}
	s, err := t.scanOnce(ctx)
	// Files that were renamed or replaced were counted twice against the budget, so some may have been
	// refused needlessly. The true total is known now.
	if err == nil && s.refused.Load() && t.top.bytes < s.held.Load() {
		t.top.soilAll(false)
		_, err = t.scanOnce(ctx)
	}
	return err
}

func (t *tracker) scanOnce(ctx context.Context) (*scan, error) {
	s := &scan{tracker: t, ctx: ctx, workers: make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)-1)}
	defer func() {
		if s.long.Load() {
			debug.SetGCPercent(idleGC)
			// An idle process would keep the scan's garbage for minutes.
			go debug.FreeOSMemory()
		}
	}()
	previous, _ := readListing(t.store, t.snapshot)
	old := previous.find(".")
	s.held.Store(old.size)

	fd, err := openRoot(t.root)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", t.root, err)
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	if t.top == nil || t.top.id != idOf(&st) {
		t.watcher.drop(t.top)
		t.top = &folder{id: idOf(&st)}
	}
	if t.top.gap = copied; s.hides(".", t.top.id, true) {
		t.top.gap = hidden
	}
	if err := s.folder(fd, ".", t.top, old.listing()); err != nil {
		return nil, err
	}
	if t.top.paths > t.MaxFiles {
		return nil, errCrowded
	}
	root := entryOf(".", &st)
	root.gap, root.hash, root.stamp = t.top.gap, t.top.hash, stamp{inode: st.Ino, size: t.top.bytes}
	t.snapshot, err = listing{root}.put(t.store)
	return s, err
}

const folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
