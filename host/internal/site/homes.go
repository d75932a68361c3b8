package site

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// Homes translates paths for a place. The deployment file and the command line have had "~" expanded to the host's home
// folder. So a path in that folder, unless it is in the workspace, stands for the same path in the place's home folder.
type Homes struct{ Host, Root string }

// Path returns a path with "~" for the host's home folder.
func (h Homes) Path(path string) string {
	if h.Host == "/" || !sdk.Within(path, h.Host) || sdk.Within(path, h.Root) && !sdk.Within(h.Host, h.Root) {
		return path
	}
	return "~" + path[len(h.Host):]
}

// Config returns a policy block for the place. What it restricts stays restricted under its own name too.
func (h Homes) Config(c policy.Config) policy.Config {
	c.Hide, c.Protect = h.restricted(c.Hide), h.restricted(c.Protect)
	for _, paths := range []*[]string{&c.Writable, &c.Readable, &c.AllowSockets} {
		*paths = translated(*paths, h.Path)
	}
	// The values of these are the host's.
	c.Credentials, c.WorkspaceRoot = nil, h.Root
	return c
}

// restricted returns each path under both its names.
func (h Homes) restricted(paths []string) []string {
	moved := slices.DeleteFunc(translated(paths, h.Path), func(path string) bool { return slices.Contains(paths, path) })
	return append(moved, paths...)
}

// inHome undoes [Homes.Config], with the place's own home folder.
func inHome(c policy.Config, home string) policy.Config {
	for _, paths := range []*[]string{&c.Hide, &c.Protect, &c.Writable, &c.Readable, &c.AllowSockets} {
		*paths = expanded(*paths, home)
	}
	return c
}

func expanded(paths []string, home string) []string {
	return translated(paths, func(path string) string {
		if path == "~" || strings.HasPrefix(path, "~/") {
			return home + path[1:]
		}
		return path
	})
}

func translated(paths []string, translate func(string) string) []string {
	var out []string
	for _, path := range paths {
		out = append(out, translate(path))
	}
	return out
}
