package policy

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/sdk"
)

// A mirror gives a folder of the cache a symbolic link to each entry of a folder of the user's. A tool that was moved
// to the cache then still finds its settings and what the user installed, cannot change them, and can add its own.
type mirror struct {
	// from is absolute, and to is in the cache.
	from, to string
	// depth is how many levels of folders are made anew, and not linked.
	depth int
	// only holds patterns for the names to link.
	only []string
}

// undotted leaves out a tool's locks and drafts.
var undotted = []string{"[^.]*"}

func (c toolCache) mirrors() []mirror {
	cargo := mirror{from: c.ownOf("CARGO_HOME"), to: "cargo", only: []string{"credentials.toml"}}
	// Cargo also reads the .cargo of each folder above a project, and would join the lists of a file that it read twice.
	if cargo.from != "" && (filepath.Base(cargo.from) != ".cargo" || !sdk.Within(c.call.Root, c.trace(filepath.Dir(cargo.from)).path)) {
		cargo.only = append(cargo.only, "config.toml", "config")
	}
	ccache := mirror{from: c.ownOf("CCACHE_DIR"), to: "ccache", only: []string{"ccache.conf"}}
	if !c.reusable(ccache.from) {
		ccache.from = under(c.env.dirOr("XDG_CONFIG_HOME", ".config"), "ccache")
	}
	return append(c.privateModules(), cargo, ccache,
		mirror{from: under(c.goPath(), "bin"), to: "go/bin", only: undotted},
		mirror{from: under(c.ownOf("COREPACK_HOME"), "v1"), to: "xdg/node/corepack/v1", depth: 1, only: undotted},
		mirror{from: under(c.ownOf("POETRY_CACHE_DIR"), "virtualenvs"), to: "xdg/pypoetry/virtualenvs", only: undotted},
		mirror{from: c.ownOf("UV_TOOL_DIR"), to: "uv-tools", only: undotted},
		mirror{from: c.ownOf("GRADLE_USER_HOME"), to: "gradle", only: []string{"gradle.properties", "init.gradle", "init.gradle.kts", "init.d"}},
	)
}

// seed gives the cache what it reuses of the user's own. A failure costs a tool only a download, so errors are dropped.
func (c toolCache) seed() {
	c.copyCrates()
	for _, m := range c.mirrors() {
		c.update(m)
	}
}

// mirrored is when some paths had last changed as the cache was brought up to date with them, and the folders that the first held.
type mirrored struct {
	times   []time.Time
	folders []string
}

func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// refresh calls work unless none of the paths has changed since this process last did, and returns what work last returned.
func (c toolCache) refresh(work func() (folders []string), paths ...string) []string {
	key, times := strings.Join(paths, "\x00"), make([]time.Time, len(paths))
	for i, path := range paths {
		times[i] = modified(path)
	}
	known, _ := c.mirrored.Load(key)
	if last, ok := known.(mirrored); ok && slices.EqualFunc(last.times, times, time.Time.Equal) {
		return last.folders
	}
	// A file's time is coarse, so one that has just changed could change again unseen.
	settled := time.Since(slices.MaxFunc(times, time.Time.Compare)) > time.Second
	folders := work()
	if settled {
		c.mirrored.Store(key, mirrored{times, folders})
	}
	return folders
}

func (c toolCache) update(m mirror) {
	if m.from == "" {
		return
	}
	// The folder is not mirrored if it is hidden, since its names are hidden too. Nor is it mirrored if
	// commands can write all around it, since the tool then still uses the folder itself.
	if r := c.trace(m.from); r.kind != sdk.KindDir || c.policy.Decide(r.path).Access == sdk.AccessHidden || c.stays(filepath.Dir(m.from)) {
		return
	}
	relink := func() []string {
		names, folders := m.entries()
		m.relink(c.dir, names)
		return folders
	}
	for _, name := range c.refresh(relink, m.from, under(c.dir, m.to)) {
		c.update(mirror{child(m.from, name), m.to + "/" + name, m.depth - 1, m.only})
	}
}

// entries returns, in order, the names to link and the folders to descend into.
func (m mirror) entries() (names, folders []string) {
	entries, _ := os.ReadDir(m.from)
	for _, entry := range entries {
		matches := func(pattern string) bool {
			ok, _ := path.Match(pattern, entry.Name())
			return ok
		}
		switch {
		case entry.IsDir() && m.depth > 0:
			folders = append(folders, entry.Name())
		case slices.ContainsFunc(m.only, matches):
			names = append(names, entry.Name())
		}
	}
	return names, folders
}

// relink makes the links that are missing and removes those that are no longer wanted. What a command put there stays.
// Commands write in the cache, so it follows no link out of it.
func (m mirror) relink(cacheDir string, names []string) {
	cache, err := os.OpenRoot(cacheDir)
	if err != nil {
		return
	}
	defer func() { _ = cache.Close() }()
	if len(names) > 0 {
		_ = cache.MkdirAll(m.to, 0o700)
	}
	// The trailing "/." keeps the open from blocking on a FIFO that has replaced the folder.
	dir, err := cache.OpenRoot(m.to + "/.")
	if err != nil {
		return
	}
	defer func() { _ = dir.Close() }()
	present := map[string]bool{}
	if f, err := dir.Open("."); err == nil {
		entries, _ := f.ReadDir(len(names) + maxEntries)
		_ = f.Close()
		for _, entry := range entries {
			name := entry.Name()
			present[name] = true
			if _, wanted := slices.BinarySearch(names, name); wanted || entry.Type() != fs.ModeSymlink {
				continue
			}
			if target, _ := dir.Readlink(name); target == child(m.from, name) {
				_ = dir.Remove(name)
			}
		}
	}
	for _, name := range names {
		if !present[name] {
			_ = dir.Symlink(child(m.from, name), name)
		}
	}
}
