package sandboxlocal

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/internal/linux/mount"
	"github.com/cordon/cordon/sdk"
)

// maxMounts keeps under bwrap's limit on arguments, and bounds its time, which grows with the
// square of the mounts. Past it, the policy's protect list is left to the witness, as a gap.
const maxMounts = 1200

// mountFeatures are what any runner enforces that carries out the plan in namespaces of its own.
var mountFeatures = []sdk.Feature{
	sdk.FeatureProtect, sdk.FeatureHide, sdk.FeatureScratch, sdk.FeatureDevices,
	sdk.FeatureNetworkNone, sdk.FeatureNetworkProxy, sdk.FeatureNetworkPorts,
}

// planMounts is the one way from a policy to mounts, for every runner that has them. It adds to c what follows from the plan.
func (m machine) planMounts(c *sdk.Confinement, policy sdk.Policy) (plan mount.Plan, err error) {
	policy = m.withNetRun(policy.WithSnapshotsHidden())
	rules := policy.Mounts()
	if len(rules) > maxMounts {
		lighter := policy
		lighter.Rules = slices.DeleteFunc(slices.Clone(policy.Rules), func(r sdk.Rule) bool { return r.Source == sdk.SourceProtect })
		rules, c.Gaps = lighter.Mounts(), append(c.Gaps, sdk.GapProtectedPaths)
	}
	for _, r := range rules {
		if r.Access != sdk.AccessHidden && (r.Path == "/dev" || sdk.Within(r.Path, "/proc")) {
			return plan, sdk.NewError(sdk.ErrSandboxUnavailable, "%s cannot have a rule of its own", sdk.Visible(r.Path)).
				WithFix("name single nodes in the policy's devices")
		}
		if r.Access == sdk.AccessHidden && r.Path == "/" {
			return plan, sdk.NewError(sdk.ErrSandboxUnavailable, "a runner with mounts cannot hide /").WithFix("hide the folders in it instead")
		}
		plan.Add(mountOf(r), r.Path)
	}
	for _, device := range policy.Devices {
		plan.Add(mount.Device, device)
	}
	copies := append(m.sshCopies(policy), uncoveredLinks(policy)...)
	plan.Steps = append(plan.Steps, copies...)

	network, closed, emptied := policy.Network, policy.Network.ClosedSockets, socketFolders(policy)
	if network.Restricted() && !m.abi.Has(landlock.PathSockets) {
		closed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(closed, boundSockets()))))
	} else if len(emptied) == 0 && len(copies) == 0 {
		c.Enforces = append(c.Enforces, sdk.FeatureRepeatable)
	}
	for _, dir := range emptied {
		plan.Add(mount.Empty, dir)
	}
	for _, socket := range closed {
		access := policy.Decide(socket).Access
		inView := (access == sdk.AccessRead || access == sdk.AccessWrite) && (!sdk.Within(socket, "/dev") || access == sdk.AccessWrite)
		if inView && !slices.Contains(network.AllowSockets, socket) && !slices.Contains(emptied, filepath.Dir(socket)) {
			plan.Add(mount.Covered, socket)
		}
	}
	for _, socket := range network.AllowSockets {
		if policy.Decide(socket).Access == sdk.AccessScratch {
			plan.Add(mount.Socket, socket)
		}
	}
	return plan, nil
}

// uncoveredLinks returns a step for each symbolic link that is readable inside a hidden folder.
func uncoveredLinks(policy sdk.Policy) (steps []mount.Step) {
	for _, r := range policy.Rules {
		if r.Kind != sdk.KindSymlink || policy.Decide(filepath.Dir(r.Path)).Access != sdk.AccessHidden {
			continue
		}
		if target, err := filepath.EvalSymlinks(r.Path); err == nil && target != r.Path {
			steps = append(steps, mount.Step{Kind: mount.Link, Path: r.Path, From: target})
		}
	}
	return steps
}

func mountOf(r sdk.Rule) mount.Kind {
	switch {
	case r.Access == sdk.AccessWrite:
		return mount.Writable
	case r.Access == sdk.AccessScratch:
		return mount.Scratch
	case r.Access == sdk.AccessRead:
		return mount.ReadOnly
	case r.Kind == sdk.KindDir:
		return mount.Closed
	}
	return mount.Covered
}

// socketFolders returns the read-only folders that hold nothing but closed sockets. An empty
// folder over one also closes the sockets that appear in it later.
func socketFolders(policy sdk.Policy) (dirs []string) {
	for _, pattern := range policy.Network.ClosedSocketPatterns {
		dir, whole := strings.CutSuffix(pattern, "/*")
		if !whole || !filepath.IsAbs(dir) || sdk.Within(dir, "/dev") || policy.Decide(dir).Access != sdk.AccessRead {
			continue
		}
		entries, err := os.ReadDir(dir)
		needed := slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
			return e.Type()&(fs.ModeSocket|fs.ModeSymlink) == 0 || !policy.Network.IsService(filepath.Join(dir, e.Name()))
		})
		if err == nil && !needed {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
