//go:build unix

package sessionlog

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openFlags keep a link or a FIFO in a log's place from redirecting or hanging the open.
const openFlags = unix.O_NOFOLLOW | unix.O_NONBLOCK

func tryLock(f *os.File, kind lockKind) error {
	how := unix.LOCK_SH
	if kind == exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return errLocked
	}
	return err
}

// unlock cannot fail on a descriptor that holds a lock.
func unlock(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_UN) }
