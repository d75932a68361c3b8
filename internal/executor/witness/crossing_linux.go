package witness

import (
	"crypto/rand"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/sdk"
)

// The kernel fails a rename or a link between two mounts with EXDEV, even if both are the runner's mounts of one file
// system. The witness makes such a call itself, on the same two folders as the host has them.
//
// It never moves a folder. A process that had the folder open would keep it on its old mount, and could walk from there
// to a protected path beneath the mounts that cover it. So a rename is made as a link and an unlink: the kernel links no
// folder, whatever another thread has put in the file's place.

// cross answers a permitted rename or link.
func (c call) cross(asked denial.Call) answer {
	if filepath.Dir(asked.Source.Path) == filepath.Dir(asked.Target.Path) {
		return proceed
	}
	if c.joinsPlaces(asked) {
		c.noteCrossing(asked)
		return answer{errno: unix.EXDEV}
	}
	if asked.Source.Reopened {
		return proceed
	}
	from, to := c.sideOf(asked.Source.Path), c.sideOf(asked.Target.Path)
	defer func() { closeAll(from.inside, from.outside, to.inside, to.outside) }()
	if from.inside < 0 || to.inside < 0 || from.status.Mnt_id == to.status.Mnt_id {
		return proceed
	}
	if mount := from.findOutside(); mount == 0 || mount != to.findOutside() {
		// Either the call fails outside the sandbox too, or one of the folders exists only in the sandbox.
		return proceed
	}
	plain := !asked.Exchange && !asked.Source.Slash && !asked.Source.Dot && !asked.Target.Slash && !asked.Target.Dot
	// Programs try one file to learn whether two places are on one disk, and then move folders between them.
	policy := c.judge.Policy
	plain = plain && (asked.Op == sdk.OpLink || policy.Decide(asked.Source.Path).Path == policy.Decide(asked.Target.Path).Path)
	err := error(unix.EXDEV)
	if plain && from.isOpen() && to.isOpen() {
		err = c.asCaller(func() error {
			if asked.Op == sdk.OpLink {
				return from.linkAs(to, to.name)
			}
			return from.move(to, !asked.NoReplace)
		})
	}
	if errors.Is(err, unix.EXDEV) {
		c.noteCrossing(asked)
	}
	return result(err)
}

// joinsPlaces reports whether a call could leave one file with a name in each of two writable places. A later
// command that may write to only one of them, as after a grant has ended, could then change the other.
func (c call) joinsPlaces(asked denial.Call) bool {
	from, to := c.judge.Policy.Decide(asked.Source.Path), c.judge.Policy.Decide(asked.Target.Path)
	// A command that may write to one of these places may write to all of them, so they count as one place.
	own := func(r sdk.Rule) bool {
		return r.Source == sdk.SourceWorkspace || r.Source == sdk.SourceCache || r.Source == sdk.SourceWorktree
	}
	if from.Path == to.Path || own(from) && own(to) {
		return false
	}
	var source unix.Stat_t
	if unix.Lstat(asked.Source.Path, &source) != nil {
		// An open file may have lost this name, and have another.
		return asked.Source.Reopened
	}
	touches := func(s sdk.Source) bool { return from.Source == s || to.Source == s }
	// A folder may hold linked files. Programs move folders out of the temp folders every day, and any command may write there.
	mayBeLinked := source.Nlink > 1
	if source.Mode&unix.S_IFMT == unix.S_IFDIR {
		mayBeLinked = touches(sdk.SourceWritable)
	}
	return asked.Op == sdk.OpLink || mayBeLinked || asked.Exchange || touches(sdk.SourceGrant)
}

// side is a name in a folder, with handles on that folder in the command's view and in the host's. Each is -1 if there is none.
type side struct {
	dir, name       string
	inside, outside int
	status          unix.Statx_t
}

func (c call) sideOf(path string) *side {
	s := &side{dir: filepath.Dir(path), name: filepath.Base(path), inside: -1, outside: -1}
	if fd, err := c.openExactly(s.dir, unix.O_DIRECTORY); err == nil {
		s.inside = fd
		s.status, _ = statHandle(fd)
	}
	return s
}

// findOutside opens the very same folder as the host has it, and returns the id of its mount there, or zero.
func (s *side) findOutside() uint64 {
	fd, err := unix.Openat2(unix.AT_FDCWD, s.dir, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return 0
	}
	s.outside = fd
	found, err := statHandle(fd)
	if err != nil || !isSameInode(found, s.status) {
		return 0
	}
	return found.Mnt_id
}

func isSameInode(a, b unix.Statx_t) bool {
	return a.Ino == b.Ino && a.Dev_major == b.Dev_major && a.Dev_minor == b.Dev_minor
}

// isOpen reports whether the runner's mounts let the name change: its folder is writable, and nothing is mounted on it.
// No command can make that untrue later, since it cannot mount, and only the witness renames a mount point.
func (s *side) isOpen() bool {
	var fs unix.Statfs_t
	if unix.Fstatfs(s.inside, &fs) != nil || fs.Flags&unix.ST_RDONLY != 0 {
		return false
	}
	entry, err := s.entry()
	return errors.Is(err, unix.ENOENT) || err == nil && entry.Mnt_id == s.status.Mnt_id
}

func (s *side) entry() (st unix.Statx_t, err error) {
	err = unix.Statx(s.inside, s.name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_MNT_ID, &st)
	return st, err
}

func (s *side) linkAs(to *side, name string) error {
	return unix.Linkat(s.outside, s.name, to.outside, name, 0)
}

// move returns EXDEV for what cannot be linked.
func (s *side) move(to *side, replace bool) error {
	if err := unix.Faccessat(s.outside, ".", unix.W_OK, unix.AT_EACCESS); err != nil {
		return err
	}
	source, err := s.entry()
	if err != nil {
		return err
	}
	name := to.name
	if target, err := to.entry(); err == nil && replace {
		if isSameInode(source, target) {
			return nil
		}
		name = ".cordon-" + rand.Text()
	}
	err = s.linkAs(to, name)
	switch {
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EMLINK), errors.Is(err, unix.EOPNOTSUPP):
		return unix.EXDEV
	case err != nil:
		return err
	}
	// The old target goes last, so that a failure loses nothing.
	if err = unix.Unlinkat(s.outside, s.name, 0); err == nil && name != to.name {
		err = unix.Renameat(to.outside, name, to.outside, to.name)
		if err != nil && unix.Linkat(to.outside, name, s.outside, s.name, 0) != nil {
			return err
		}
	}
	if err != nil {
		_ = unix.Unlinkat(to.outside, name, 0)
	}
	return err
}
