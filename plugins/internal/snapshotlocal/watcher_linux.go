package snapshotlocal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// A store through a memory mapping raises no event, but the close that ends the mapping does.
	writeEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	nameEvents  = unix.IN_CREATE | unix.IN_MOVED_TO
	allEvents   = writeEvents | nameEvents | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVED_FROM
)

// localFileSystems change only through this kernel, so that inotify sees everything.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
}

// watcher marks the folders in which something happens as not clean. A folder that it cannot watch is
// never clean. A nil watcher watches nothing.
type watcher struct {
	fd int
	// limit leaves most of the user's allowance of watches to their editor.
	limit int

	mu sync.Mutex
	// folders holds the folders of each watch. A folder that is mounted twice, or has just been renamed, appears twice.
	folders map[int][]*folder
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	allowance, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return &watcher{fd: fd, limit: allowance / 4, folders: map[int][]*folder{}}
}

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// add watches the folder that fd is open on.
func (w *watcher) add(fd int, f *folder) {
	var fs unix.Statfs_t
	if w == nil || f.watch != 0 || unix.Fstatfs(fd, &fs) != nil || !slices.Contains(localFileSystems, uint32(fs.Type)) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.folders) >= w.limit {
		return
	}
	if watch, err := unix.InotifyAddWatch(w.fd, procPath(fd), allEvents|unix.IN_ONLYDIR); err == nil {
		f.watch, w.folders[watch] = watch, append(w.folders[watch], f)
	}
}

// drop stops watching a folder, and those below it.
func (w *watcher) drop(f *folder) {
	if w == nil || f == nil {
		return
	}
	for _, child := range f.children {
		w.drop(child)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if rest := slices.DeleteFunc(w.folders[f.watch], func(other *folder) bool { return other == f }); len(rest) > 0 {
		w.folders[f.watch] = rest
	} else if f.watch != 0 {
		delete(w.folders, f.watch)
		_, _ = unix.InotifyRmWatch(w.fd, uint32(f.watch))
	}
	f.watch = 0
}

// maxReads keeps a job that never stops writing from holding up a drain.
const maxReads = 1024

// drain takes in the events that are waiting. It reports whether it has missed none.
func (w *watcher) drain(seen *activity) bool {
	if w == nil {
		return true
	}
	var buffer [8 << 10]byte
	complete := true
	for range maxReads {
		n, err := unix.Read(w.fd, buffer[:])
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for events := buffer[:n]; len(events) > 0; {
			watch, mask := int(int32(binary.NativeEndian.Uint32(events))), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			complete = complete && mask&unix.IN_Q_OVERFLOW == 0
			w.take(watch, mask, bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"), seen)
			events = events[end:]
		}
	}
	return false
}

func (w *watcher) take(watch int, mask uint32, name []byte, seen *activity) {
	for _, f := range w.folders[watch] {
		seen.events++
		seen.names += int(bit(mask&nameEvents != 0))
		if f.soil(); mask&writeEvents != 0 && f.gap == copied {
			f.suspect(string(name))
		}
		if mask&unix.IN_IGNORED != 0 {
			f.watch = 0
			delete(w.folders, watch)
		}
	}
}

// close does not wait, since the kernel takes milliseconds to close an inotify descriptor.
func (w *watcher) close() {
	if w != nil {
		go func() { _ = unix.Close(w.fd) }()
	}
}
