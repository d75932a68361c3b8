// Package regular reads small files at paths where a command may have put anything.
package regular

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// ErrUnfit is for a file that is over the limit, or is not a regular file.
var ErrUnfit = errors.New("it is too large, or is not a regular file")

// leaseLimit is longer than the time after which Linux ends a lease by force.
const leaseLimit = 50 * time.Second

// Patiently repeats an open with O_NONBLOCK for as long as a lease refuses it. Cordon holds one while it rewrites git's config.
func Patiently[File any](open func() (File, error)) (File, error) {
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		if f, err := open(); !errors.Is(err, syscall.EWOULDBLOCK) || time.Since(began) > leaseLimit {
			return f, err
		}
	}
}

// Open opens a file for reading. It never waits on a FIFO, and does wait for a lease to end.
func Open(path string) (*os.File, error) {
	return Patiently(func() (*os.File, error) {
		return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	})
}

// Read returns a file's content. It never waits on a FIFO. Of a file over the limit, it returns the start with [ErrUnfit].
func Read(path string, limit int64) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return Content(f, limit)
}

// Content is [Read] for a file that is open.
func Content(f *os.File, limit int64) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, ErrUnfit
	}
	content := make([]byte, min(info.Size(), limit))
	// A file that shrank yields what is left of it.
	n, err := f.ReadAt(content, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case info.Size() > limit:
		return content[:n], ErrUnfit
	}
	return content[:n], nil
}
