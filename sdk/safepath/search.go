package safepath

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// fallbackPath replaces a PATH that has no folder left in it, because an empty PATH would mean the working folder.
const fallbackPath = "/usr/bin:/bin"

// Program returns the first trusted program of that name on a PATH. The result's folder is canonical,
// but its last element is not resolved, because a program may behave differently under another name.
// The error matches [exec.ErrNotFound], or holds an [*Error] if there are only untrusted ones.
func (u *Untrusted) Program(name, pathList string) (string, error) {
	w := u.walker()
	var skipped error
	for _, dir := range filepath.SplitList(pathList) {
		path := name
		if dir != "" {
			path = dir + separator + name
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		_, err := w.resolve(path)
		if err == nil {
			if dir, err = w.resolve(dir); err == nil {
				return filepath.Join(dir, name), nil
			}
		}
		skipped = err
	}
	if skipped != nil {
		return "", sdk.NewError(sdk.ErrInvalidConfig, "no %s on PATH can be trusted", sdk.Visible(name)).WithCause(skipped).
			WithFix("install it outside every workspace")
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// Path returns a PATH without its untrusted folders. The folders that stay may still hold [Untrusted.Links].
func (u *Untrusted) Path(pathList string) string {
	w := u.walker()
	dirs := slices.DeleteFunc(filepath.SplitList(pathList), w.distrusts)
	if len(dirs) == 0 {
		return fallbackPath
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// Links returns the symbolic links in a PATH's folders that lead somewhere untrusted, such as `npm link`
// makes. It also returns the [Basis] of the answer, from which a caller can tell when to ask again.
func (u *Untrusted) Links(pathList string) (links []string, basis Basis) {
	w, listed := u.walker(), map[string]bool{}
	for _, dir := range filepath.SplitList(pathList) {
		dir, err := w.resolve(dir)
		if err != nil || listed[dir] {
			continue
		}
		listed[dir] = true
		links = append(links, w.links(dir)...)
	}
	return links, Basis{Folders: slices.Collect(maps.Keys(listed)), Names: slices.Collect(maps.Keys(w.seen))}
}

// Basis lists the canonical paths that an answer depends on. The answer holds while the entries of each
// of Folders stay the same, and each of Names is still the same file or link.
type Basis struct{ Folders, Names []string }

// links is [Untrusted.Links] for one trusted, canonical folder. Every start of Cordon waits for it, and
// /usr/bin has hundreds of links, so it does not stat a name whose type the folder listing already gave.
func (w walker) links(dir string) (links []string) {
	// A folder that cannot be listed shows no links. The separator keeps a FIFO from being opened.
	folder, err := os.Open(dir + separator)
	if err != nil {
		return nil
	}
	entries, _ := folder.ReadDir(-1)
	_ = folder.Close()
	prefix := strings.TrimSuffix(dir, separator) + separator
	var symbolic []string
	for _, entry := range entries {
		if w.has(prefix + entry.Name()) {
			links = append(links, prefix+entry.Name())
		} else if entry.Type() == fs.ModeSymlink {
			symbolic = append(symbolic, prefix+entry.Name())
		}
	}
	for _, path := range symbolic {
		if target, err := os.Readlink(path); err == nil {
			w.seen[path] = step{target: target}
		}
	}
	for _, path := range symbolic {
		if _, err := w.follow(path, dir, path[len(prefix):]); isUntrusted(err) {
			links = append(links, path)
		}
	}
	slices.Sort(links)
	return links
}

// distrusts returns false for a path that is merely missing, if no confined command could create it.
func (w walker) distrusts(path string) bool {
	_, err := w.resolve(path)
	return isUntrusted(err)
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*Error](err)
	return untrusted
}
