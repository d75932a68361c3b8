//go:build linux || darwin

package snapshotlocal

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// draftPrefix starts the name of a file that an undo is still writing.
const draftPrefix = ".cordon-undo-"

var errChanged = errors.New("it changed while the undo ran")

// applier carries out a plan. It works from handles, follows no link, and writes through no existing file but a git config.
type applier struct {
	*plan
	top int
	// failed are the paths whose steps have failed.
	failed map[string]bool
}

// apply reports whether every step succeeded. Everything is put back before anything is removed,
// so that a kill leaves too much in the workspace, and not too little.
func (p *plan) apply(root string) bool {
	if p.root == nil {
		return true
	}
	a := &applier{plan: p, failed: map[string]bool{}}
	var err error
	if a.top, err = openRoot(root); a.check(p.root, err) {
		defer func() { _ = unix.Close(a.top) }()
		for _, pass := range []func(int, *step){a.restore, a.move, a.finish} {
			pass(a.top, p.root)
		}
	}
	p.result.Changes = slices.DeleteFunc(p.result.Changes, func(c sdk.Change) bool { return a.failedAt(c.Path) })
	return len(a.failed) == 0
}

func (a *applier) failedAt(path string) bool {
	for ; len(a.failed) > 0 && !a.failed[path] && path != "."; path = filepath.Dir(path) {
	}
	return a.failed[path]
}

func (a *applier) check(s *step, err error) bool {
	if err != nil && !a.failed[s.path] {
		a.failed[s.path] = true
		a.leave(s.path, sdk.OmittedFailed, err.Error())
	}
	return err == nil
}

// within opens the folder with that inode at a step's name, and runs a pass on the steps inside.
func (a *applier) within(dir int, s *step, pass func(int, *step)) {
	if len(s.steps) == 0 || a.failed[s.path] {
		return
	}
	fd, err := openFolder(dir, s.name, s.now.inode)
	if !a.check(s, err) {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	if slices.ContainsFunc(s.steps, func(inner *step) bool { return inner.action > setMode }) {
		defer lend(fd)()
	}
	for _, inner := range s.steps {
		pass(fd, inner)
	}
}

func openFolder(dir int, name string, inode uint64) (int, error) {
	fd, err := unix.Openat(dir, name, folderFlags, 0)
	var st unix.Stat_t
	if err == nil && (unix.Fstat(fd, &st) != nil || st.Ino != inode) {
		_ = unix.Close(fd)
		return -1, errChanged
	}
	return fd, err
}

// lend makes a read-only folder writable for its owner, and returns a function that restores its mode.
func lend(dir int) func() {
	var st unix.Stat_t
	if superuser || unix.Fstat(dir, &st) != nil || st.Mode&0o200 != 0 || unix.Fchmod(dir, modeOf(&st)|0o200) != nil {
		return func() {}
	}
	return func() { _ = unix.Fchmod(dir, modeOf(&st)) }
}

// openParent opens the folder that holds a path.
func openParent(top int, path string) (int, error) {
	dir, err := unix.Openat(top, ".", folderFlags, 0)
	names := strings.Split(path, "/")
	for _, name := range names[:len(names)-1] {
		if outer := dir; err == nil {
			dir, err = unix.Openat(outer, name, folderFlags, 0)
			_ = unix.Close(outer)
		}
	}
	return dir, err
}

// chmodAt sets the mode of a step's folder, which need not be readable.
func chmodAt(root string, s *step, mode uint32) error {
	top, err := openRoot(root)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(top) }()
	dir, err := openParent(top, s.path)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(dir) }()
	return chmodFolder(dir, s.name, s.now.inode, mode)
}

// still returns an error unless the name holds what the plan saw there.
func still(dir int, s *step) error {
	var st unix.Stat_t
	var found entry
	if err := unix.Fstatat(dir, s.name, &st, unix.AT_SYMLINK_NOFOLLOW); err == nil {
		found = entryOf(s.name, &st)
	} else if !errors.Is(err, unix.ENOENT) {
		return err
	}
	if found.kind == directory && s.now.kind == directory && found.inode == s.now.inode {
		return nil
	}
	// Replacing one of a file's names moves the change time of the others.
	if !sameFile(found, s.now) || found.changed != s.now.changed && !s.now.linked {
		return errChanged
	}
	return nil
}

// restore is the first pass: it makes files, links and folders.
func (a *applier) restore(dir int, s *step) {
	switch {
	case s.action == rewrite:
		a.check(s, a.rewrite(dir, s))
	case s.action == put && s.want.kind == directory:
		a.check(s, a.makeFolder(dir, s))
	case s.action == put:
		a.check(s, a.putFile(dir, s))
		return
	}
	a.within(dir, s, a.restore)
}

// clear frees a step's name.
func (a *applier) clear(dir int, s *step) error {
	if err := still(dir, s); err != nil || s.now.kind == absent {
		return err
	}
	if s.now.recorded() {
		a.within(dir, s, a.finish)
	}
	if !s.aside {
		return unlink(dir, s)
	}
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s.undone-%d", s.name[:min(len(s.name), 200)], n)
		path := join(filepath.Dir(s.path), name)
		if !a.fence.allowsAll(path) {
			return errors.New("it has no copy, and the policy does not let it be moved aside")
		}
		if err := renameToNew(dir, s.name, dir, name); !errors.Is(err, unix.EEXIST) {
			if err == nil {
				a.leave(s.path, sdk.OmittedMovedAside, path)
			}
			return err
		}
	}
}

func unlink(dir int, s *step) error {
	if s.now.kind == directory {
		return unix.Unlinkat(dir, s.name, unix.AT_REMOVEDIR)
	}
	return unix.Unlinkat(dir, s.name, 0)
}

// makeFolder leaves the folder private. The last pass gives it its mode.
func (a *applier) makeFolder(dir int, s *step) error {
	err := a.clear(dir, s)
	if err == nil {
		err = unix.Mkdirat(dir, s.name, 0o700)
	}
	var st unix.Stat_t
	if err == nil {
		err = unix.Fstatat(dir, s.name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	s.now = entryOf(s.name, &st)
	return err
}

// putFile writes a file or a link under another name, and renames it into place.
func (a *applier) putFile(dir int, s *step) error {
	draft := draftPrefix + rand.Text()[:12]
	err := a.draft(dir, draft, s)
	switch {
	case err != nil:
	case s.aside || s.now.kind == directory || s.now.kind == absent:
		if err = a.clear(dir, s); err == nil {
			err = renameToNew(dir, draft, dir, s.name)
		}
	default:
		if err = still(dir, s); err == nil {
			err = unix.Renameat(dir, draft, dir, s.name)
		}
	}
	if err != nil {
		_ = unix.Unlinkat(dir, draft, 0)
	}
	return err
}

func (a *applier) draft(dir int, name string, s *step) error {
	if s.want.kind == symlink {
		target, err := a.store.Get(s.want.hash)
		if err == nil {
			err = unix.Symlinkat(string(target), dir, name)
		}
		if err == nil && superuser {
			_ = unix.Fchownat(dir, name, int(s.want.uid), int(s.want.gid), unix.AT_SYMLINK_NOFOLLOW)
		}
		return err
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), s.path)
	if err = a.store.CopyTo(file, s.want.hash); err == nil {
		err = setAccess(fd, s.want)
	}
	// Only a file that was deleted gets its old time back. A file that was changed gets the present
	// time, or a build would think that its outputs were up to date.
	if err == nil && s.now.kind == absent {
		modified := unix.NsecToTimespec(s.want.modified)
		_ = unix.UtimesNanoAt(dir, name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
	}
	return errors.Join(err, file.Close())
}

// setAccess gives a file its owner and group, where the user may, and its mode.
func setAccess(fd int, want entry) error {
	if unix.Fchown(fd, int(want.uid), int(want.gid)) != nil {
		// If the owner could not be restored, the setuid and setgid bits would give another account's
		// rights than before, so drop them.
		want.mode &^= unix.S_ISUID | unix.S_ISGID
	}
	return unix.Fchmod(fd, want.mode)
}

func (a *applier) rewrite(dir int, s *step) error {
	content, err := a.store.Get(s.want.hash)
	if err != nil {
		return err
	}
	fd, err := openFile(dir, s.name, unix.O_WRONLY)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), s.path)
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil && entryOf(s.name, &st).stamp != s.now.stamp {
		err = errChanged
	}
	if err == nil {
		// Blank lines cover the rest of the old text, so that git never reads a mixture of the two.
		_, err = file.WriteAt(append(content, bytes.Repeat([]byte{'\n'}, max(int(st.Size)-len(content), 0))...), 0)
	}
	if err == nil {
		err = file.Truncate(int64(len(content)))
	}
	return errors.Join(err, file.Close())
}

// entered reports whether the steps inside are still to be visited after the first pass.
func (s *step) entered() bool { return s.action != put || s.want.kind == directory }

// move is the second pass: it renames back what has no copy.
func (a *applier) move(dir int, s *step) {
	if s.action != moveBack {
		if s.entered() {
			a.within(dir, s, a.move)
		}
		return
	}
	from, err := openParent(a.top, s.from.path)
	if err == nil {
		defer func() { _ = unix.Close(from) }()
		defer lend(from)()
		err = still(from, s.from)
	}
	if err == nil {
		err = renameToNew(from, s.from.name, dir, s.name)
	}
	a.check(s, err)
}

// finish is the last pass: it removes what the call made, and gives folders their modes.
func (a *applier) finish(dir int, s *step) {
	if !s.entered() {
		return
	}
	a.within(dir, s, a.finish)
	switch {
	case a.failed[s.path]:
	case s.action == remove:
		if a.check(s, still(dir, s)) {
			a.check(s, unlink(dir, s))
		}
	case s.action == setMode || s.action == put:
		fd, err := openFolder(dir, s.name, s.now.inode)
		if a.check(s, err) {
			a.check(s, errors.Join(setAccess(fd, s.want), unix.Close(fd)))
		}
	}
}
