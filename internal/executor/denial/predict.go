package denial

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// predict says what a call would do outside the sandbox: have an effect, fail, or neither.
func (j *Judge) predict(c Call) (effect bool, errno syscall.Errno) {
	switch c.Op {
	case sdk.OpRead:
		errno = j.predictOpen(c)
	case sdk.OpMkdir:
		errno = j.predictNew(c.Target, true)
	case sdk.OpSymlink, sdk.OpMknod:
		errno = cmp.Or(j.predictNew(c.Target, false), when(c.Device && j.User.UID != 0, syscall.EPERM))
	case sdk.OpBind:
		if errno = j.predictNew(c.Target, false); errno == syscall.EEXIST {
			errno = syscall.EADDRINUSE
		}
	case sdk.OpLink:
		errno = j.predictLink(c)
	case sdk.OpUnlink, sdk.OpRmdir:
		errno = j.predictRemove(c)
	case sdk.OpRename:
		return j.predictRename(c)
	default:
		errno = j.predictChange(c)
	}
	return errno == 0, errno
}

func when(condition bool, errno syscall.Errno) syscall.Errno {
	if condition {
		return errno
	}
	return 0
}

// existing looks at a target that must be there.
func (j *Judge) existing(t Target) (Node, syscall.Errno) {
	node, errno := j.Disk.Lstat(t.Path)
	return node, cmp.Or(errno, when((t.Slash || t.Dot) && node.Type != Dir, syscall.ENOTDIR))
}

func (j *Judge) predictOpen(c Call) syscall.Errno {
	path := c.Target.Path
	node, errno := j.existing(c.Target)
	switch {
	case c.Create && c.Target.Slash:
		return syscall.EISDIR
	case c.Create && errno == syscall.ENOENT && !c.Target.Dot:
		return j.predictNew(c.Target, false)
	case errno != 0:
		return errno
	case c.Create && c.Exclusive:
		return syscall.EEXIST
	case c.Directory && node.Type != Dir:
		return syscall.ENOTDIR
	case c.Temporary:
		return j.Disk.Access(path, MayWrite|MaySearch)
	case node.Type == Symlink:
		return syscall.ELOOP
	case node.Type == Socket:
		return syscall.ENXIO
	case node.Type == Dir && (c.Write || c.Create || c.Truncate):
		return syscall.EISDIR
	}
	var want Permission
	if c.Read {
		want |= MayRead
	}
	if c.Write || c.Truncate {
		want |= MayWrite
	}
	return j.Disk.Access(path, want)
}

// predictNew is for any call that adds a name to a folder.
func (j *Judge) predictNew(t Target, folder bool) syscall.Errno {
	switch _, errno := j.Disk.Lstat(t.Path); {
	case errno == 0:
		return syscall.EEXIST
	case errno != syscall.ENOENT, t.Dot, t.Slash && !folder:
		return errno
	case sdk.Within(t.Path, "/proc"):
		return syscall.ENOENT
	case sdk.Within(t.Path, "/sys") && !folder:
		return syscall.EACCES
	}
	return j.Disk.Access(filepath.Dir(t.Path), MayWrite|MaySearch)
}

// mayRemove checks the permissions for taking a name out of its folder.
func (j *Judge) mayRemove(path string, node Node) syscall.Errno {
	parent, errno := j.Disk.Lstat(filepath.Dir(path))
	return cmp.Or(errno,
		j.Disk.Access(filepath.Dir(path), MayWrite|MaySearch),
		when(parent.Sticky && !j.owns(node) && !j.owns(parent), syscall.EPERM),
		when(node.Type == Dir && node.Dev != parent.Dev, syscall.EBUSY))
}

func (j *Judge) owns(node Node) bool { return j.User.UID == 0 || j.User.UID == node.UID }

func (j *Judge) isEmpty(dir string) bool { return len(j.Disk.Names(dir, 1)) == 0 }

// sameVolume reports whether two names are in folders of one file system.
func (j *Judge) sameVolume(a, b string) (bool, syscall.Errno) {
	dirA, errnoA := j.Disk.Lstat(filepath.Dir(a))
	dirB, errnoB := j.Disk.Lstat(filepath.Dir(b))
	return dirA.Dev == dirB.Dev, cmp.Or(errnoA, errnoB, when(dirA.Type != Dir || dirB.Type != Dir, syscall.ENOTDIR))
}

func (j *Judge) predictRemove(c Call) syscall.Errno {
	node, errno := j.existing(c.Target)
	if errno = cmp.Or(errno, j.mayRemove(c.Target.Path, node)); errno != 0 {
		return errno
	}
	if c.Op == sdk.OpUnlink {
		return when(node.Type == Dir, syscall.EISDIR)
	}
	return cmp.Or(when(c.Target.Dot, syscall.EINVAL), when(node.Type != Dir, syscall.ENOTDIR),
		when(!j.isEmpty(c.Target.Path), syscall.ENOTEMPTY))
}

func (j *Judge) predictLink(c Call) syscall.Errno {
	node, errno := j.existing(c.Source)
	if c.Source.Unlinked {
		node, errno = Node{Type: File, UID: j.User.UID}, 0
	}
	same, volumeErrno := j.sameVolume(c.Source.Path, c.Target.Path)
	// Distributions set fs.protected_hardlinks, under which only a file that one could change can be linked.
	linkable := j.owns(node) || node.Type == File && j.Disk.Access(c.Source.Path, MayRead|MayWrite) == 0
	return cmp.Or(errno, j.predictNew(c.Target, false), volumeErrno, when(!same, syscall.EXDEV),
		when(node.Type == Dir || !linkable, syscall.EPERM))
}

func (j *Judge) predictRename(c Call) (bool, syscall.Errno) {
	from, to := c.Source.Path, c.Target.Path
	same, errno := j.sameVolume(from, to)
	source, sourceErrno := j.existing(c.Source)
	target, targetErrno := j.Disk.Lstat(to)
	replaces := targetErrno == 0
	if targetErrno == syscall.ENOENT && !c.Exchange {
		targetErrno = 0
	}
	slashed := source
	if c.Exchange {
		slashed = target
	}
	errno = cmp.Or(errno, when(!same, syscall.EXDEV), when(c.Source.Dot || c.Target.Dot, syscall.EBUSY), sourceErrno, targetErrno,
		when(replaces && c.NoReplace, syscall.EEXIST), when(c.Target.Slash && slashed.Type != Dir, syscall.ENOTDIR))
	if errno != 0 || replaces && source.Ino == target.Ino {
		return false, errno
	}

	errno = cmp.Or(when(sdk.Within(to, from), syscall.EINVAL), when(sdk.Within(from, to), syscall.ENOTEMPTY), j.mayMove(from, to, source))
	switch {
	case !replaces:
		errno = cmp.Or(errno, j.Disk.Access(filepath.Dir(to), MayWrite|MaySearch))
	case c.Exchange:
		errno = cmp.Or(errno, j.mayMove(to, from, target))
	case source.Type == Dir:
		errno = cmp.Or(errno, j.mayRemove(to, target), when(target.Type != Dir, syscall.ENOTDIR), when(!j.isEmpty(to), syscall.ENOTEMPTY))
	default:
		errno = cmp.Or(errno, j.mayRemove(to, target), when(target.Type == Dir, syscall.EISDIR))
	}
	return errno == 0, errno
}

// mayMove also checks that a folder which gets a new parent is writable, because its ".." entry must change.
func (j *Judge) mayMove(from, to string, node Node) syscall.Errno {
	errno := j.mayRemove(from, node)
	if errno == 0 && node.Type == Dir && filepath.Dir(from) != filepath.Dir(to) {
		return j.Disk.Access(from, MayWrite)
	}
	return errno
}

// predictChange is for the calls that change a file in place.
func (j *Judge) predictChange(c Call) syscall.Errno {
	path := c.Target.Path
	node, errno := j.existing(c.Target)
	if errno != 0 {
		return errno
	}
	owner := when(!j.owns(node), syscall.EPERM)
	switch c.Op {
	case sdk.OpTruncate:
		return cmp.Or(when(node.Type == Dir, syscall.EISDIR), when(node.Type != File, syscall.EINVAL), j.Disk.Access(path, MayWrite))
	case sdk.OpChmod:
		return cmp.Or(when(node.Type == Symlink, syscall.EOPNOTSUPP), owner)
	case sdk.OpChown:
		sameOwner := c.UID == -1 || c.UID == node.UID
		ownGroup := c.GID == -1 || c.GID == node.GID || slices.Contains(j.User.Groups, c.GID)
		return cmp.Or(owner, when(j.User.UID != 0 && (!sameOwner || !ownGroup), syscall.EPERM))
	case sdk.OpUtimes:
		if c.Now && owner != 0 {
			return j.Disk.Access(path, MayWrite)
		}
	case sdk.OpXattr:
		missing := when(c.Remove && !j.Disk.HasAttribute(path, c.Attribute), syscall.ENODATA)
		switch namespace, _, _ := strings.Cut(c.Attribute, "."); namespace {
		case "user":
			return cmp.Or(when(node.Type != File && node.Type != Dir, syscall.EPERM), j.Disk.Access(path, MayWrite), missing)
		case "trusted", "security":
			return cmp.Or(when(j.User.UID != 0, syscall.EPERM), missing)
		case "system":
			return cmp.Or(owner, missing)
		}
		return syscall.EOPNOTSUPP
	}
	return owner
}
