package filelock

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// hold takes a write lock that belongs to the open file. The kernel grants one only to a writer.
func hold(f *os.File) error {
	err := unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return ErrLocked
	}
	return err
}

// held asks the kernel whether any lock would block a read lock. Only a write lock does.
func held(f *os.File) bool {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type == unix.F_WRLCK
}

// createNameless returns a file in dir that no other process can open, and the path from which to link it.
func createNameless(dir string) (*os.File, string, error) {
	f, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, "", err
	}
	source := "/proc/self/fd/" + strconv.Itoa(int(f.Fd()))
	if _, err := os.Stat(source); err != nil {
		return nil, "", errors.Join(err, f.Close())
	}
	return f, source, nil
}

func linkNameless(source, path string) error {
	if err := unix.Linkat(unix.AT_FDCWD, source, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil {
		return &os.PathError{Op: "link", Path: path, Err: err}
	}
	return nil
}

const hasLeases = true

// takeLease asks for a read lease, which the kernel grants only while nobody has the file open for writing.
func takeLease(f *os.File) bool {
	// An open for writing blocks the lease for an instant even if Landlock then refuses it, so one try is not enough.
	for range 64 {
		if _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
			// The lease is brief, so its holder needs no SIGIO when a writer comes.
			_, _ = unix.FcntlInt(f.Fd(), unix.F_SETOWN, 0)
			return true
		}
	}
	return false
}

func dropLease(f *os.File) { _, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) }
