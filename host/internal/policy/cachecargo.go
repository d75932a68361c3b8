package policy

import (
	"crypto/rand"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/atomicfile"
	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/sdk"
)

// lockedCrate matches a package of Cargo.lock. Neither part can hold a slash.
var lockedCrate = lazyre.New(`name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"`)

// copyCrates gives the cache the user's copy of each crate in the workspace's Cargo.lock, with its entry in the registry's index.
// Cargo has no second, read-only home, and rewrites those entries in place, so links would not do.
func (c toolCache) copyCrates() {
	home, lock := c.ownOf("CARGO_HOME"), under(c.call.Root, "Cargo.lock")
	if c.trace(lock).kind != sdk.KindFile || !c.reusable(under(home, "registry/cache")) {
		return
	}
	registries, _ := list(under(home, "registry/cache"))
	for _, registry := range registries {
		crates, index := "registry/cache/"+registry.Name(), "registry/index/"+registry.Name()
		copyNewer := func() []string {
			files := []string{index + "/config.json"}
			for _, crate := range lockedCrate().FindAllStringSubmatch(c.read(lock), -1) {
				files = append(files, index+"/.cache/"+indexEntry(crate[1]), crates+"/"+crate[1]+"-"+crate[2]+".crate")
			}
			for _, file := range files {
				if from := under(home, file); modified(from).After(modified(under(c.dir, "cargo/"+file))) {
					_ = c.copyIn(from, "cargo/"+file)
				}
			}
			return nil
		}
		c.refresh(copyNewer, lock, under(home, crates), under(c.dir, "cargo/"+crates))
	}
}

// indexEntry returns the path of a crate in a registry's index.
func indexEntry(name string) string {
	name = strings.ToLower(name)
	switch len(name) {
	case 1:
		return "1/" + name
	case 2:
		return "2/" + name
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}

// copyIn copies a file that commands can read, but could not have chosen, into the cache. It follows no link out of the cache.
func (c toolCache) copyIn(from, to string) error {
	r := c.trace(from)
	if !r.mode.IsRegular() || c.policy.Decide(r.path).Access != sdk.AccessRead || c.places.holding(r.path) != "" || c.places.planted(r) != "" {
		return os.ErrPermission
	}
	source, err := os.OpenFile(r.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	cache, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer func() { _ = cache.Close() }()
	if err := cache.MkdirAll(path.Dir(to), 0o700); err != nil {
		return err
	}
	// A Cargo that is running must not see half a file.
	return atomicfile.ReplaceIn(cache, to, to+"."+rand.Text(), 0o600, func(f *os.File) error {
		_, err := io.Copy(f, source)
		return err
	})
}
