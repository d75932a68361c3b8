package witness

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/sdk"
)

// maxLocks bounds the lent lock files that a command holds at one time.
const maxLocks = 256

// isLock recognises a lock file, which git later renames into place. Access to another git's lock file
// would therefore give a command a way into the real file.
func isLock(path string) bool { return strings.HasSuffix(path, ".lock") }

// mayTouch reports whether a lent name is not a lock file, or is a lock that this command made.
func (g *gitWork) mayTouch(path string) bool {
	if !isLock(path) {
		return true
	}
	now, err := os.Lstat(path)
	if own := g.locks[path]; err == nil && own != nil {
		made, err := own.Stat()
		return err == nil && os.SameFile(now, made)
	}
	return errors.Is(err, unix.ENOENT)
}

func (g *gitWork) forgetLock(path string) {
	if own := g.locks[path]; own != nil {
		_ = own.Close()
	}
	delete(g.locks, path)
}

// releaseLocks removes those that the command left, which would block git outside the sandbox.
func (g *gitWork) releaseLocks() {
	for path := range g.locks {
		if g.mayTouch(path) {
			_ = remove(path, 0)
		}
		g.forgetLock(path)
	}
}

// lend opens a lent file, and hands it to the caller.
func (c call) lend(path string, flags int) (_ answer, answered bool) {
	if isLock(path) && (flags&exclusive != exclusive || len(c.git.locks) >= maxLocks) {
		return answer{}, false
	}
	const kept = unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC | unix.O_APPEND
	var file *os.File
	if err := c.asCaller(func() (err error) {
		file, err = openRegular(path, flags&kept)
		return err
	}); err != nil {
		return result(err), true
	}
	sent := c.hand(int(file.Fd()), flags)
	if !isLock(path) {
		_ = file.Close()
		return sent, true
	}
	// Holding a handle keeps the inode's number from being reused for another lock file. An O_PATH
	// handle is used, because an open file would block a lease.
	handle, err := openPath(unix.AT_FDCWD, ownPath(int(file.Fd())))
	_ = file.Close()
	if err == nil {
		c.git.forgetLock(path)
		c.git.locks[path] = os.NewFile(uintptr(handle), path)
	}
	return sent, true
}

// changeLent returns what makes a call on a lent name, or nil for a call that git has no need of.
func (c call) changeLent(p sdk.Policy, target gitcheck.File, asked denial.Call) func() error {
	path, source := target.Path, asked.Source.Path
	switch op := asked.Op; {
	case !c.git.mayTouch(path):
	case op == sdk.OpUnlink:
		return func() error {
			defer c.git.forgetLock(path)
			return remove(path, 0)
		}
	case op == sdk.OpRmdir:
		return func() error { return remove(path, unix.AT_REMOVEDIR) }
	case op == sdk.OpMkdir && target.MayBeFolder():
		return func() error {
			return inFolder(path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o777) })
		}
	case op == sdk.OpRename && !isLock(path) && c.git.mayTouch(source) && gitcheck.Find(p, source).MayBecome(target):
		return func() error {
			err := move(asked)
			if err == nil {
				c.git.forgetLock(source)
			}
			return err
		}
	case op == sdk.OpChmod:
		return onFile(path, func(fd int) error { return unix.Fchmod(fd, asked.Mode&0o777) })
	case op == sdk.OpUtimes && asked.Now:
		return onFile(path, func(fd int) error { return unix.Futimes(fd, nil) })
	}
	return nil
}
