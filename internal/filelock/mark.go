// Package filelock coordinates processes through files that confined commands can read.
//
// Any descriptor can hold an flock, so a reader can forge one or keep it from others. This package
// therefore trusts only locks that need a descriptor that is open for writing, which no confined
// command can get in the state folder, root included. It offers a mark that says "my process is alive"
// ([Hold]), and a lock that is taken away from mere readers ([Acquire]).
//
// Both guarantees are Linux's. On macOS each is a plain flock.
package filelock

import (
	"errors"
	"os"
	"path/filepath"
)

// ErrLocked means that another process has the lock or the mark.
var ErrLocked = errors.New("another process holds its lock")

// Hold marks f, which must be open for writing, until it is closed or its process dies.
//
// A reader can neither forge nor remove the mark. One that locks the file first can make Hold
// fail with [ErrLocked], so use [Publish] for a file that is new.
func Hold(f *os.File) error { return hold(f) }

// Held reports whether another opening of f's file has the mark of [Hold]. f may be open for reading alone.
func Held(f *os.File) bool { return held(f) }

// HeldAt is [Held] for a path. A file that cannot be read is not held.
func HeldAt(path string) bool {
	f, err := os.OpenFile(path, os.O_RDONLY|OpenFlags, 0)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	return held(f)
}

// Publish creates a private file that is already held, and filled by prepare, when it gets its name.
// It never replaces a file. The caller closes the result to take the mark away.
//
// Where the file system has no nameless files, the file is first called .new-*, in the same folder.
func Publish(path string, prepare func(*os.File) error) (*os.File, error) {
	if f, source, err := createNameless(filepath.Dir(path)); err == nil {
		return name(f, prepare, func() error { return linkNameless(source, path) })
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	return name(f, prepare, func() error { return os.Link(f.Name(), path) })
}

func name(f *os.File, prepare func(*os.File) error, link func() error) (*os.File, error) {
	err := hold(f)
	if err == nil && prepare != nil {
		err = prepare(f)
	}
	if err == nil {
		err = link()
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}
