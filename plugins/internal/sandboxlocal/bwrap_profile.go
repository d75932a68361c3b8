package sandboxlocal

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/linux/mount"
	"github.com/cordon/cordon/sdk"
)

// profile appends bwrap's options for a policy.
func (b *bwrap) profile(c *sdk.Confinement, policy sdk.Policy) error {
	add := func(args ...string) { c.Argv = append(c.Argv, args...) }

	// Without a pid namespace, /proc/PID/root of any other process leads around every mount.
	add("--die-with-parent", "--unshare-pid", "--unshare-ipc")
	if policy.Network.Restricted() {
		add("--unshare-net")
	}
	if b.root {
		add("--cap-drop", "ALL", "--cap-add", "CAP_CHOWN", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER")
	}

	plan, err := b.planMounts(c, policy)
	if err != nil {
		return err
	}
	base := "--ro-bind"
	if plan.WritableRoot {
		base = "--bind"
	}
	add(base, "/", "/", "--dev", "/dev", "--proc", "/proc")

	// /dev and /proc are made read-only. Writes to bwrap's own /dev would vanish, and root needs no
	// capability to write to /proc/sys.
	sealed := []string{"/dev", "/proc"}
	for _, step := range plan.Steps {
		add(b.mountArgs(c, step)...)
		if step.Kind == mount.Empty || step.Kind == mount.Closed {
			sealed = append(sealed, step.Path)
		}
	}
	for _, dir := range sealed {
		add("--remount-ro", dir)
	}
	return nil
}

func (b *bwrap) mountArgs(c *sdk.Confinement, step mount.Step) []string {
	switch path := step.Path; step.Kind {
	case mount.Writable:
		if b.operators == nil && !slices.Contains([]string{"/", "/dev"}, filepath.Dir(path)) && b.finding().bindFD {
			// Another command may be able to swap this folder for a link while bwrap starts.
			return []string{"--bind-fd", inherit(c, sdk.DescriptorPath, path), path}
		}
		return []string{"--bind", path, path}
	case mount.ReadOnly:
		return []string{"--ro-bind", cmp.Or(step.From, path), path}
	case mount.Closed, mount.Empty, mount.Scratch:
		if step.Kind == mount.Closed && b.finding().perms {
			return []string{"--perms", "0111", "--tmpfs", path}
		}
		return []string{"--tmpfs", path}
	case mount.Link:
		return []string{"--symlink", step.From, path}
	case mount.Device:
		return []string{"--dev-bind-try", path, path}
	case mount.Socket:
		return []string{"--ro-bind-try", path, path}
	}
	// Cover the file with /dev/null on a nodev mount, where it cannot be opened.
	return []string{"--ro-bind", "/dev/null", step.Path}
}
