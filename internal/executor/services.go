package executor

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/served"
	"github.com/cordon/cordon/sdk"
)

// leavesNewServices reports whether only the witness closes a service's socket that the runner was not told of.
func (l *run) leavesNewServices() bool {
	return !l.cmd.Policy.Network.Restricted() && !l.declares(sdk.FeatureClosedSockets)
}

// noteCovered looks at the sockets that the runner is to cover. A service that restarts makes a new one, which has no mount.
func (l *run) noteCovered() {
	if !l.leavesNewServices() {
		return
	}
	l.covered = map[string]fs.FileInfo{}
	for _, path := range l.cmd.Policy.Network.ClosedSockets {
		if info, err := os.Stat(path); err == nil {
			l.covered[path] = info
		}
	}
}

// nameUncovered adds the gap to an ended command's report if a service is listening where no mount covered it.
// The command's own servers have ended with it, and so do not count.
func (l *run) nameUncovered(report *sdk.Report) {
	if !l.leavesNewServices() || slices.Contains(report.Gaps, sdk.GapUnixSockets) {
		return
	}
	network := l.cmd.Policy.Network
	abstract := slices.ContainsFunc(network.ClosedSocketPatterns, func(pattern string) bool { return strings.HasPrefix(pattern, "@") })
	if !slices.ContainsFunc(servicePaths(network), l.isUncovered) && (!abstract || !served.Abstract(network.IsService)) {
		return
	}
	report.Gaps = append(report.Gaps, sdk.GapUnixSockets)
	slices.Sort(report.Gaps)
	// Such a service could also start a process outside the command's group.
	l.unlimited = l.unlimited || !l.cmd.Policy.Limits.IsZero()
}

// servicePaths returns each path at which a service's socket may be now.
func servicePaths(n sdk.Network) []string {
	paths, listed := slices.Clone(n.ClosedSockets), map[string]bool{}
	for _, pattern := range n.ClosedSocketPatterns {
		switch dir, last := filepath.Split(pattern); {
		case !filepath.IsAbs(pattern):
		case !strings.Contains(last, "*"):
			paths = append(paths, pattern)
		case !listed[dir]:
			listed[dir] = true
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				// A temp folder may hold thousands of files, and each path costs a look.
				if entry.Type()&(fs.ModeSocket|fs.ModeSymlink) != 0 {
					paths = append(paths, dir+entry.Name())
				}
			}
		}
	}
	return paths
}

func (l *run) isUncovered(path string) bool {
	info, err := os.Stat(path)
	if err != nil || served.Same(l.covered[path], info) || !l.cmd.Policy.Network.IsService(path) {
		return false
	}
	// A socket that is reached through a link is checked under its real path instead.
	if real, err := filepath.EvalSymlinks(path); err == nil && real != path && served.Same(l.covered[real], info) {
		return false
	}
	// A folder that is hidden or private also closes every socket that appears in it later.
	access := l.cmd.Policy.Decide(filepath.Dir(path)).Access
	return access != sdk.AccessHidden && access != sdk.AccessScratch && served.At(path)
}
