package witness

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/sdk"
)

const (
	maxLinks      = 40
	deletedSuffix = " (deleted)"
	procSelf      = "/proc/self"
)

// errTooDeep is for a plain name in a folder whose path is longer than the kernel takes. No rule lies that deep.
var errTooDeep = errors.New("the folder is nested too deeply")

// file is what a name resolves to.
type file struct {
	denial.Target
	// magic is the caller's own link in /proc through which the file was reached, if any.
	magic place
}

// place is a path from a folder that the witness has open.
type place struct {
	dir  int
	path string
}

// nameless reports whether the file is a pipe, a socket or the like, or has been removed.
func (f file) nameless() bool { return f.Unlinked || !filepath.IsAbs(f.Path) }

// How a call treats a link in the last place of its path.
type lastLink int

const (
	follow lastLink = iota
	// followSlashed follows it only if the path ends in a slash.
	followSlashed
	// keep never does: the call is about the name.
	keep
)

// resolve finds a file as the caller would. The last element need not exist.
func (c call) resolve(n name, last lastLink) (file, error) {
	if n.noFollow && last == follow {
		last = followSlashed
	}
	path := ""
	if c.spelled.name == n {
		path = c.spelled.path
	}
	if !n.bare && path == "" {
		var err error
		if path, err = c.readString(n.path); err != nil {
			return file{}, err
		}
	}
	switch {
	case path != "":
		f, err := c.resolveText(n.dirfd, path, last, "")
		if errors.Is(err, unix.ENAMETOOLONG) && c.staysIn(n.dirfd, path, last) {
			err = errTooDeep
		}
		return f, err
	case n.bare && n.dirfd < 0:
		return file{}, unix.EBADF
	case n.bare || n.orEmpty:
		return c.descriptor(n.dirfd)
	}
	return file{}, unix.ENOENT
}

// staysIn reports whether a path names an entry of dirfd, and leads nowhere else.
func (c call) staysIn(dirfd int, path string, last lastLink) bool {
	if path == ".." || strings.Contains(path, "/") {
		return false
	}
	var st unix.Stat_t
	link := c.descriptorLink(dirfd)
	err := unix.Fstatat(link.dir, link.path+"/"+path, &st, unix.AT_SYMLINK_NOFOLLOW)
	return errors.Is(err, unix.ENOENT) || err == nil && (last != follow || st.Mode&unix.S_IFMT != unix.S_IFLNK)
}

// descriptor returns the caller's open file, or its working folder.
func (c call) descriptor(fd int) (file, error) {
	link := c.descriptorLink(fd)
	text, err := c.readlink(link.dir, link.path)
	switch {
	case errors.Is(err, unix.ENOENT):
		return file{}, unix.EBADF
	case errors.Is(err, unix.EACCES):
		return file{}, unix.EPERM
	}
	return c.opened(link, text), err
}

// opened describes the file behind a link in /proc from the link's text.
func (c call) opened(link place, text string) file {
	f := file{Target: denial.Target{Path: text, Reopened: true}, magic: link}
	if path, cut := strings.CutSuffix(text, deletedSuffix); cut {
		// A file may really have such a name.
		var st unix.Stat_t
		if unix.Fstatat(c.view, relative(text), &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			f.Path, f.Unlinked = path, true
		}
	}
	return f
}

// resolveText resolves a path from dirfd. root is where absolute paths start, if not at the caller's root.
func (c call) resolveText(dirfd int, path string, last lastLink, root string) (file, error) {
	if root == "" {
		root = "/"
		if c.chrooted {
			var err error
			if root, err = c.readlink(c.proc, c.procPath("root")); err != nil {
				return file{}, err
			}
		}
	}
	start := root
	if path[0] != '/' && c.spelled.start != "" && c.spelled.name.dirfd == dirfd {
		start = c.spelled.start
	} else if path[0] != '/' {
		dir, err := c.descriptor(dirfd)
		if err != nil {
			return file{}, err
		}
		if !filepath.IsAbs(dir.Path) {
			return file{}, unix.ENOTDIR
		}
		// A removed folder holds nothing, but ".." still leads out of it.
		start = dir.Path
	}

	trimmed := strings.TrimRight(path, "/")
	base := trimmed[strings.LastIndexByte(trimmed, '/')+1:]
	target := denial.Target{Slash: trimmed != path, Dot: base == "." || base == ".."}
	following := last == follow || last == followSlashed && target.Slash || target.Dot

	if following && root == "/" && path == procSelf+"/fd/"+base && !target.Dot {
		if f, ok := c.ownDescriptor(base); ok {
			return f, nil
		}
	}
	if !strings.Contains(path, "..") {
		// The kernel has just given the folder's canonical path, so there is no link before this name.
		if target.Path = filepath.Join(start, path); base == path && !following || c.isPlain(target.Path, following) {
			return file{Target: target}, nil
		}
	}
	return c.walk(root, start, path, following, target)
}

// ownDescriptor is a short way to /proc/self/fd/N, through which the C library changes the mode of a file that is no link.
func (c call) ownDescriptor(number string) (file, bool) {
	process, _, err := c.ownIDs()
	if err != nil {
		return file{}, false
	}
	link := place{c.view, "proc/" + process + "/fd/" + number}
	text, err := c.readlink(link.dir, link.path)
	return c.opened(link, text), err == nil
}

// isPlain reports whether a path has no link in it, which one system call can tell.
func (c call) isPlain(path string, following bool) bool {
	if sdk.Within(path, "/proc") || sdk.Within(path, "/dev") {
		return false
	}
	if !following {
		path = filepath.Dir(path)
	}
	fd, err := c.openExactly(path, 0)
	closeAll(fd)
	return err == nil || errors.Is(err, unix.ENOENT)
}

// openExactly opens a canonical path in the command's view, and fails if there is a link on the way.
func (c call) openExactly(path string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(c.view, relative(path), &how)
}

func relative(path string) string {
	if path == "/" {
		return "."
	}
	return path[1:]
}

// walk resolves a path one element at a time, since the kernel would take /proc/self to mean the witness.
func (c call) walk(root, at, rest string, following bool, target denial.Target) (file, error) {
	// own is the caller's folder in /proc, once the path has gone there by way of "self".
	own := ""
	for links := 0; ; {
		var element string
		if element, rest, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/"); element == "" {
			if target.Path = at; sdk.Within(at, own) {
				target.Path = procSelf + at[len(own):]
			}
			return file{Target: target}, nil
		}
		final := strings.Trim(rest, "/") == ""
		next := filepath.Join(at, element)
		switch {
		case element == ".." && at == root, element == ".":
			continue
		case element == "..", final && !following:
			at = next
			continue
		case next == "/proc/thread-self", next == procSelf:
			process, thread, err := c.ownIDs()
			if err != nil {
				return file{}, err
			}
			if own = "/proc/" + process; next == procSelf {
				at = own
			} else {
				at = own + "/task/" + thread
			}
			continue
		}

		text, isLink, err := c.step(next, final, &target)
		if err != nil {
			return file{}, err
		}
		if !isLink {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return file{}, unix.ELOOP
		}
		if final && sdk.Within(next, own) {
			return c.opened(place{c.view, relative(next)}, text), nil
		}
		if filepath.IsAbs(text) {
			at = root
			if isProcessDir(next) {
				at, text = "/", strings.TrimSuffix(text, deletedSuffix)
			}
		}
		target.Slash = target.Slash || final && strings.HasSuffix(text, "/")
		rest = text + "/" + rest
	}
}

// isProcessDir reports whether path is under a process's folder in /proc, where links name real paths.
func isProcessDir(path string) bool {
	rest, ok := strings.CutPrefix(path, "/proc/")
	return ok && strings.Contains(rest, "/")
}

// step looks at one element, and returns its text if it is a link.
func (c call) step(path string, final bool, target *denial.Target) (text string, isLink bool, err error) {
	var st unix.Stat_t
	dir, rel := c.view, relative(path)
	err = unix.Fstatat(dir, rel, &st, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil && (sdk.Within(path, "/dev") || c.rules.Decide(path).Access == sdk.AccessHidden) {
		// The runner has hidden this path, so look it up on the host to learn what the command wanted.
		dir, rel = unix.AT_FDCWD, path
		if !sdk.Within(path, "/dev") {
			target.Through = path
		}
		err = unix.Fstatat(dir, rel, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	switch kind := st.Mode & unix.S_IFMT; {
	case final && errors.Is(err, unix.ENOENT):
		return "", false, nil
	case err != nil:
		return "", false, err
	case kind == unix.S_IFLNK:
		text, err = c.readlink(dir, rel)
		return text, true, err
	case kind != unix.S_IFDIR && !final:
		return "", false, unix.ENOTDIR
	}
	return "", false, nil
}

// ownIDs returns the caller's process and thread ids, as the command's /proc has them.
func (c call) ownIDs() (process, thread string, err error) {
	if c.last.become(c.pid); c.last.process == "" {
		processes, threads := c.namespaceIDs()
		if c.pidLevel >= min(len(processes), len(threads)) {
			return "", "", unix.ENOENT
		}
		c.last.process, c.last.thread = processes[c.pidLevel], threads[c.pidLevel]
	}
	return c.last.process, c.last.thread, nil
}

// namespaceIDs lists the caller's ids in each pid namespace, from the witness's inwards.
func (c call) namespaceIDs() (processes, threads []string) {
	for line := range c.procLines(c.procPath("status")) {
		if ids, ok := strings.CutPrefix(line, "NStgid:"); ok {
			processes = strings.Fields(ids)
		} else if ids, ok := strings.CutPrefix(line, "NSpid:"); ok {
			return processes, strings.Fields(ids)
		}
	}
	return nil, nil
}

// readlink returns a link's text. In /proc the kernel gives "/" for an open file that has been moved
// out of its mount. Such a file has no path to judge a call by, so that is an error.
func (c call) readlink(dir int, path string) (string, error) {
	n, err := unix.Readlinkat(dir, path, c.buf[:])
	if err != nil {
		return "", err
	}
	text := string(c.buf[:n])
	if text == "/" && !sameFile(dir, path, "/") && !sameFile(dir, path, ownPath(c.view)) {
		return "", unix.ESTALE
	}
	return text, nil
}
