package nolink

import (
	"cmp"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Folders opens the folder that holds a path, following no link. It keeps those above the last path open,
// since the next is usually nearby, until the process runs another program. A mount on the last path leaves them current.
type Folders []folder

type folder struct {
	// prefix is the folder's path, and ends in a slash.
	prefix string
	fd     int
}

// Holding returns a descriptor for the folder that holds an absolute path, and the path's last name.
// The caller must not close the descriptor.
func (f *Folders) Holding(target string) (dir int, name string, err error) {
	if !path.IsAbs(target) {
		return -1, "", unix.EINVAL
	}
	prefix, name := path.Split(path.Clean(target))
	for len(*f) > 0 && !strings.HasPrefix(prefix, f.last().prefix) {
		_ = unix.Close(f.last().fd)
		*f = (*f)[:len(*f)-1]
	}
	for f.last().prefix != prefix {
		at := f.last()
		next, _, _ := strings.Cut(prefix[len(at.prefix):], "/")
		step := next
		if at.prefix == "" {
			step = "/"
		}
		fd, err := unix.Openat(at.fd, step, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return -1, "", err
		}
		*f = append(*f, folder{prefix[:len(at.prefix)+len(next)+1], fd})
	}
	return f.last().fd, name, nil
}

// Enter takes over a descriptor for a folder, whose path must be the last that [Folders.Holding] was given.
func (f *Folders) Enter(dir string, fd int) { *f = append(*f, folder{path.Clean(dir) + "/", fd}) }

func (f *Folders) last() folder {
	if len(*f) == 0 {
		return folder{fd: unix.AT_FDCWD}
	}
	return (*f)[len(*f)-1]
}

// Open returns an O_PATH descriptor for an absolute path, which is for the link itself if its last name is one. The caller closes it.
func (f *Folders) Open(target string) (int, error) {
	dir, name, err := f.Holding(target)
	if err != nil {
		return -1, err
	}
	return unix.Openat(dir, cmp.Or(name, "."), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// FileType returns the S_IFMT bits of an open file, and those of a link if it cannot tell.
func FileType(fd int) uint32 {
	st := unix.Stat_t{Mode: unix.S_IFLNK}
	_ = unix.Fstat(fd, &st)
	return st.Mode & unix.S_IFMT
}
