package sessionlog

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

type lockKind bool

const (
	shared    lockKind = false
	exclusive lockKind = true
)

// lockPatience bounds the wait for a holder that was stopped. A live one needs
// the time to write and sync an event.
const lockPatience = 20 * time.Second

var errLocked = errors.New("another process holds its lock")

// lock polls, because a blocking flock cannot be given up. It counts time slept
// rather than watch the clock, so that being stopped itself does not use up its patience.
func lock(f *os.File, kind lockKind, patience time.Duration) error {
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		err := tryLock(f, kind)
		if !errors.Is(err, errLocked) || patience <= 0 {
			return err
		}
		nap := pause + rand.N(pause)
		time.Sleep(nap)
		patience -= nap
	}
}

// turnPath is the file that a process locks while it appends.
func (d Dir) turnPath(id string) string { return filepath.Join(string(d), "locks", id+".turn") }

// livePath is a file on which every process that has the session open holds a shared lock.
func (d Dir) livePath(id string) string { return filepath.Join(string(d), "locks", id+".live") }

// openLock opens a file that nobody may read. Any descriptor can hold a lock,
// and a confined command can get one on every file that is readable.
func openLock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|openFlags, 0o200)
}

// hold takes the lock that marks a session as open, or, exclusively, proves that it is not.
func (d Dir) hold(id string, kind lockKind) (*os.File, error) {
	f, err := openLock(d.livePath(id))
	if err != nil {
		return nil, err
	}
	patience := lockPatience
	if kind == exclusive {
		patience = 0
	}
	err = lock(f, kind, patience)
	if errors.Is(err, syscall.EBADF) {
		// NFS shares a lock only through a descriptor that can read.
		if err := errors.Join(f.Chmod(0o600), f.Close()); err != nil {
			return nil, err
		}
		if f, err = os.OpenFile(d.livePath(id), os.O_RDWR|openFlags, 0); err != nil {
			return nil, err
		}
		err = lock(f, kind, patience)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// Live reports whether some process has the session open.
func (d Dir) Live(id string) bool {
	f, err := os.OpenFile(d.livePath(id), os.O_WRONLY|openFlags, 0)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	return errors.Is(tryLock(f, exclusive), errLocked)
}
