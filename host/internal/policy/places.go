package policy

import (
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// places are where confined commands write.
type places struct {
	// now is where this deployment's can, under any mode, and ever adds where any command once could.
	now, ever *safepath.Untrusted
	// everywhere says that "/" is one of them, which those sets leave out.
	everywhere bool
}

func (p places) with(paths ...string) places {
	return places{p.now.With(paths...), p.ever.With(paths...), p.everywhere || slices.Contains(paths, string(filepath.Separator))}
}

// writablePlaces accepts every entry, and follows its links. That is safe, because the result only says
// what to distrust, and never what to grant.
func (d disk) writablePlaces(cfg Config, root string, env environ, ever *safepath.Untrusted) places {
	var found []string
	for _, path := range slices.Concat(tempDirs(env), []string{root, cfg.WorkspaceRoot}, cfg.Writable) {
		if root != "" && path != "" {
			path = from(root, path)
		}
		if filepath.IsAbs(path) {
			found = append(found, d.trace(path).path)
		}
	}
	return places{ever: ever}.with(found...)
}

// Writable returns the canonical paths that a deployment's commands can write to, under any mode, with that root.
func Writable(cfg Config, root, stateDir string, environ []string) []string {
	d := disk{}
	found := d.writablePlaces(cfg, root, parseEnviron(environ), nil)
	if dir := CacheDir(stateDir, environ); dir != "" {
		found = found.with(d.trace(dir).path)
	}
	paths := found.now.Paths()
	return append(paths, OtherNames(paths)...)
}

// opened returns the paths that rules make writable. All caches count as one, their folder.
func opened(rules []sdk.Rule) (paths []string) {
	for _, r := range rules {
		switch {
		case r.Source == sdk.SourceCache:
			paths = append(paths, filepath.Dir(r.Path))
		case r.Access.Writable():
			paths = append(paths, r.Path)
		}
	}
	return paths
}

// holding returns the outermost place in which the name at path could ever have been made or replaced.
func (p places) holding(path string) string {
	if p.everywhere {
		return string(filepath.Separator)
	}
	return p.ever.Holding(filepath.Dir(path))
}

// cover reports whether this deployment's commands can write at path, protection aside.
func (p places) cover(path string) bool { return p.everywhere || p.now.Holding(path) != "" }

// planted returns the first link of a route that a confined command could have made.
func (p places) planted(r route) string {
	for _, link := range r.links {
		if p.holding(link) != "" {
			return link
		}
	}
	return ""
}

// systemTemp is a variable so that tests, which run in a temp folder, can have an outside.
var systemTemp = []string{"/tmp", "/dev/shm"}

func tempDirs(env environ) []string {
	dirs := slices.Clone(systemTemp)
	if dir := env.dir("TMPDIR"); dir != "" {
		dirs = append(dirs, dir)
	}
	return dirs
}
