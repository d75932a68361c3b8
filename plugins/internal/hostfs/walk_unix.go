//go:build linux || darwin

package hostfs

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	leased "github.com/cordon/cordon/internal/regular"
)

// maxLinks is the kernel's own limit on symbolic links in one path.
const maxLinks = 40

// place is where a path led: open handles on the folders that exist, and the names after them.
type place struct {
	// dirs[0] is "/", and dirs[i+1] is names[i] in dirs[i].
	dirs  []int
	names []string
	// rest is the file's own name, after those of any folders that are missing.
	// It is empty when the path names a folder.
	rest []string
	// exists says that the whole path does.
	exists bool
	// err is why the walk stopped early. It is returned only after the policy check, so that it reveals
	// nothing about a hidden folder.
	err error
	// rehearsal makes create and store stop before they change anything.
	rehearsal bool
}

func (p *place) dir() int     { return p.dirs[len(p.dirs)-1] }
func (p *place) name() string { return p.rest[len(p.rest)-1] }

// join returns the canonical path of the handles, followed by more.
func (p *place) join(more ...string) string {
	return path.Join("/", strings.Join(p.names, "/"), strings.Join(more, "/"))
}

func (p *place) path() string { return p.join(p.rest...) }

// leave closes every handle past the first n.
func (p *place) leave(n int) {
	for _, fd := range p.dirs[n:] {
		_ = unix.Close(fd)
	}
	p.dirs, p.names = p.dirs[:n], p.names[:max(n-1, 0)]
}

func (p *place) close() { p.leave(0) }

// enter steps into a folder. It fails on a link.
func (p *place) enter(name string) error {
	fd, err := openAt(p.dir(), name, searchOnly|unix.O_DIRECTORY, 0)
	if err == nil {
		p.dirs, p.names = append(p.dirs, fd), append(p.names, name)
	}
	return err
}

// walk resolves an absolute path. It stops at a link that the policy hides.
func walk(abs string, f fence) (*place, error) {
	root, err := openAt(unix.AT_FDCWD, "/", searchOnly|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	p := &place{dirs: []int{root}}
	todo := strings.Split(abs, "/")
	for links := 0; len(todo) > 0; {
		name := todo[0]
		switch name {
		case "..":
			p.leave(max(len(p.dirs)-1, 1))
			fallthrough
		case "", ".":
			todo = todo[1:]
			continue
		}
		err := p.enter(name)
		if err == nil {
			todo = todo[1:]
			continue
		}
		if !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP) {
			return p.stop(todo, err), nil
		}
		target, err := readlinkAt(p.dir(), name)
		switch links++; {
		case errors.Is(err, unix.EINVAL) && len(todo) == 1:
			p.rest, p.exists = todo, true
			return p, nil
		case errors.Is(err, unix.EINVAL):
			// The name is either a file, or a folder that has just replaced a link.
			if p.enter(name) != nil {
				return p.stop(todo, unix.ENOTDIR), nil
			}
			todo = todo[1:]
			continue
		case err != nil:
			return p.stop(todo, err), nil
		case links > maxLinks || f.hides(p.join(name)):
			return p.stop(todo[:1], unix.ELOOP), nil
		case path.IsAbs(target):
			p.leave(1)
		}
		todo = append(strings.Split(target, "/"), todo[1:]...)
	}
	p.exists = true
	return p, nil
}

// stop ends the walk at todo[0]. Missing names are not an error if creating them would lead to a file.
func (p *place) stop(todo []string, err error) *place {
	creatable := errors.Is(err, unix.ENOENT)
	for _, name := range todo {
		if name == ".." {
			// As in the kernel, nothing leads back out of a folder that is not there.
			creatable = false
			break
		}
		if name != "" && name != "." {
			p.rest = append(p.rest, name)
		}
	}
	if last := todo[len(todo)-1]; creatable && (last == "" || last == ".") {
		p.err = unix.EISDIR
	} else if !creatable {
		p.err = err
	}
	return p
}

// openAt opens one name, and never through a link.
func openAt(dir int, name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// openToRead never waits on a FIFO, and does wait for a lease to end.
func openToRead(dir int, name string) (int, error) {
	return leased.Patiently(func() (int, error) { return openAt(dir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0) })
}

func readlinkAt(dir int, name string) (string, error) {
	var buf [maxPath]byte
	n, err := unix.Readlinkat(dir, name, buf[:])
	if err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}
