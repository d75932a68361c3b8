package lookout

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

// Inotify is the descriptor of an inotify instance that is never waited on.
type Inotify int

// Event is one change. Name is empty for a change to the watched file itself, and if the queue overflowed.
type Event struct {
	Watch int
	Mask  uint32
	Name  string
}

// errBlind means that a path could change without an event.
var errBlind = errors.New("the path cannot be watched")

// localFileSystems change only through this kernel, so that inotify sees everything.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
}

// IsLocal reports whether a path is on a file system of which this kernel makes every change.
func IsLocal(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && slices.Contains(localFileSystems, uint32(fs.Type))
}

// maxWatches leaves most of the user's allowance to their editor.
var maxWatches = sync.OnceValue(func() int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return limit / 8
})

// NewInotify returns an instance with no watches.
func NewInotify() (Inotify, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	return Inotify(fd), err
}

// Add watches for more events at a path, without following a last link, and returns the watch's number.
func (in Inotify) Add(path string, events uint32) (int, error) {
	watch, err := unix.InotifyAddWatch(int(in), path, events|unix.IN_DONT_FOLLOW|unix.IN_MASK_ADD)
	if err != nil {
		return 0, err
	}
	if watch > maxWatches() || !IsLocal(path) {
		return 0, errBlind
	}
	return watch, nil
}

// Any takes every event that is waiting, and reports whether any matters, or whether some could not be read.
func (in Inotify) Any(matters func(Event) bool) (found bool) {
	var buf [4 << 10]byte
	for {
		n, err := unix.Read(int(in), buf[:])
		if err != nil {
			return found || !errors.Is(err, unix.EAGAIN)
		}
		for events := buf[:n]; len(events) > 0 && !found; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			found = matters(Event{
				Watch: int(int32(binary.NativeEndian.Uint32(events))), Mask: binary.NativeEndian.Uint32(events[4:]),
				Name: string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")),
			})
			events = events[end:]
		}
	}
}

// Close does not wait, since the kernel takes milliseconds over it.
func (in Inotify) Close() { go func() { _ = unix.Close(int(in)) }() }
