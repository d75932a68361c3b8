package setup

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/cordon/cordon/internal/atomicfile"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

// maxFile is the limit on a settings file. Claude Code keeps its history in one.
const maxFile = 64 << 20

// content is a file, or the lack of one.
type content struct {
	exists bool
	text   []byte
	mode   fs.FileMode
}

func (c content) equal(other content) bool {
	return c.exists == other.exists && c.mode == other.mode && bytes.Equal(c.text, other.text)
}

func fileError(verb, path string, cause error) *sdk.Error {
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = pathErr.Err
	}
	return sdk.NewError(sdk.ErrInvalidConfig, "cannot %s %s", verb, sdk.Visible(path)).WithCause(cause)
}

func read(path string) (content, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return content{}, nil
	}
	var text []byte
	if err == nil && info.Size() > maxFile {
		err = errors.New("it is over the limit of 64 MiB")
	} else if err == nil {
		text, err = regular.Read(path, maxFile)
	}
	if err != nil {
		return content{}, fileError("read", path, err).WithFix("repair it, or move it away")
	}
	return content{exists: true, text: text, mode: info.Mode().Perm()}, nil
}

// target returns the file that path leads to, which need not exist. Writing there keeps a symbolic link a link.
func target(path string) string {
	for range 40 {
		link, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(link) {
			link = filepath.Join(dir, link)
		}
		path = link
	}
	return path
}

// put replaces a file in one step, with its owner kept.
func put(path string, c content) error {
	path = target(path)
	if !c.exists {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Replace(path, filepath.Join(filepath.Dir(path), ".cordon-"+rand.Text()), func(f *os.File) error {
		_, err := f.Write(c.text)
		return errors.Join(err, keepOwner(f, path), f.Chmod(c.mode), f.Sync())
	})
}

// draft is a file as it is, and as it will be.
type draft struct {
	path      string
	was, will content
}

// drafts are written in their order.
type drafts []*draft

// open returns the draft of a file, which it reads the first time.
func (ds *drafts) open(path string) (*draft, error) {
	if i := slices.IndexFunc(*ds, func(d *draft) bool { return d.path == path }); i >= 0 {
		return (*ds)[i], nil
	}
	now, err := read(path)
	if err != nil {
		return nil, err
	}
	d := &draft{path: path, was: now, will: now}
	*ds = append(*ds, d)
	return d, nil
}

func (ds drafts) changed() drafts {
	return slices.DeleteFunc(slices.Clone(ds), func(d *draft) bool { return d.was.equal(d.will) })
}

// commit writes all the files, or puts back those that it wrote.
func (ds drafts) commit() error {
	for i, d := range ds {
		if err := d.write(); err != nil {
			for _, done := range slices.Backward(ds[:i]) {
				if lost := put(done.path, done.was); lost != nil {
					return errors.Join(err, fileError("put back", done.path, lost))
				}
			}
			return err
		}
	}
	return nil
}

func (d *draft) write() error {
	now, err := read(d.path)
	switch {
	case err != nil:
		return err
	case !now.equal(d.was):
		return fileError("write", d.path, errors.New("another program has just changed it")).WithFix("close the agent, and try again")
	case now.exists && now.mode&0o200 == 0:
		err = errors.New("it is read-only")
	default:
		err = put(d.path, d.will)
	}
	if err != nil {
		return fileError("write", d.path, err).
			WithFix("no file was changed; make it and its folder writable, or see the changes with --dry-run and make them at their source")
	}
	return nil
}

// missingFolders returns the folders that writing a file would make.
func missingFolders(path string) (folders []string) {
	for dir := filepath.Dir(target(path)); !exists(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	return folders
}

// removeEmpty removes those of the folders that hold nothing, innermost first.
func removeEmpty(folders []string) {
	for _, dir := range slices.Backward(slices.Sorted(slices.Values(folders))) {
		_ = syscall.Rmdir(dir)
	}
}
