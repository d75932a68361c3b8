package agenthome

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/atomicfile"
	"github.com/cordon/cordon/internal/regular"
)

// folder is a part of a home. A confined agent may have put anything in it, and may be running now,
// so no method follows a link out of it or waits on a FIFO.
type folder struct{ *os.Root }

// openFolder makes the folder if it is missing. No command can write to its parent.
func openFolder(dir string) (folder, error) {
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return folder{}, err
	}
	root, err := os.OpenRoot(dir)
	return folder{root}, err
}

// makeDir makes each name on the way to dir a real folder that its owner can use, whatever it was.
func (f folder) makeDir(dir string) error {
	if dir == "." {
		return nil
	}
	if err := f.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	if info, err := f.Lstat(dir); err == nil && info.IsDir() {
		return f.Chmod(dir, 0o700)
	}
	if err := f.remove(dir); err != nil {
		return err
	}
	return f.Mkdir(dir, 0o700)
}

// remove also removes folders that have lost their permissions.
func (f folder) remove(name string) error {
	if f.RemoveAll(name) == nil {
		return nil
	}
	_ = fs.WalkDir(f.FS(), name, func(inner string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = f.Chmod(inner, 0o700)
		}
		return nil
	})
	return f.RemoveAll(name)
}

// read returns nil for anything but a regular file of a reasonable size.
func (f folder) read(name string) []byte {
	if info, err := f.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	content, err := regular.Content(file, maxFile)
	if err != nil {
		return nil
	}
	return content
}

// write leaves an equal file alone, since replacing it would drop the mount that protects it in an agent that is running.
func (f folder) write(name string, content []byte, perm fs.FileMode) error {
	info, err := f.Lstat(name)
	switch {
	case err != nil:
	case info.Mode() == perm && info.Size() == int64(len(content)) && bytes.Equal(f.read(name), content):
		return nil
	case info.IsDir():
		if err := f.remove(name); err != nil {
			return err
		}
	}
	return atomicfile.ReplaceIn(f.Root, name, path.Join(path.Dir(name), ".cordon-"+rand.Text()), perm, atomicfile.Bytes(content))
}

// link makes name a link to target, whatever it was.
func (f folder) link(name, target string) error {
	if now, _ := f.Readlink(name); now == target {
		return nil
	}
	if err := f.remove(name); err != nil {
		return err
	}
	return f.Symlink(target, name)
}

// names returns the entries of dir that match a glob.
func (f folder) names(dir, glob string) []string {
	entries, _ := fs.ReadDir(nonBlocking{f}, dir)
	return matching(entries, glob)
}

// nonBlocking is a folder whose Open never waits.
type nonBlocking struct{ f folder }

func (n nonBlocking) Open(name string) (fs.File, error) {
	return n.f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// theirNames is [folder.names] for a folder of the user's.
func theirNames(dir, glob string) []string {
	entries, _ := os.ReadDir(dir)
	return matching(entries, glob)
}

func matching(entries []fs.DirEntry, glob string) (names []string) {
	for _, e := range entries {
		if matched, _ := filepath.Match(glob, e.Name()); matched {
			names = append(names, e.Name())
		}
	}
	slices.Sort(names)
	return names
}

func isGlob(name string) bool { return strings.Contains(name, "*") }
