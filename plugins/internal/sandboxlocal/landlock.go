package sandboxlocal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/sdk"
)

// landlockRun confines with Landlock grants, and needs no privilege or namespace. Landlock cannot take
// rights away beneath a grant, so this runner cannot protect a path inside a writable folder.
type landlockRun struct {
	machine
	// devices and terminals are the canonical paths of those that this machine has.
	devices, terminals []string
}

func findLandlock(m machine) candidate {
	l := &landlockRun{
		machine:   m,
		devices:   existing("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"),
		terminals: existing("/dev/ptmx", "/dev/pts"),
	}
	if runtime.GOOS != "linux" {
		return candidate{nameLandlock, l, errNotLinux}
	}
	return candidate{nameLandlock, l, m.noLandlock}
}

func existing(paths ...string) (found []string) {
	for _, path := range paths {
		if real, err := filepath.EvalSymlinks(path); err == nil {
			found = append(found, real)
		}
	}
	return found
}

// useMounts is the remedy for what Landlock cannot do.
const useMounts = "use the namespace or bwrap runner (`cordon doctor` says what they need)"

func (l *landlockRun) confine(argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	if network := policy.Network; network.Mode == sdk.NetworkProxy || network.Restricted() && len(network.AllowPorts) > 0 {
		return sdk.Confinement{}, sdk.NewError(sdk.ErrSandboxUnavailable,
			`the landlock runner cannot enforce network = "proxy" or allow_ports: its rules match a port on any host, so an open port would be a way out`).
			WithFix(`%s, or use network = "none" alone`, useMounts)
	}
	readable, writable, unhidden, err := l.grants(l.withNetRun(policy))
	if err != nil {
		return sdk.Confinement{}, err
	}
	c := sdk.Confinement{
		Backend:          nameLandlock,
		Argv:             []string{l.landlockRun(), "--exact", "--stdio"},
		Enforces:         []sdk.Feature{sdk.FeatureHide, sdk.FeatureDevices, sdk.FeatureNetworkNone, sdk.FeatureSpecialFiles, sdk.FeatureStandby, sdk.FeatureVariables},
		Gaps:             landlockGaps(l.abi),
		DenialSignatures: []string{"permission denied"},
		FailureRules: []sdk.FailureRule{{
			ExitCodes:     []int{launch.FailureExit},
			Signatures:    []string{landlock.Prefix},
			Informational: []string{landlock.PartialNotice},
		}},
	}
	if unhidden {
		c.Gaps = append(c.Gaps, sdk.GapHiddenPaths)
	}
	if policy.Hides() && !policy.HidesNames() {
		// Hiding ~/.ssh must not keep the home folder from being listed, nor .env the workspace.
		c.Argv = append(c.Argv, "--list", "/")
	}
	if slices.ContainsFunc(policy.Rules, func(r sdk.Rule) bool {
		return r.Access == sdk.AccessHidden && r.Kind == sdk.KindDir && r.Source != sdk.SourceSnapshots
	}) {
		// Close the Unix sockets too, because an ssh or gpg agent's socket in a hidden folder gives as
		// much access as the keys beside it.
		c.Argv = append(c.Argv, "--sockets")
		if !l.abi.Has(landlock.PathSockets) {
			c.Gaps = append(c.Gaps, sdk.GapUnixSockets)
		}
	}
	// The answer is repeatable only if it does not depend on the disk. Hiding a path needs a listing of
	// the folders above it, and a device's path is resolved.
	if !policy.Hides() && len(policy.Devices) == 0 {
		c.Enforces = append(c.Enforces, sdk.FeatureRepeatable)
	}
	for _, path := range readable {
		// Other programs may remove a hidden path's siblings at any time, so these grants are optional.
		flag := "--ro-try"
		if path == "/" {
			flag = "--ro"
		}
		c.Argv = append(c.Argv, flag, path)
	}
	for _, path := range writable {
		c.Argv = append(c.Argv, "--rw", path)
	}
	c.Argv = append(c.Argv, "--")
	if policy.Network.Restricted() {
		if err := l.closeNetwork(&c, policy.Network, false); err != nil {
			return sdk.Confinement{}, err
		}
	}
	c.Argv = append(c.Argv, argv...)
	return c, nil
}

func landlockGaps(abi landlock.ABI) []sdk.Gap {
	gaps := []sdk.Gap{sdk.GapMetadata}
	if !abi.Has(landlock.Truncate) {
		gaps = append(gaps, sdk.GapTruncate)
	}
	if !abi.Has(landlock.Ioctl) {
		gaps = append(gaps, sdk.GapIoctl)
	}
	if !abi.Has(landlock.Signals) {
		gaps = append(gaps, sdk.GapSignals)
	}
	return gaps
}

// grants refuses a path in policy.hide that it cannot hide. One that Cordon itself chose to hide is left to the witness, and sets unhidden.
func (l *landlockRun) grants(policy sdk.Policy) (readable, writable []string, unhidden bool, err error) {
	open, hidden := []string{"/"}, []string(nil)
	for _, r := range policy.Rules {
		under := func(dir string) bool { return sdk.Within(r.Path, dir) }
		outer := slices.IndexFunc(writable, under)
		switch {
		case !r.Exists():
		case r.Access == sdk.AccessHidden && outer >= 0 && (r.Source == sdk.SourceSecret || !policy.HidesNames()):
			unhidden = true
		case r.Access == sdk.AccessHidden && outer >= 0:
			return nil, nil, false, sdk.NewError(sdk.ErrSandboxUnavailable,
				"the landlock runner cannot hide %s inside the writable folder %s", sdk.Visible(r.Path), sdk.Visible(writable[outer])).
				WithFix("%s, or move it out of that folder", useMounts)
		case r.Access == sdk.AccessHidden:
			hidden = append(hidden, r.Path)
		case outer >= 0:
		case r.Access.Writable():
			writable = append(writable, r.Path)
		case slices.ContainsFunc(hidden, under):
			open = append(open, r.Path)
		}
	}
	if l.root && len(hidden) > 0 {
		hidden = append(hidden, disks()...)
	}
	for _, path := range open {
		below := slices.DeleteFunc(slices.Clone(hidden), func(h string) bool { return !sdk.Within(h, path) })
		readable, err = around(readable, path, below)
		if err != nil && !policy.HidesNames() {
			// On a shared machine, /home often cannot be listed.
			readable, unhidden = []string{"/"}, true
			break
		}
		if err != nil {
			return nil, nil, false, sdk.NewError(sdk.ErrSandboxUnavailable, "the landlock runner hides a path by allowing each of its siblings, and cannot list those siblings").
				WithCause(err).WithFix("%s", useMounts)
		}
	}
	devices := slices.Concat(l.devices, existing(policy.Devices...))
	if policy.BaseMode() == sdk.WorkspaceWrite {
		devices = append(devices, l.terminals...)
	}
	devices = slices.DeleteFunc(devices, func(device string) bool {
		return policy.Decide(device).Access == sdk.AccessHidden || slices.ContainsFunc(policy.Rules, func(r sdk.Rule) bool {
			return r.Access == sdk.AccessHidden && r.Exists() && sdk.Within(r.Path, device)
		})
	})
	return readable, append(writable, devices...), unhidden, nil
}

// around appends the fewest paths that cover everything under path but what is hidden.
func around(granted []string, path string, hidden []string) ([]string, error) {
	if slices.Contains(hidden, path) {
		return granted, nil
	}
	if !slices.ContainsFunc(hidden, func(h string) bool { return sdk.Within(h, path) }) {
		return append(granted, path), nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		// A link needs no grant, and would pass one on to its target.
		if err == nil && entry.Type() != fs.ModeSymlink {
			granted, err = around(granted, filepath.Join(path, entry.Name()), hidden)
		}
	}
	return granted, err
}

// disks lists the block devices, from which root could read what is hidden.
func disks() (paths []string) {
	_ = filepath.WalkDir("/dev", func(path string, entry fs.DirEntry, err error) error {
		if path == "/dev/shm" || path == "/dev/pts" {
			return fs.SkipDir
		}
		if err == nil && entry.Type() == fs.ModeDevice {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func (l *landlockRun) probe(ctx context.Context) (string, error) {
	verdict, err := runProbe(ctx, runAlone, []string{l.landlockRun(), "--probe"})
	if err == nil && verdict != landlock.ProbeFull && verdict != landlock.ProbePartial {
		err = errors.New("landlock-run --probe gave no verdict")
	}
	detail := fmt.Sprintf("%s, ABI %d", strings.TrimPrefix(verdict, "landlock: "), l.abi)
	if l.abi.RefusesRenames() {
		detail += "; renames between folders fail with EXDEV"
	}
	return detail, err
}

func (l *landlockRun) fix(failure error) string {
	switch {
	case errors.Is(failure, errNotLinux):
		return "take it out of runners"
	case l.abi == 0:
		return "use a kernel with Landlock enabled, in a container that allows its system calls, or use another runner"
	}
	return "reinstall landlock-run beside sandbox-local"
}
