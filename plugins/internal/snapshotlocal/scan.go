//go:build linux || darwin

package snapshotlocal

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	leased "github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
)

const (
	// maxDepth bounds the descriptors that a scan or an undo holds, and the length of a path.
	maxDepth = 128
	// smallFile is the size up to which a file is read whole.
	smallFile = 256 << 10
	// longScan is the number of paths from which speed matters more than memory.
	longScan = 2000
	cacheTag = "Signature: 8a477f597d28d172789f06886806bc55"
)

// scan is one pass over the folders that are not clean. It works from handles, and follows no link.
type scan struct {
	*tracker
	ctx context.Context
	// workers has room for each goroutine that may work beside the caller's.
	workers chan struct{}
	paths   atomic.Int64
	long    atomic.Bool
	// held is the size of the last snapshot's files, and of those that this scan has added. refused says that one did not fit.
	held    atomic.Int64
	refused atomic.Bool
}

// folder lists the folder that fd is open on into f, and closes fd. old is the hash of its last listing.
func (s *scan) folder(fd int, path string, f *folder, old objects.Hash) error {
	dir := os.NewFile(uintptr(fd), path)
	defer func() { _ = dir.Close() }()
	// Add the watch before listing the folder, so that no change can fall between the two.
	s.watcher.add(fd, f)
	names, err := s.names(dir)
	if err != nil {
		return err
	}
	// Without the last listing, every file is read again.
	previous, _ := readListing(s.store, old)
	list, children, sum := make(listing, len(names)), map[string]*folder{}, totals{}
	var below errgroup.Group
	for i, name := range names {
		var st unix.Stat_t
		if failed := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); failed != nil {
			// The entry is gone, or is something like a dead mount. That must not fail the snapshot of everything else.
			list[i] = entry{name: name, kind: regular}
			if err = list[i].missed(failed); err != nil {
				break
			}
			continue
		}
		at, was := join(path, name), previous.find(name)
		if slices.Contains(s.excluded.ignored, at) {
			continue
		}
		e := &list[i]
		if *e = entryOf(name, &st); f.gap != copied {
			e.gap = f.gap
		} else if s.hides(at, idOf(&st), e.kind == directory) {
			e.gap = hidden
		}
		switch {
		case e.kind == directory:
			var child *folder
			if child, err = s.descend(&below, fd, at, f, e, was, idOf(&st)); child != nil {
				children[name] = child
			}
		case e.gap == copied:
			err = s.copy(fd, e, was, f.written[name])
			sum.add(totals{bytes: e.size * int64(bit(e.kind == regular && e.gap == copied)), linked: int64(bit(e.linked))})
		}
		if err != nil {
			break
		}
	}
	err = errors.Join(err, below.Wait())
	for name, child := range f.children {
		if children[name] != child {
			s.watcher.drop(child)
		}
	}
	if f.children = children; err != nil {
		return err
	}

	sum.paths = int64(len(names))
	// Nothing watches inside a folder that was not listed, but its stamp tells of some changes.
	f.clean = f.watch != 0 && !slices.ContainsFunc(list, entry.opaque)
	for _, child := range children {
		sum.add(child.totals)
		f.clean = f.clean && child.clean
	}
	f.totals, f.written = sum, nil
	f.hash, err = list.put(s.store)
	return err
}

func (s *scan) hides(path string, id fileID, folder bool) bool {
	return slices.Contains(s.excluded.hidden, path) || slices.Contains(s.excluded.hiddenIDs, id) || s.wasHidden(path, id) ||
		len(s.excluded.patterns) > 0 && matchesAny(s.excluded.patterns, filepath.Join(s.root, path), folder)
}

func (s *scan) names(dir *os.File) (names []string, _ error) {
	for {
		more, err := dir.Readdirnames(1024)
		names = append(names, more...)
		seen := s.paths.Add(int64(len(more)))
		if seen > longScan && !s.long.Swap(true) {
			debug.SetGCPercent(scanGC)
		}
		switch {
		case seen > s.MaxFiles:
			return nil, errCrowded
		case s.ctx.Err() != nil:
			return nil, s.ctx.Err()
		case errors.Is(err, io.EOF), errors.Is(err, unix.ENOENT):
			slices.Sort(names)
			return names, nil
		case err != nil:
			return nil, err
		}
	}
}

// descend fills in the entry of a subfolder, perhaps later and in the group. It returns nil if the folder cannot be listed.
func (s *scan) descend(group *errgroup.Group, parentFD int, path string, parent *folder, e *entry, was entry, id fileID) (*folder, error) {
	f := parent.children[e.name]
	if f != nil && f.id == id && f.clean && (f.gap == e.gap || f.gap == rebuildable && e.gap == copied) {
		e.gap, e.hash, e.stamp = f.gap, f.hash, stamp{inode: e.inode}
		return f, nil
	}
	if strings.Count(path, "/") >= maxDepth {
		e.gap = tooDeep
		return nil, nil
	}
	fd, err := unix.Openat(parentFD, e.name, folderFlags, 0)
	var st unix.Stat_t
	if err == nil {
		// Looking up "." takes the right to search, which listing alone does not.
		if err = unix.Fstatat(fd, ".", &st, 0); err != nil {
			_ = unix.Close(fd)
		}
	}
	if err != nil {
		return nil, e.missed(err)
	}
	if idOf(&st) != id && s.hides(path, idOf(&st), true) {
		e.gap = hidden
	}
	// A folder that has been copied before is always copied. Otherwise a command could plant a cache
	// tag in it, and then destroy its content beyond undo.
	if e.gap == copied && !was.recorded() && s.canBeRebuilt(fd, path, e.name) {
		e.gap = rebuildable
	}
	if f == nil || f.id != idOf(&st) || f.gap != e.gap {
		f = &folder{parent: parent, id: idOf(&st), gap: e.gap}
	}
	e.stamp = stamp{inode: st.Ino}
	list := func() error {
		err := s.folder(fd, path, f, was.listing())
		e.hash = f.hash
		return err
	}
	select {
	case s.workers <- struct{}{}:
		group.Go(func() error {
			defer func() { <-s.workers }()
			return list()
		})
		return f, nil
	default:
		return f, list()
	}
}

// missed takes in why an entry could not be opened. It returns the error if the fault is not the entry's own.
func (e *entry) missed(err error) error {
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		return err
	case errors.Is(err, unix.ENOENT):
		*e = entry{}
	default:
		e.gap = unreadable
	}
	return nil
}

func (s *scan) canBeRebuilt(fd int, path, name string) bool {
	// Nothing in .git counts as rebuildable, since a branch may have any name, such as that of a build folder.
	if strings.Contains("/"+path+"/", "/.git/") {
		return false
	}
	if slices.Contains(s.SkipFolders, name) {
		return true
	}
	var st unix.Stat_t
	if unix.Fstatat(fd, "CACHEDIR.TAG", &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	tag, err := openRegular(fd, "CACHEDIR.TAG", &st)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(tag) }()
	start := make([]byte, len(cacheTag))
	_, _ = io.ReadFull(descriptor(tag), start)
	return string(start) == cacheTag
}

// openFile follows no link, and never waits on a FIFO, which the file may just have become. It does wait for a lease to end.
func openFile(dir int, name string, access int) (int, error) {
	return leased.Patiently(func() (int, error) {
		return unix.Openat(dir, name, access|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	})
}

// openRegular opens a regular file for reading.
func openRegular(dir int, name string, st *unix.Stat_t) (int, error) {
	fd, err := openFile(dir, name, unix.O_RDONLY)
	if err != nil {
		return -1, err
	}
	if err = unix.Fstat(fd, st); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = unix.EINVAL
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}

// descriptor reads a file, and spares it the cost of an [os.File].
type descriptor int

// readError is a failure of the workspace's file, and not of the store.
type readError struct{ error }

func (d descriptor) Read(p []byte) (int, error) {
	switch n, err := unix.Read(int(d), p); {
	case errors.Is(err, unix.EINTR):
		return 0, nil
	case err != nil:
		return 0, readError{err}
	case n == 0:
		return 0, io.EOF
	default:
		return n, nil
	}
}

var buffers = sync.Pool{New: func() any { return new([smallFile]byte) }}

// copy stores a file's content or a link's target, unless the last snapshot has it.
func (s *scan) copy(dir int, e *entry, was entry, written bool) error {
	had := was.kind == e.kind && was.gap == copied
	switch {
	case had && was.stamp == e.stamp && !was.racy && !written && s.store.Has(was.hash):
		e.hash = was.hash
		return nil
	case e.size > s.MaxFileMiB*mib:
		e.gap = tooLarge
		return nil
	case e.kind == regular && !s.admit(e.size, was.size*int64(bit(had))):
		e.gap = overBudget
		return nil
	}
	e.racy = racy(e.changed)
	if e.kind == regular && e.size == 0 {
		return nil
	}
	buffer := buffers.Get().(*[smallFile]byte)
	defer buffers.Put(buffer)
	if e.kind == symlink {
		n, err := unix.Readlinkat(dir, e.name, buffer[:])
		if err != nil {
			return e.missed(err)
		}
		e.hash, err = s.store.Put(buffer[:n])
		return err
	}

	var st unix.Stat_t
	fd, err := openRegular(dir, e.name, &st)
	if err != nil {
		return e.missed(err)
	}
	defer func() { _ = unix.Close(fd) }()
	if slices.Contains(s.excluded.hiddenIDs, idOf(&st)) {
		e.gap = hidden
		return nil
	}
	// A file that changes from here on gets a stamp other than the entry's, so the next scan reads it again.
	if e.size > smallFile {
		e.hash, err = s.copyLarge(fd, *e, was)
	} else if n, failed := io.ReadFull(descriptor(fd), buffer[:e.size]); !errors.As(failed, new(readError)) {
		e.hash, err = s.store.Put(buffer[:n])
	} else {
		err = failed
	}
	if errors.As(err, new(readError)) {
		e.gap, e.hash, err = unreadable, objects.Hash{}, nil
	}
	return errors.Join(err, s.ctx.Err())
}

func (s *scan) copyLarge(fd int, e, was entry) (objects.Hash, error) {
	if sameFile(e, was) {
		// It is most likely unchanged, and need not be written out to learn so.
		h, _, err := objects.SumOf(io.Discard, io.LimitReader(descriptor(fd), e.size))
		if err != nil || s.store.Has(h) {
			return h, err
		}
		if _, err := unix.Seek(fd, 0, io.SeekStart); err != nil {
			return h, readError{err}
		}
	}
	h, _, err := s.store.PutFrom(io.LimitReader(descriptor(fd), e.size))
	return h, err
}

// admit finds room for a file that takes the place of a copy of the size had. One snapshot may fill half of the
// budget, so that both ends of a call fit. The last tenth of that is for small files, which large ones cannot crowd out.
func (s *scan) admit(size, had int64) bool {
	room := s.BudgetMiB * mib / 2
	if size > smallFile {
		room -= room / 10
	}
	if size > had && s.held.Add(size-had) > room {
		s.held.Add(had - size)
		s.refused.Store(true)
		return false
	}
	return true
}

// racy reports whether a file could change now and keep the change time that it has.
func racy(changed int64) bool {
	tick := 50 * time.Millisecond
	if changed%int64(10*time.Millisecond) == 0 {
		// A round time suggests a file system that counts in hundredths, or in pairs of seconds.
		tick = 3 * time.Second
	}
	return time.Since(time.Unix(0, changed)) <= tick
}
