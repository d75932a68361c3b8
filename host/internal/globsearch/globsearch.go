// Package globsearch finds the matches of some patterns in one folder, again and again.
//
// It lists a folder again only if the folder's stamp has changed, and looks at none while inotify reports
// nothing that matters. It follows no symbolic link, and does not look inside a match.
package globsearch

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/lookout"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

// MaxFolders bounds one search. The search goes breadth first, so it leaves out the deepest folders.
const MaxFolders = 50_000

// A watch takes milliseconds to close, so none is started for a single call, or for a tree that takes
// less time than that to search.
const (
	watchAfterSearches = 4
	watchFromSize      = 64
)

// Index searches for one list of patterns, which all have the same Dir. It is safe for concurrent use.
type Index struct {
	dir      string
	matchers []identity.Matcher

	mu sync.Mutex
	// folders are the listings of the last search, by their paths relative to dir.
	folders  map[string]*folder
	id       filestat.ID
	watch    *lookout.Folders
	searches int
	last     Result
}

// folder is what one listing showed.
type folder struct {
	// stamp is zero if the listing must not be reused.
	stamp   filestat.Stamp
	watched bool
	// entries are the subfolders, and the other entries that some pattern could name.
	entries []entry
}

type entry struct {
	name string
	// folder is false for a link to one. named says that some pattern could name the entry.
	folder, named bool
}

// Match is a path, and the index of the pattern that matches it.
type Match struct {
	Path    string
	Pattern int
}

// Result is one search. Calls share it: do not change it.
type Result struct {
	// Matches are the shallowest first.
	Matches []Match
	// Barred are the user's own folders that could not be listed, each with a pattern that could match in it.
	Barred []Match
	// Cut says that some folders were left out: past [MaxFolders], or for an error other than their permissions.
	Cut bool
}

// New returns an index. It touches no file.
func New(patterns []sdk.Pattern) *Index {
	x := &Index{dir: patterns[0].Dir}
	for _, pattern := range patterns {
		x.matchers = append(x.matchers, identity.Matcher{Pattern: pattern})
	}
	return x
}

// Search returns the matches that exist now.
func (x *Index) Search() Result {
	x.mu.Lock()
	defer x.mu.Unlock()
	id := filestat.Identify(x.dir)
	if !x.watch.Changed(func(_, name string, _ bool) bool { return x.mayName(name) }) && id == x.id {
		return x.last
	}
	if x.searches++; x.watch == nil && x.searches > watchAfterSearches && len(x.folders) >= watchFromSize {
		x.watch = lookout.NewFolders()
	}
	x.id, x.last = id, x.walk()
	return x.last
}

func (x *Index) mayName(name string) bool {
	return slices.ContainsFunc(x.matchers, func(m identity.Matcher) bool { return m.MayName(name) })
}

// visit is a folder to look in, and the indexes of the patterns that could match there.
type visit struct {
	rel      string
	patterns []int
}

func (x *Index) walk() (result Result) {
	queue := []visit{{rel: "."}}
	for i := range x.matchers {
		queue[0].patterns = append(queue[0].patterns, i)
	}
	seen := make(map[string]*folder, len(x.folders))
	for ; len(queue) > 0 && len(seen) < MaxFolders; queue = queue[1:] {
		at := queue[0]
		dir := filepath.Join(x.dir, at.rel)
		f, err := x.list(dir, x.folders[at.rel])
		if err != nil {
			result.missed(dir, at.patterns, err)
			continue
		}
		seen[at.rel] = f
		for _, e := range f.entries {
			below := visit{rel: path.Join(at.rel, e.name)}
			for _, i := range at.patterns {
				if m := x.matchers[i]; e.named && m.Is(below.rel, e.folder) {
					result.Matches = append(result.Matches, Match{filepath.Join(dir, e.name), i})
				} else if e.folder && m.MayHold(below.rel) {
					below.patterns = append(below.patterns, i)
				}
			}
			if len(below.patterns) > 0 {
				queue = append(queue, below)
			}
		}
	}
	x.folders, result.Cut = seen, result.Cut || len(queue) > 0
	return result
}

// missed records a folder that could not be listed. One that has gone holds nothing, and another user's
// is closed to commands too.
func (r *Result) missed(dir string, patterns []int, err error) {
	if !errors.Is(err, fs.ErrPermission) {
		r.Cut = r.Cut || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
		return
	}
	info, err := os.Lstat(dir)
	if err != nil {
		// It is the folder above that cannot be searched.
		dir = filepath.Dir(dir)
		info, err = os.Lstat(dir)
	}
	if err == nil && filestat.Owned(info) {
		for _, i := range patterns {
			r.Barred = append(r.Barred, Match{dir, i})
		}
	}
}

// list returns a folder's listing, which is the earlier one if that still holds.
func (x *Index) list(dir string, earlier *folder) (*folder, error) {
	info, err := os.Lstat(dir)
	if err == nil && !info.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return nil, err
	}
	stamp := filestat.StampOf(info)
	if earlier != nil && earlier.stamp == stamp && earlier.watched == (x.watch != nil) {
		return earlier, nil
	}
	x.watch.Add(dir)
	f := &folder{watched: x.watch != nil}
	if stamp.Reliable() {
		f.stamp = stamp
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if named := x.mayName(e.Name()); named || e.IsDir() {
			f.entries = append(f.entries, entry{e.Name(), e.IsDir(), named})
		}
	}
	return f, err
}
