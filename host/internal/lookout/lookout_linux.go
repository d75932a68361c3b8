package lookout

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/internal/linux/mountwatch"
)

const (
	entryEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ATTRIB
	// A write through a memory mapping raises no event until the file is closed.
	contentEvents = entryEvents | unix.IN_MODIFY | unix.IN_CLOSE_WRITE
)

// Lookout watches a set of paths until one changes. It is safe for concurrent use. Nil is never quiet.
type Lookout struct {
	mu sync.Mutex
	// open is nil once something has changed.
	open    *descriptors
	cleanup runtime.Cleanup
	// folders has the watch of each folder that holds a watched name, or zero if the folder is missing.
	folders map[string]int
	names   map[entry]bool
	// whole are the watches of which every event counts.
	whole map[int]bool
}

// entry is a name in a watched folder. The name is case-folded, because the folder may ignore case.
type entry struct {
	watch int
	name  string
}

type descriptors struct {
	inotify *Inotify
	mounts  mountwatch.Watch
}

func (d *descriptors) close() {
	d.inotify.Close()
	d.mounts.Close()
}

// openDescriptors returns nil if the kernel has none to give.
func openDescriptors() *descriptors {
	inotify, err := NewInotify()
	if err != nil {
		return nil
	}
	mounts, err := mountwatch.Start()
	if err != nil {
		inotify.Close()
		return nil
	}
	return &descriptors{inotify, mounts}
}

// New returns a lookout that watches nothing yet, or nil. One that is dropped without being closed closes itself.
func New() *Lookout {
	open := openDescriptors()
	if open == nil {
		return nil
	}
	l := &Lookout{open: open, folders: map[string]int{}, names: map[entry]bool{}, whole: map[int]bool{}}
	l.cleanup = runtime.AddCleanup(l, (*descriptors).close, l.open)
	return l
}

// Name watches which file is at an absolute path, if any, and with what permissions. The path must have no link before its last name.
func (l *Lookout) Name(path string) {
	l.whileQuiet(func() bool { return l.watchName(path) })
}

// Contents is [Lookout.Name], and also watches a file's bytes and link count, or a folder's entries.
func (l *Lookout) Contents(path string) {
	l.whileQuiet(func() bool {
		if !l.watchName(path) {
			return false
		}
		watch, err := l.open.inotify.Add(path, contentEvents)
		l.whole[watch] = true
		return err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
	})
}

// watchName starts from the top, so that a folder on the way cannot be replaced unseen.
func (l *Lookout) watchName(path string) bool {
	dir := filepath.Dir(path)
	if dir == path {
		return filepath.IsAbs(path)
	}
	watch, known := l.folders[dir]
	if !known {
		if !l.watchName(dir) {
			return false
		}
		var err error
		if watch, err = l.open.inotify.Add(dir, entryEvents|unix.IN_ONLYDIR); err != nil && !holdsNothing(dir) {
			return false
		}
		l.folders[dir] = watch
	}
	l.names[entry{watch, identity.Fold(filepath.Base(path))}] = true
	return true
}

func holdsNothing(path string) bool {
	info, err := os.Lstat(path)
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || err == nil && info.Mode().IsRegular()
}

// Quiet reports whether nothing that is watched has changed since it was named. Once false, it stays false.
func (l *Lookout) Quiet() bool {
	return l.whileQuiet(func() bool {
		return !l.open.mounts.Changed() && !l.open.inotify.Any(func(e Event) bool {
			return e.Name == "" || l.whole[e.Watch] || l.names[entry{e.Watch, identity.Fold(e.Name)}]
		})
	})
}

// Close ends the watch.
func (l *Lookout) Close() { l.whileQuiet(func() bool { return false }) }

// whileQuiet calls stays unless the watch has ended, and ends it if that returns false.
func (l *Lookout) whileQuiet(stays func() bool) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open != nil && !stays() {
		l.cleanup.Stop()
		l.open.close()
		l.open, l.folders, l.names, l.whole = nil, nil, nil, nil
	}
	return l.open != nil
}
