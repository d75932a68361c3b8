package hostfs

import (
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// searchOnly opens a folder as a handle, with no need for permission to list it.
const searchOnly = unix.O_PATH

// procMounted is needed because only /proc lets an ordinary user name an open file.
var procMounted = sync.OnceValue(func() bool { return unix.Access("/proc/self/fd", unix.X_OK) == nil })

func openUnnamed(dir int, mode uint32) (int, error) {
	if !procMounted() {
		return -1, unix.ENOTSUP
	}
	return openAt(dir, ".", unix.O_TMPFILE|unix.O_WRONLY, mode)
}

// nameUnnamed fails with EEXIST if the name is taken.
func nameUnnamed(fd, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), dir, name, unix.AT_SYMLINK_FOLLOW)
}
