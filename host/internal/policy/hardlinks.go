package policy

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/sdk"
)

const (
	// folderLooks bounds the look for linked files in one hidden or protected folder, and allLooks in all of them.
	folderLooks = 128
	allLooks    = 512
	// searchLooks bounds the search for their other names, which is made only if there are such files.
	searchLooks = 4096
)

// inode names a file, however many hard links it has.
type inode struct{ device, number uint64 }

// linkedFile is a hidden or protected regular file with more than one name.
type linkedFile struct {
	claim claim
	// count is how many names it has, and names are those that have been found.
	count int
	names []string
	stamp filestat.Stamp
}

// fruitlessSearch is a search of some writable folders that found no other name of an installed program.
type fruitlessSearch struct {
	program filestat.Stamp
	roots   string
}

// add records a name, unless it is one that is known already, by this mount or another.
func (f *linkedFile) add(path string) bool {
	known := slices.ContainsFunc(f.names, func(name string) bool {
		return name == path || filepath.Base(name) == filepath.Base(path) && alias{filepath.Dir(name), filepath.Dir(path)}.holds()
	})
	if !known {
		f.names = append(f.names, path)
	}
	return !known
}

type linkedFiles map[inode]*linkedFile

// coverHardLinks claims the other names of hidden and protected files. It reports
// whether it found all that matter: for a protected file, those in writable folders.
func (s *survey) coverHardLinks() bool {
	files := s.findLinkedFiles()
	if len(files) == 0 {
		return true
	}
	var roots, nearby []string
	for _, c := range s.claims {
		if c.Access == sdk.AccessWrite && c.Exists() && (s.call.Mode == sdk.WorkspaceWrite || c.Source == sdk.SourceGrant) {
			roots = append(roots, c.Path)
		}
	}
	// Failed searches are remembered. Where a package store or an image hard-links its programs, the same search
	// would otherwise fail on every call. A new link changes the file's stamp, and so causes a new search.
	keyOf := func(f *linkedFile) fruitlessSearch { return fruitlessSearch{f.stamp, strings.Join(roots, "\x00")} }
	maps.DeleteFunc(files, func(_ inode, f *linkedFile) bool {
		_, searched := s.fruitless.Load(keyOf(f))
		return searched && len(f.names) == 1 && s.isInstalled(f.claim)
	})
	if len(files) == 0 {
		return true
	}
	budget := folderLooks
	for _, f := range files {
		if !s.isInstalled(f.claim) {
			budget = searchLooks
		}
		if f.claim.Access == sdk.AccessHidden {
			nearby = append(nearby, filepath.Dir(f.names[0]))
		}
	}
	slices.Sort(nearby)
	searched := files.search(roots, budget)
	files.search(slices.Compact(nearby), budget)

	covered := true
	for _, f := range files {
		if len(f.names) == 1 && s.isInstalled(f.claim) && f.stamp.Reliable() {
			s.fruitless.Store(keyOf(f), true)
		}
		for _, name := range f.names {
			if !f.claim.Covers(name) {
				other := f.claim
				other.Path, other.Kind, other.Vital = name, sdk.KindFile, false
				s.claims = append(s.claims, other)
			}
		}
		if len(f.names) < f.count && (f.claim.Access == sdk.AccessHidden || !searched && !s.isInstalled(f.claim)) {
			covered = false
			s.note("%s has a hard link that Cordon cannot find, and so cannot protect or hide; replace the file with a copy of itself",
				f.names[0])
		}
	}
	return covered
}

// findLinkedFiles looks at each claimed file, and some way down each protected or hidden folder.
func (s *survey) findLinkedFiles() linkedFiles {
	files, budget, deepBudget := linkedFiles{}, allLooks, folderLooks
	for _, c := range s.claims {
		if !s.linksMatter(c) {
			continue
		}
		add := func(path string, info fs.FileInfo) {
			id, count := inodeOf(info)
			if count < 2 || !info.Mode().IsRegular() || s.grantedInside(c, path) {
				return
			}
			if c.Access != sdk.AccessHidden && !mayChange(info) {
				return
			}
			if files[id] == nil {
				files[id] = &linkedFile{count: count, stamp: filestat.StampOf(info)}
			}
			if c.rank > files[id].claim.rank {
				files[id].claim = c
			}
			files[id].add(path)
		}
		if c.Kind == sdk.KindFile {
			if info := s.lstat(c.Path).info; info != nil {
				add(c.Path, info)
			}
			continue
		}
		left := min(folderLooks, budget)
		budget -= left
		var subfolders []string
		visit([]string{c.Path}, &left, func(path string, info fs.FileInfo) bool {
			if add(path, info); c.Access != sdk.AccessHidden && c.Source != sdk.SourceProgram && holdsOwnFiles(info) {
				subfolders = append(subfolders, path)
			}
			return c.Access == sdk.AccessHidden
		})
		budget += left
		// These have a budget of their own, so that one deep folder takes nothing from the top of the next.
		visit(subfolders, &deepBudget, func(path string, info fs.FileInfo) bool {
			add(path, info)
			return holdsOwnFiles(info)
		})
	}
	return files
}

// holdsOwnFiles is true for a folder, unless it is one that git or a package manager fills with hard links as a matter of course.
func holdsOwnFiles(info fs.FileInfo) bool {
	return info.IsDir() && info.Name() != "node_modules" && info.Name() != "objects"
}

// linksMatter leaves out Cordon's own folders, in which only Cordon makes links.
func (s *survey) linksMatter(c claim) bool {
	switch {
	case !c.Exists() || c.Access.Writable() || c.unlinked:
		return false
	case c.Access == sdk.AccessHidden:
		return true
	}
	return s.writes() && c.Source != sdk.SourceState
}

// isInstalled reports whether c is for a program outside the writable folders. Package managers link
// those from their stores as a matter of course, so one gets only a short search, and no gap.
func (s *survey) isInstalled(c claim) bool {
	return c.Source == sdk.SourceProgram && !s.places.cover(c.Path)
}

// grantedInside reports whether a grant takes path out of what c restricts.
func (s *survey) grantedInside(c claim, path string) bool {
	return slices.ContainsFunc(s.claims, func(grant claim) bool {
		opens := grant.Access.Writable() || grant.Source == sdk.SourceReadable && c.Access == sdk.AccessHidden
		return opens && grant.Covers(path) && c.Covers(grant.Path) &&
			(grant.Path != c.Path || grant.rank > c.rank)
	})
}

// search adds the names that it finds under roots, and reports whether it saw all that could be there.
func (files linkedFiles) search(roots []string, budget int) bool {
	devices := map[uint64]bool{}
	missing := 0
	for id, f := range files {
		devices[id.device] = true
		missing += f.count - len(f.names)
	}
	record := func(path string, info fs.FileInfo) bool {
		id, _ := inodeOf(info)
		if f := files[id]; f != nil && f.add(path) {
			missing--
		}
		if missing <= 0 {
			budget = 0
		}
		return devices[id.device]
	}
	var dirs []string
	for _, root := range roots {
		if info, err := os.Lstat(root); err == nil && record(root, info) && info.IsDir() {
			dirs = append(dirs, root)
		}
	}
	return visit(dirs, &budget, record)
}

// visit calls see for what is in dirs, except symbolic links, breadth first, and goes into a folder if
// see returns true. Each entry takes one from the budget. It reports whether it saw everything.
func visit(dirs []string, budget *int, see func(path string, info fs.FileInfo) bool) bool {
	whole := true
	for ; len(dirs) > 0; dirs = dirs[1:] {
		if *budget <= 0 {
			return false
		}
		entries, complete := list(dirs[0])
		whole = whole && complete
		for _, e := range entries {
			if *budget <= 0 {
				return false
			}
			*budget--
			if e.Type() == fs.ModeSymlink {
				continue
			}
			path := child(dirs[0], e.Name())
			info, err := e.Info()
			whole = whole && !os.IsPermission(err)
			if err == nil && see(path, info) && info.IsDir() {
				dirs = append(dirs, path)
			}
		}
	}
	return whole
}
