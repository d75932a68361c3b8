package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"unicode/utf8"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/lookout"
	"github.com/cordon/cordon/sdk"
)

// maxFolders bounds the search of a workspace. Past it, the result names a gap.
const maxFolders = 250_000

// tree finds the folders of a workspace that git could take for a repository.
// It lists a folder again only if its stamp has changed, and not at all if a watcher saw nothing.
type tree struct {
	root string
	id   filestat.ID
	// tops are the root, and the writable folders outside it that its links lead to.
	tops    map[string]*folder
	watcher *lookout.Folders
	scans   int
	last    *scan
}

// folder is what one listing showed.
type folder struct {
	// stamp is zero if the listing must not be reused.
	stamp           filestat.Stamp
	hasGit, hasHead bool
	watched         bool
	subfolders      map[string]*folder
	// links are the names of the symbolic links that may lead out of the root.
	links []string
}

// scan is one pass over a tree.
type scan struct {
	root    string
	reach   reach
	watcher *lookout.Folders
	workers chan struct{}
	pending sync.WaitGroup
	count   atomic.Int64

	mu sync.Mutex
	// checkouts hold a .git, and heads a HEAD.
	checkouts, heads []string
	links            []string
	exits            []exit
	unchecked        []Finding
}

// A watcher takes milliseconds to close, so none is started for a single call, and for a small tree
// only after many calls.
const (
	watchAfterScans = 2
	watchFromSize   = 64
)

func (t *tree) scan(r reach) *scan {
	if t.watcher != nil && !t.watcher.Changed(mattersToGit) && len(t.last.unchecked) == 0 && filestat.Identify(t.root) == t.id &&
		slices.Equal(exitsAmong(t.last.links, t.root, r), t.last.exits) {
		return t.last
	}
	if t.scans++; t.watcher == nil && t.scans > watchAfterScans && (t.last.count.Load() >= watchFromSize || t.scans >= lookout.Habit) {
		t.watcher = lookout.NewFolders()
	}
	t.id = filestat.Identify(t.root)
	s := &scan{root: t.root, reach: r, watcher: t.watcher, workers: make(chan struct{}, runtime.GOMAXPROCS(0)-1)}
	t.tops = s.search(t.tops)
	slices.Sort(s.checkouts)
	slices.Sort(s.heads)
	if s.count.Load() > maxFolders {
		s.fail(t.root, fmt.Errorf("it holds more than %d folders", maxFolders))
	}
	t.last = s
	return s
}

// mattersToGit reports whether an entry that has come or gone is a .git, a HEAD or a new link.
func mattersToGit(dir, name string, arrived bool) bool {
	if named := mayBe(name, ".git") || mayBe(name, "HEAD"); named || !arrived {
		return named
	}
	info, err := os.Lstat(filepath.Join(dir, name))
	return err == nil && info.Mode().Type() == os.ModeSymlink
}

func (t *tree) close() {
	t.watcher.Close()
	*t = tree{root: t.root}
}

// search visits the root, and then whatever its links add. It reuses the listings of an earlier search.
func (s *scan) search(earlier map[string]*folder) map[string]*folder {
	tops := map[string]*folder{}
	for queue := []string{s.root}; len(queue) > 0; queue = queue[1:] {
		top, known := queue[0], len(s.links)
		if slices.ContainsFunc(slices.Collect(maps.Keys(tops)), func(dir string) bool { return sdk.Within(top, dir) }) {
			continue
		}
		tops[top] = cmp.Or(earlier[top], &folder{})
		s.visit(top, tops[top], false)
		s.pending.Wait()
		slices.Sort(s.links[known:])
		for _, e := range exitsAmong(s.links[known:], s.root, s.reach) {
			if s.exits = append(s.exits, e); e.writable {
				queue = append(queue, e.target)
			}
		}
	}
	return tops
}

// visit looks at a folder and all below it.
func (s *scan) visit(path string, f *folder, isDotGit bool) {
	if s.count.Add(1) > maxFolders || path == "/proc" || path == "/sys" || path == "/dev" {
		return
	}
	info, err := os.Lstat(path)
	if err == nil && !info.IsDir() {
		err = syscall.ENOTDIR
	}
	if err == nil {
		err = s.refresh(path, f, info)
	}
	if err != nil {
		*f = folder{}
		// A folder that has gone holds nothing, and another user's is closed to commands too.
		if !isAbsent(err) && s.reach.covers(path) && (info == nil || filestat.Owned(info)) {
			s.fail(path, err)
		}
		return
	}
	if f.hasGit || f.hasHead || len(f.links) > 0 {
		s.record(path, f, isDotGit)
	}
	for name, sub := range f.subfolders {
		descend := func() { s.visit(filepath.Join(path, name), sub, name == ".git") }
		select {
		case s.workers <- struct{}{}:
			s.pending.Go(func() {
				defer func() { <-s.workers }()
				descend()
			})
		default:
			descend()
		}
	}
}

func (s *scan) refresh(path string, f *folder, info fs.FileInfo) error {
	stamp := filestat.StampOf(info)
	if s.watcher != nil && (!f.watched || stamp != f.stamp) {
		// Add the watch before listing the folder, so that no change can fall between the two.
		s.watcher.Add(path)
		f.watched, f.stamp = true, filestat.Stamp{}
	}
	if stamp == f.stamp && stamp != (filestat.Stamp{}) {
		return nil
	}
	reliable := stamp.Reliable()
	entries, err := list(path, s.reach)
	if err != nil {
		return err
	}
	was := f.subfolders
	*f = folder{watched: f.watched}
	if reliable {
		f.stamp = stamp
	}
	for _, entry := range entries {
		name := entry.Name()
		f.hasGit, f.hasHead = f.hasGit || mayBe(name, ".git"), f.hasHead || mayBe(name, "HEAD")
		if entry.Type() == fs.ModeSymlink && mayLeave(s.root, path, name) {
			f.links = append(f.links, name)
		}
		if entry.IsDir() {
			if f.subfolders == nil {
				f.subfolders = map[string]*folder{}
			}
			if f.subfolders[name] = was[name]; was[name] == nil {
				f.subfolders[name] = &folder{}
			}
		}
	}
	return nil
}

// mayBe reports whether a file system that ignores case and invisible characters could take name for want.
// It errs towards yes: the caller then asks the file system for want itself.
func mayBe(name, want string) bool {
	if len(name) > len(want) {
		name = strings.Map(func(r rune) rune {
			if r >= utf8.RuneSelf {
				return -1
			}
			return r
		}, name)
	}
	return strings.EqualFold(name, want)
}

func (s *scan) record(path string, f *folder, isDotGit bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.hasGit {
		s.checkouts = append(s.checkouts, path)
	}
	if f.hasHead && !isDotGit {
		s.heads = append(s.heads, path)
	}
	for _, name := range f.links {
		s.links = append(s.links, filepath.Join(path, name))
	}
}

func (s *scan) fail(path string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unchecked = append(s.unchecked, unchecked(path, err))
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

func unchecked(path string, err error) Finding {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return Finding{Kind: Unchecked, Path: path, Detail: err.Error()}
}
