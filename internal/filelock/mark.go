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
	draft, err := NewDraft(filepath.Dir(path), prepare)
	if err == nil {
		return draft.Publish(path)
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err = fill(f, prepare); err == nil {
		err = os.Link(f.Name(), path)
	}
	return unlessFailed(f, err)
}

// Draft is the first half of [Publish]: a file that is held and filled, and has no name. It leaves nothing behind if it never gets one.
type Draft struct {
	file   *os.File
	source string
}

// NewDraft makes a draft for a name in dir. It returns [errors.ErrUnsupported] if it cannot make a nameless file there.
func NewDraft(dir string, prepare func(*os.File) error) (*Draft, error) {
	f, source, err := createNameless(dir)
	if err != nil {
		return nil, errors.ErrUnsupported
	}
	if _, err := unlessFailed(f, fill(f, prepare)); err != nil {
		return nil, err
	}
	return &Draft{f, source}, nil
}

// Publish gives the draft its name, or else discards it.
func (d *Draft) Publish(path string) (*os.File, error) {
	return unlessFailed(d.file, linkNameless(d.source, path))
}

// Discard does nothing to a nil Draft.
func (d *Draft) Discard() {
	if d != nil {
		_ = d.file.Close()
	}
}

func fill(f *os.File, prepare func(*os.File) error) error {
	if err := hold(f); err != nil || prepare == nil {
		return err
	}
	return prepare(f)
}

// unlessFailed returns f, or closes it if err is set.
func unlessFailed(f *os.File, err error) (*os.File, error) {
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}
