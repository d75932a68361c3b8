// Package atomicfile replaces a file in one step: it writes a draft, and renames that over the file.
// A reader sees the old content or the new. Nothing is synced unless the caller's fill does it.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
)

// Replace has fill write a new private file named draft, and renames it to path. If anything fails, path is
// as it was and the draft is removed. The name draft must be the caller's own, by chance or by a lock: whatever
// has that name is taken for what a killed writer left, and is removed.
func Replace(path, draft string, fill func(*os.File) error) error {
	return replace(anywhere{}, path, draft, 0o600, fill)
}

// ReplaceIn is [Replace] for names in root, and for a file with the given permissions.
func ReplaceIn(root *os.Root, path, draft string, perm fs.FileMode, fill func(*os.File) error) error {
	return replace(root, path, draft, perm, fill)
}

// Bytes returns a fill that writes data.
func Bytes(data []byte) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}
}

// Synced returns a fill that writes data, and waits until the disk has it.
func Synced(data []byte) func(*os.File) error {
	return func(f *os.File) error { return errors.Join(Bytes(data)(f), f.Sync()) }
}

func replace(in folder, path, draft string, perm fs.FileMode, fill func(*os.File) error) error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	f, err := in.OpenFile(draft, flags, perm)
	if errors.Is(err, fs.ErrExist) && in.Remove(draft) == nil {
		f, err = in.OpenFile(draft, flags, perm)
	}
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Close()); err == nil {
		err = in.Rename(draft, path)
	}
	if err != nil {
		_ = in.Remove(draft)
	}
	return err
}

// folder is an [os.Root], or anywhere.
type folder interface {
	OpenFile(name string, flags int, perm fs.FileMode) (*os.File, error)
	Rename(from, to string) error
	Remove(name string) error
}

type anywhere struct{}

func (anywhere) OpenFile(name string, flags int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flags, perm)
}
func (anywhere) Rename(from, to string) error { return os.Rename(from, to) }
func (anywhere) Remove(name string) error     { return os.Remove(name) }
