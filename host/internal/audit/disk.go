package audit

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/internal/regular"
)

// maxText bounds a config file, a pointer, and a script that is kept in memory.
const maxText = 1 << 20

func digest(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// read returns a regular file of at most limit bytes. info is a recent status of it. It never waits on a FIFO.
func read(path string, info fs.FileInfo, limit int64) ([]byte, error) {
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, regular.ErrUnfit
	}
	content, err := regular.Read(path, limit)
	if err != nil {
		return nil, err
	}
	return content, nil
}

// list returns a folder's entries. Git can use a folder that it can enter and not list, so list briefly
// gives the owner the permission to list such a folder.
func list(dir string, r reach) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if !errors.Is(err, fs.ErrPermission) || !r.covers(dir) {
		return entries, err
	}
	if info, statErr := os.Stat(dir + "/."); statErr != nil || !filestat.Owned(info) {
		return nil, err
	}
	parent, err := enter(filepath.Dir(dir), r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = parent.Close() }()
	defer permit(parent, filepath.Base(dir), 0o400)()
	f, err := parent.Open(filepath.Base(dir))
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return f.ReadDir(-1)
}

// permit adds to the owner's permissions on a folder, and returns what takes them away again.
func permit(parent *os.Root, name string, bits fs.FileMode) (restore func()) {
	info, err := parent.Lstat(name)
	if err != nil || !info.IsDir() || info.Mode()&bits == bits || parent.Chmod(name, info.Mode()|bits) != nil {
		return func() {}
	}
	return func() { _ = parent.Chmod(name, info.Mode()) }
}

// enter opens a canonical folder from the writable folder above it, through no link.
// A command that is still running cannot then aim a change at anything else.
func enter(dir string, r reach) (*os.Root, error) {
	top := r.grant(dir)
	if top == "" {
		return nil, errors.New("its folder is not one that commands can write to")
	}
	at, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(dir[len(top):], "/") {
		if name == "" {
			continue
		}
		next, err := step(at, name)
		_ = at.Close()
		if at = next; err != nil {
			return nil, err
		}
	}
	return at, nil
}

func step(parent *os.Root, name string) (*os.Root, error) {
	defer permit(parent, name, 0o500)()
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	named, nameErr := parent.Lstat(name)
	opened, err := dir.Stat(".")
	if errors.Join(nameErr, err) != nil || !os.SameFile(named, opened) {
		_ = dir.Close()
		return nil, errors.New("one of its parent folders changed during the check")
	}
	return dir, nil
}
