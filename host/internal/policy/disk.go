package policy

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

const (
	// maxLinks is the kernel's own limit on symbolic links in one path.
	maxLinks = 40
	// maxEntries and maxRead bound the work that files left by a command can cause.
	maxEntries = 1024
	maxRead    = 1 << 20
)

// disk looks at each name once in a call, which is cheap and gives the call's rules one view.
type disk map[string]*entry

// entry is what one name is, its own link not followed.
type entry struct {
	kind   sdk.Kind
	mode   fs.FileMode
	target string
	// barred says that the folder holding the name cannot be searched, and absent that it was, and has no such name.
	barred, absent bool
	// info is set for a file.
	info fs.FileInfo
	// listing is set for a folder, once the spelling of a name in it has been asked for.
	listing *identity.Listing
	// onDisk is the entry's path with its last name as its folder lists it, once that has been asked for.
	onDisk string
	// canonical says that a trace has arrived at this folder by this very path, so that another can start there.
	canonical bool
	// listed says that a folder's entries were used, and samplesOnly that they are all hooks that git never runs.
	listed, samplesOnly bool
	// stamp is set for a folder. For [lastLook], vouches says that any change to the folder's names
	// would change the stamp, and quiet says that no name has changed.
	stamp          filestat.Stamp
	vouches, quiet bool
}

// isUnlinked reports whether the entry is known to hold no file whose other names would matter.
func (e *entry) isUnlinked() bool {
	if e == nil || e.info == nil {
		return e != nil && e.samplesOnly
	}
	_, links := inodeOf(e.info)
	return links == 1
}

func (d disk) list(dir string) ([]fs.DirEntry, bool) {
	d.lstat(dir).listed = true
	return list(dir)
}

func (d disk) lstat(path string) *entry {
	e, ok := d[path]
	if ok {
		return e
	}
	e = new(lookAt(path))
	d[path] = e
	return e
}

func lookAt(path string) entry {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return entry{kind: sdk.KindMissing, barred: errors.Is(err, fs.ErrPermission), absent: errors.Is(err, fs.ErrNotExist)}
	case info.IsDir():
		return entry{kind: sdk.KindDir, mode: info.Mode(), stamp: filestat.StampOf(info)}
	case info.Mode()&fs.ModeSymlink != 0:
		// A link that has just vanished leads nowhere, which trace treats like a loop.
		target, _ := os.Readlink(path)
		return entry{kind: sdk.KindSymlink, target: target}
	}
	return entry{kind: sdk.KindFile, mode: info.Mode(), info: info}
}

// onDisk returns the path of a name that exists in dir, spelled as dir lists it. That gives
// one file one path in a folder that ignores case, which weighing the claims relies on.
func (d disk) onDisk(e *entry, dir, name string) string {
	if e.onDisk == "" {
		parent := d.lstat(dir)
		if parent.listing == nil {
			parent.listing = &identity.Listing{}
		}
		e.onDisk = child(dir, parent.listing.OnDisk(dir, name))
	}
	return e.onDisk
}

// route is where a path leads, and by what.
type route struct {
	// path is canonical as far as it exists.
	path string
	// kind is [sdk.KindSymlink] only for a link that leads nowhere, such as a loop.
	kind sdk.Kind
	mode fs.FileMode
	// links are the symbolic links that were followed, each by its own canonical path.
	links []string
	// barred is the folder that could not be searched, if one hid the rest.
	barred string
}

func (r route) exists() bool { return r.kind == sdk.KindDir || r.kind == sdk.KindFile }

// trace resolves an absolute path as the kernel does, links before "..", but goes on past a missing name.
func (d disk) trace(path string) route {
	top := string(filepath.Separator)
	if volume := filepath.VolumeName(path); volume != "" {
		top = volume + top
	}
	r, rest := d.start(top, path)
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, string(filepath.Separator))
		if name == "" || name == "." {
			continue
		}
		// Until a link is met, the next step is a prefix of the path, which spares making a string.
		next := path[:min(len(r.path)+1+len(name), len(path))]
		if !isChild(next, r.path, name) {
			next = child(r.path, name)
		}
		if name == ".." {
			next = filepath.Dir(r.path)
		} else if r.kind != sdk.KindDir {
			r.path, r.kind, r.mode = next, sdk.KindMissing, 0
			continue
		}
		e := d.lstat(next)
		if e.barred && r.barred == "" {
			r.barred = r.path
		}
		if e.kind != sdk.KindMissing && name != ".." {
			spelled := d.onDisk(e, r.path, name)
			e.canonical, next = e.kind == sdk.KindDir && spelled == next, spelled
		}
		if e.kind != sdk.KindSymlink {
			r.path, r.kind, r.mode = next, e.kind, e.mode
			continue
		}
		if r.links = append(r.links, next); len(r.links) > maxLinks || e.target == "" {
			r.path, r.kind = next, sdk.KindSymlink
			return r
		}
		if filepath.IsAbs(e.target) {
			r.path = top
		}
		rest = e.target + string(filepath.Separator) + rest
	}
	return r
}

// start returns the deepest folder on a path that an earlier trace reached, and what is left of the path.
func (d disk) start(top, path string) (r route, rest string) {
	for end := len(path); end > len(top); end = strings.LastIndexByte(path[:end], filepath.Separator) {
		if e := d[path[:end]]; e != nil && e.canonical {
			return route{path: path[:end], kind: sdk.KindDir, mode: e.mode}, path[end:]
		}
	}
	return route{path: top, kind: sdk.KindDir}, path[len(top)-1:]
}

// child joins without cleaning, which would apply ".." before the links ahead of it.
func child(dir, name string) string {
	if strings.HasSuffix(dir, string(filepath.Separator)) {
		return dir + name
	}
	return dir + string(filepath.Separator) + name
}

// isChild reports whether path is what [child] would return.
func isChild(path, dir, name string) bool {
	dir = strings.TrimSuffix(dir, string(filepath.Separator))
	return len(path) == len(dir)+1+len(name) && path[:len(dir)] == dir && path[len(dir)] == filepath.Separator && path[len(dir)+1:] == name
}

// from makes path absolute, taking a relative one to start at base.
func from(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return child(base, path)
}

// read returns the start of a regular file, and "" for anything else. It never waits on a FIFO.
func (d disk) read(path string) string {
	r := d.trace(path)
	if r.kind != sdk.KindFile || !r.mode.IsRegular() {
		return ""
	}
	content, _ := regular.Read(r.path, maxRead)
	return string(content)
}

// list returns a folder's entries, and whether those are all of them.
func list(dir string) ([]fs.DirEntry, bool) {
	// The trailing separator makes the open fail on a FIFO that was swapped in.
	// Without O_NONBLOCK, Go would spend four more system calls on setting and clearing it.
	f, err := os.OpenFile(dir+string(filepath.Separator), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false
	}
	defer func() { _ = f.Close() }()
	entries, err := f.ReadDir(maxEntries + 1)
	return entries, len(entries) <= maxEntries && (err == nil || errors.Is(err, io.EOF))
}
