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

// Inotify is a set of watches, with a queue of their events that is never waited on. The lock of [instance] guards it.
type Inotify struct {
	// masks has the events that it wants of each watch.
	masks  map[int]uint32
	events []Event
	// lost says that some events are not in the queue.
	lost bool
}

// instance is the one inotify instance of the process, since a user may have only 128. It is open while it has users.
var instance struct {
	sync.Mutex
	fd    int
	users []*Inotify
}

// maxQueued is the kernel's usual limit on a queue.
const maxQueued = 16 << 10

// Event is one change. Name is empty for a change to the watched file itself.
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

// NewInotify returns a set with no watches.
func NewInotify() (*Inotify, error) {
	instance.Lock()
	defer instance.Unlock()
	if len(instance.users) == 0 {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return nil, err
		}
		instance.fd = fd
	}
	// Hand out the waiting events first, so that the new set gets none that happened before it existed.
	distribute()
	in := &Inotify{masks: map[int]uint32{}}
	instance.users = append(instance.users, in)
	return in, nil
}

// Add watches for more events at a path, without following a last link, and returns the watch's number.
func (in *Inotify) Add(path string, events uint32) (int, error) {
	watch, count, err := in.add(path, events)
	if err == nil && (count > maxWatches() || !IsLocal(path)) {
		return 0, errBlind
	}
	return watch, err
}

func (in *Inotify) add(path string, events uint32) (watch, count int, err error) {
	instance.Lock()
	defer instance.Unlock()
	if in.masks == nil {
		return 0, 0, os.ErrClosed
	}
	if watch, err = unix.InotifyAddWatch(instance.fd, path, events|unix.IN_DONT_FOLLOW|unix.IN_MASK_ADD); err != nil {
		return 0, 0, err
	}
	// The kernel sends the last two events without being asked.
	in.masks[watch] |= events&unix.IN_ALL_EVENTS | unix.IN_IGNORED | unix.IN_UNMOUNT
	return watch, len(in.masks), nil
}

// distribute moves what the kernel has queued to the queues of those who want it.
func distribute() {
	var buf [4 << 10]byte
	for {
		n, err := unix.Read(instance.fd, buf[:])
		if err != nil {
			if !errors.Is(err, unix.EAGAIN) {
				deliver(Event{Mask: unix.IN_Q_OVERFLOW})
			}
			return
		}
		for events := buf[:n]; len(events) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			deliver(Event{
				Watch: int(int32(binary.NativeEndian.Uint32(events))), Mask: binary.NativeEndian.Uint32(events[4:]),
				Name: string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")),
			})
			events = events[end:]
		}
	}
}

func deliver(e Event) {
	for _, in := range instance.users {
		switch wanted := in.masks[e.Watch]&e.Mask != 0; {
		case e.Mask&unix.IN_Q_OVERFLOW != 0, wanted && len(in.events) == maxQueued:
			in.events, in.lost = nil, true
		case wanted && !in.lost:
			in.events = append(in.events, e)
		}
		if e.Mask&unix.IN_IGNORED != 0 {
			delete(in.masks, e.Watch)
		}
	}
}

// Any takes every event that is waiting, and reports whether any matters, or whether some were lost.
func (in *Inotify) Any(matters func(Event) bool) bool {
	instance.Lock()
	closed := in.masks == nil
	if !closed {
		distribute()
	}
	events, lost := in.events, in.lost
	in.events, in.lost = nil, false
	instance.Unlock()
	return closed || lost || slices.ContainsFunc(events, matters)
}

// Close ends the watches that no other set has. It must be called only once.
func (in *Inotify) Close() {
	instance.Lock()
	defer instance.Unlock()
	masks := in.masks
	in.masks, in.events = nil, nil
	if instance.users = slices.DeleteFunc(instance.users, func(user *Inotify) bool { return user == in }); len(instance.users) == 0 {
		// Closing takes the kernel milliseconds, so it is done in the background.
		go func(fd int) { _ = unix.Close(fd) }(instance.fd)
		return
	}
	for watch := range masks {
		if !slices.ContainsFunc(instance.users, func(user *Inotify) bool { return user.masks[watch] != 0 }) {
			_, _ = unix.InotifyRmWatch(instance.fd, uint32(watch))
			// Each removal is an event, and thousands of them would overflow the queue of the others.
			distribute()
		}
	}
}
