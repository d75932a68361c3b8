package lookout

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Folders watches the entries of many folders. Unlike a [Lookout], it goes on after a change.
// Add is safe for concurrent use. Nil watches nothing, and has always changed.
type Folders struct {
	open    *descriptors
	cleanup runtime.Cleanup
	// blind is set for good once some folder could not be watched.
	blind atomic.Bool

	mu sync.Mutex
	// dirs are the watched folders, by the number of each one's watch. It is nil once the watch is closed.
	dirs map[int]string
}

// NewFolders returns a watch on no folder yet. One that is dropped without being closed closes itself.
func NewFolders() *Folders {
	f := &Folders{open: openDescriptors()}
	if f.blind.Store(f.open == nil); f.open != nil {
		f.dirs, f.cleanup = map[int]string{}, runtime.AddCleanup(f, (*descriptors).close, f.open)
	}
	return f
}

// Add watches one more folder. Call it before listing the folder, so that no change falls between the two.
func (f *Folders) Add(dir string) {
	if f == nil || f.blind.Load() {
		return
	}
	watch, err := f.open.inotify.Add(dir, entryEvents|unix.IN_ONLYDIR)
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP) {
		f.blind.Store(true)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dirs[watch] = dir
}

// Changed reports whether, since it was last asked, a mount or a folder has changed, or another entry that matters.
// An entry has arrived if it was made in dir or moved there.
func (f *Folders) Changed(matters func(dir, name string, arrived bool) bool) bool {
	if f == nil || f.blind.Load() {
		f.Close()
		return true
	}
	return f.open.mounts.Changed() || f.open.inotify.Any(func(e Event) bool {
		dir, known := f.dirs[e.Watch]
		return e.Mask&unix.IN_ISDIR != 0 || e.Name == "" || !known || matters(dir, e.Name, e.Mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0)
	})
}

// Close ends the watch.
func (f *Folders) Close() {
	if f != nil && f.dirs != nil {
		f.blind.Store(true)
		f.cleanup.Stop()
		f.open.close()
		f.dirs = nil
	}
}
