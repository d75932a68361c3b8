package filelock

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Kind says whether a lock admits others of its kind.
type Kind bool

// The kinds of lock.
const (
	Shared    Kind = false
	Exclusive Kind = true
)

// lockMode lets nobody read a lock file, which keeps most confined commands from opening it at all.
const lockMode = 0o200

// suspectAfter is how long a lock may stay busy before [Acquire] checks whether only readers have it.
const suspectAfter = 50 * time.Millisecond

// Lock is an flock on a file that exists for that alone.
type Lock struct{ file *os.File }

// Release gives the lock up. It does nothing to a nil Lock.
func (l *Lock) Release() {
	if l != nil {
		// A child that is between fork and exec shares the descriptor, so closing it is not enough.
		unlock(l.file)
		_ = l.file.Close()
	}
}

// Acquire locks the file at path, which it creates with its folder. After patience it returns [ErrLocked].
//
// If no process has a busy file open for writing, whoever locked it is a mere reader, and Acquire
// replaces the file. A process that keeps the file open between its turns, as the first release does,
// is still excluded correctly, but during that time a mere reader's lock cannot be removed.
//
// Acquire polls, because a blocking flock cannot be given up. It counts the time that it slept rather
// than watch the clock, so that being stopped itself does not use up its patience.
func Acquire(path string, kind Kind, patience time.Duration) (*Lock, error) {
	var slept time.Duration
	suspectAt := min(suspectAfter, patience)
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		l, err := attempt(path, kind)
		if errors.Is(err, ErrLocked) && slept >= suspectAt {
			suspectAt = slept + suspectAfter
			if evictReaders(path) {
				l, err = attempt(path, kind)
			}
		}
		if !errors.Is(err, ErrLocked) || slept >= patience {
			return l, err
		}
		nap := pause + rand.N(pause)
		time.Sleep(nap)
		slept += nap
	}
}

// attempt leaves the file open only if it gets the lock, so that a waiter never passes for a holder.
func attempt(path string, kind Kind) (*Lock, error) {
	f, err := openLock(path)
	if err != nil {
		return nil, err
	}
	err = Flock(f, kind)
	if errors.Is(err, syscall.EBADF) {
		// NFS shares a lock only through a descriptor that can read.
		if err := errors.Join(f.Chmod(0o600), f.Close()); err != nil {
			return nil, err
		}
		if f, err = os.OpenFile(path, os.O_RDWR|OpenFlags, 0); err != nil {
			return nil, err
		}
		err = Flock(f, kind)
	}
	if err == nil && !isAt(f, path) {
		err = ErrLocked
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return &Lock{f}, nil
}

func openLock(path string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | OpenFlags
	f, err := os.OpenFile(path, flags, lockMode)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			f, err = os.OpenFile(path, flags, lockMode)
		}
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		// Another process has a lease on the file, while it checks for writers.
		err = ErrLocked
	}
	return f, err
}

func isAt(f *os.File, path string) bool {
	opened, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(path)
	return err == nil && os.SameFile(opened, named)
}

// Busy reports whether some process has a lock from [Acquire] on path. It creates nothing.
func Busy(path string) bool {
	f, err := os.OpenFile(path, os.O_WRONLY|OpenFlags, 0)
	if err != nil {
		return false
	}
	err = Flock(f, Exclusive)
	(&Lock{f}).Release()
	if !errors.Is(err, ErrLocked) {
		return false
	}
	lease, onlyReaders := shutOutWriters(path)
	if onlyReaders {
		_ = lease.Close()
	}
	return !onlyReaders
}

// FlockedByWriter reports whether f's file has an exclusive flock, and is open for writing somewhere.
// That is the nearest thing to [Held] for a file whose writer knows only flock. f is open for reading alone.
func FlockedByWriter(f *os.File) bool {
	defer unlock(f)
	if !errors.Is(Flock(f, Shared), ErrLocked) {
		return false
	}
	defer dropLease(f)
	return !takeLease(f)
}
