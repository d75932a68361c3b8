package policy

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/sdk"
)

// mount shows the folder or file root of one file system at point.
type mount struct {
	device      [2]int
	root, point string
}

// mountTable is the mounts that this process sees. Its zero value gives no path a second name.
type mountTable struct {
	mounts []mount
	// top maps a mount point to the index of the last mount on it.
	top map[string]int
	// twins maps a mount's index to those of the other mounts that show some of the same files.
	twins map[int][]int
}

func newMountTable(mounts []mount) mountTable {
	t := mountTable{mounts: mounts, top: map[string]int{}, twins: map[int][]int{}}
	byDevice := map[[2]int][]int{}
	for i, m := range mounts {
		t.top[m.point] = i
		for _, j := range byDevice[m.device] {
			if other := mounts[j]; sdk.Within(m.root, other.root) || sdk.Within(other.root, m.root) {
				t.twins[i], t.twins[j] = append(t.twins[i], j), append(t.twins[j], i)
			}
		}
		byDevice[m.device] = append(byDevice[m.device], i)
	}
	return t
}

// alias says that other is a second name for path.
type alias struct{ path, other string }

// aliases returns the second names of a canonical path, which need not exist, and of what lies in it. A
// later mount may cover one, so [alias.holds] must confirm each.
func (t mountTable) aliases(path string) []alias {
	if len(t.twins) == 0 {
		return nil
	}
	var found []alias
	holders := t.holders(path)
	for i, twins := range t.twins {
		m := t.mounts[i]
		holds := slices.Contains(holders, i)
		if !holds && !sdk.Within(m.point, path) {
			continue
		}
		for _, j := range twins {
			switch twin := t.mounts[j]; {
			case holds && sdk.Within(rebase(path, m.point, m.root), twin.root):
				found = append(found, alias{path, rebase(rebase(path, m.point, m.root), twin.root, twin.point)})
			case holds && sdk.Within(twin.root, rebase(path, m.point, m.root)):
				found = append(found, alias{rebase(twin.root, m.root, m.point), twin.point})
			case !holds && j > i && sdk.Within(twin.root, m.root):
				// A mount inside the folder counts only if it was made before its twin. If /usr was
				// bound into a hidden chroot, that does not hide /usr itself.
				found = append(found, alias{rebase(twin.root, m.root, m.point), twin.point})
			}
		}
	}
	// A folder may hold a view of the whole disk, as /mnt/wslg does. That does not make the whole disk
	// part of the folder.
	return slices.DeleteFunc(found, func(a alias) bool { return sdk.Within(path, a.other) })
}

// holders returns the mounts on a path and on each folder above it. The nearest one shows
// the path, unless one of the others was made later.
func (t mountTable) holders(path string) []int {
	var found []int
	for {
		if i, ok := t.top[path]; ok {
			found = append(found, i)
		}
		parent := filepath.Dir(path)
		if parent == path {
			return found
		}
		path = parent
	}
}

// holds reports whether both names lead to one file or, if they are missing, into one folder.
func (a alias) holds() bool {
	for {
		here, err := os.Lstat(a.path)
		there, otherErr := os.Lstat(a.other)
		if err == nil || otherErr == nil {
			return err == nil && otherErr == nil && os.SameFile(here, there)
		}
		if filepath.Base(a.path) != filepath.Base(a.other) || a.path == filepath.Dir(a.path) {
			return false
		}
		a = alias{filepath.Dir(a.path), filepath.Dir(a.other)}
	}
}

// rebase returns the path that lies under to as path lies under from.
func rebase(path, from, to string) string { return filepath.Join(to, path[len(from):]) }

// OtherNames returns the paths at which second mounts show the canonical paths, or something
// inside them. The result is sorted, and holds none of the paths that were given.
func OtherNames(paths []string) []string {
	var names []string
	table := currentMounts()
	for _, path := range paths {
		for _, a := range table.aliases(path) {
			if !slices.Contains(paths, a.other) && a.holds() {
				names = append(names, a.other)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
