// Package safepath holds Cordon's one rule for whether a path or a program can
// be trusted: it can if no name on the way to it lies in a folder that a
// confined command could have written.
//
// Cordon applies the rule to everything that it starts outside a sandbox. A
// plugin that starts programs should do the same:
//
//	program, err := safepath.New(setup.Untrusted).Program("bwrap", os.Getenv("PATH"))
//
// The rule says nothing of what a trusted program goes on to load, nor of a
// hard link that already joins a trusted file to an untrusted folder.
package safepath

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// maxLinks is the kernel's own limit on symbolic links in one path.
const maxLinks = 40

const separator = string(filepath.Separator)

// Untrusted is a set of folders and files that confined commands could have
// written. It never changes, and is safe for concurrent use. Nil is the empty set.
type Untrusted struct {
	paths map[string]bool
	// identities recognise a member under another name: in another case, or through a second mount.
	identities func() map[string]fs.FileInfo
	rest       *Untrusted
}

// New returns the set that holds the given canonical paths. It leaves out "/", because if the whole
// disk is writable, no program is safer than any other.
func New(paths []string) *Untrusted { return (*Untrusted)(nil).With(paths...) }

// With returns the set with more canonical paths in it.
func (u *Untrusted) With(paths ...string) *Untrusted {
	wider := &Untrusted{paths: make(map[string]bool, len(paths)), rest: u}
	for _, path := range paths {
		if filepath.IsAbs(path) && path != separator {
			wider.paths[path] = true
		}
	}
	wider.identities = sync.OnceValue(func() map[string]fs.FileInfo {
		found := map[string]fs.FileInfo{}
		for path := range wider.paths {
			if info, err := os.Lstat(path); err == nil {
				found[path] = info
			}
		}
		return found
	})
	return wider
}

// Paths returns the members, sorted.
func (u *Untrusted) Paths() []string {
	var paths []string
	for ; u != nil; u = u.rest {
		paths = slices.AppendSeq(paths, maps.Keys(u.paths))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Holding returns the outermost member that is the canonical path or a folder above it, or "" if there
// is none. It only compares names, so use [Untrusted.Resolve] for a path that may not be canonical.
func (u *Untrusted) Holding(path string) (member string) {
	for last := ""; path != last; last, path = path, filepath.Dir(path) {
		if u.has(path) {
			member = path
		}
	}
	return member
}

func (u *Untrusted) has(path string) bool {
	return u != nil && (u.paths[path] || u.rest.has(path))
}

// sameAs returns the member that is the same file as info, or "".
func (u *Untrusted) sameAs(info fs.FileInfo) string {
	for ; u != nil; u = u.rest {
		for path, known := range u.identities() {
			if !os.SameFile(known, info) {
				continue
			}
			// The member may have been deleted, and its inode number given to another file.
			if now, err := os.Lstat(path); err == nil && os.SameFile(now, info) {
				return path
			}
		}
	}
	return ""
}

// Error says that a confined command could have chosen where a path leads, or what is there.
type Error struct {
	Path string
	// Through is the member of the set that lies on the way. It is empty for a relative path.
	Through string
}

func (e *Error) Error() string {
	if e.Through == "" {
		return sdk.Visible(e.Path) + " is relative, so the working folder decides what it names"
	}
	return sdk.Visible(e.Path) + " is reached through " + sdk.Visible(e.Through) + ", where a confined command could have written"
}

// Resolve follows a path as the kernel would, and returns its canonical form. The
// error is an [*Error] if any step is untrusted, whether or not the rest exists.
func (u *Untrusted) Resolve(path string) (string, error) { return u.walker().resolve(path) }

// walker caches each name that it has looked at, because the paths of one query have most of their names in common.
type walker struct {
	*Untrusted
	seen map[string]step
}

// step is what the walker found at one name.
type step struct {
	// member is set if the name is untrusted, and target if it is a link.
	member, target string
	err            error
}

func (u *Untrusted) walker() walker { return walker{u, map[string]step{}} }

func (w walker) look(path string) step {
	s, known := w.seen[path]
	if known {
		return s
	}
	switch info, err := os.Lstat(path); {
	case w.has(path):
		s.member = path
	case err != nil:
		s.err = err
	case info.Mode().Type() == fs.ModeSymlink:
		s.target, s.err = os.Readlink(path)
	default:
		s.member = w.sameAs(info)
	}
	w.seen[path] = s
	return s
}

func (w walker) resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", &Error{Path: path}
	}
	top := filepath.VolumeName(path) + separator
	return w.follow(path, top, path[len(top):])
}

// follow resolves the rest of a path, whose start has led to the trusted, canonical folder at.
func (w walker) follow(path, at, rest string) (string, error) {
	top, links := filepath.VolumeName(path)+separator, 0
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		next := filepath.Join(at, name)
		if next == top {
			at = top
			continue
		}
		s := w.look(next)
		if s.err != nil {
			// A name that is missing now may be created later, so check whether the rest of the path
			// would lead into a member.
			s.member = w.Holding(filepath.Join(next, rest))
		}
		switch {
		case s.member != "":
			return "", &Error{Path: path, Through: s.member}
		case s.err != nil:
			return "", s.err
		case s.target == "":
			at = next
			continue
		}
		if links++; links > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if rest = s.target + separator + rest; filepath.IsAbs(s.target) {
			at = top
		}
	}
	return at, nil
}
