//go:build linux || darwin

package hostfs

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/plugins/internal/files"
)

// store puts content at p in one step: in place of old, or as a new file if old is nil.
func (p *place) store(ctx context.Context, content []byte, old *regular) error {
	dir, name := p.dir(), p.name()
	mode := uint32(0o666) // less the umask
	if old != nil {
		// A rename needs no permission on the file, but a file marked read-only should stay as it is.
		if err := unix.Faccessat(dir, name, unix.W_OK, 0); err != nil {
			return err
		}
		mode = 0o600
	}
	if p.rehearsal {
		return unix.Faccessat(dir, ".", unix.W_OK, 0)
	}
	d, err := newDraft(dir, mode)
	if err != nil {
		return err
	}
	defer d.discard()
	if _, err := d.file.Write(content); err != nil {
		return err
	}
	if old != nil {
		if err := inherit(d.fd, old); err != nil {
			return err
		}
	}
	if err := errors.Join(d.file.Sync(), ctx.Err()); err != nil {
		return err
	}
	if err := d.publish(name, old); errors.Is(err, unix.EEXIST) && old == nil {
		return files.CheckObserved(p.path(), "", "")
	} else if errors.Is(err, unix.EEXIST) {
		return files.Stale(p.path())
	} else if err != nil {
		return err
	}
	syncDir(dir)
	return nil
}

// draft is a file being written. Where the system allows, it has no name until
// it is whole, so that a crash leaves nothing behind.
type draft struct {
	file    *os.File
	dir, fd int
	name    string
}

func draftName() string { return ".cordon-" + rand.Text()[:12] + ".tmp" }

func newDraft(dir int, mode uint32) (*draft, error) {
	d := &draft{dir: dir}
	var err error
	if d.fd, err = openUnnamed(dir, mode); err != nil {
		d.name = draftName()
		if d.fd, err = openAt(dir, d.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode); err != nil {
			return nil, err
		}
	}
	d.file = os.NewFile(uintptr(d.fd), d.name)
	return d, nil
}

// publish gives the draft its name. It fails with EEXIST if what is there is no longer old.
func (d *draft) publish(name string, old *regular) error {
	if d.name == "" {
		if old == nil {
			return nameUnnamed(d.fd, d.dir, name)
		}
		temp := draftName()
		if err := nameUnnamed(d.fd, d.dir, temp); err != nil {
			return err
		}
		d.name = temp
	}
	defer lockFolder(d.dir)()
	// The sync took long enough for another program to have saved the file.
	var now unix.Stat_t
	err := unix.Fstatat(d.dir, name, &now, unix.AT_SYMLINK_NOFOLLOW)
	if (err == nil) != (old != nil) || (old != nil && stampOf(&now) != old.stamp()) {
		return unix.EEXIST
	}
	if err := unix.Renameat(d.dir, d.name, d.dir, name); err != nil {
		return err
	}
	d.name = ""
	return nil
}

// folderPatience bounds the wait for a folder's lock, which any command that can read the folder may hold for ever.
const folderPatience = time.Second

// lockFolder makes the last look at a file and the rename one step, among all of Cordon's processes, whichever
// user and state folder they have. Where the lock cannot be had it goes on without, and the host's own lock remains.
func lockFolder(dir int) (unlock func()) {
	fd, err := openAt(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return func() {}
	}
	deadline := time.Now().Add(folderPatience)
	for errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) && time.Now().Before(deadline) {
		time.Sleep(2 * time.Millisecond)
	}
	return func() { _ = unix.Close(fd) }
}

func (d *draft) discard() {
	_ = d.file.Close() // what was published has been synced
	if d.name != "" {
		_ = unix.Unlinkat(d.dir, d.name, 0)
	}
}

// inherit gives fd the mode of old, and as far as this user may its owner and attributes.
func inherit(fd int, old *regular) error {
	mode := uint32(old.stat.Mode) & 0o7777
	if unix.Fchown(fd, int(old.stat.Uid), int(old.stat.Gid)) != nil {
		_ = unix.Fchown(fd, -1, int(old.stat.Gid))
		mode &^= unix.S_ISUID | unix.S_ISGID // they would now grant this user's rights
	}
	copyAttributes(fd, old.fd)
	return unix.Fchmod(fd, mode)
}

// copyAttributes carries over access lists and labels, but not capabilities, which any write drops.
func copyAttributes(to, from int) {
	if size, err := unix.Flistxattr(from, nil); err != nil || size == 0 {
		return
	}
	buf := make([]byte, 64<<10)
	n, err := unix.Flistxattr(from, buf)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(string(buf[:n]), "\x00") {
		if n, err := unix.Fgetxattr(from, name, buf); err == nil && name != "security.capability" {
			_ = unix.Fsetxattr(to, name, buf[:n], 0)
		}
	}
}

// syncDir makes a new name durable. The change has happened by now, so it is not an error if the folder
// cannot be synced.
func syncDir(dir int) {
	if fd, err := openAt(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
		_ = unix.Fsync(fd)
		_ = unix.Close(fd)
	}
}
