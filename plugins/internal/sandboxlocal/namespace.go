package sandboxlocal

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// nsRun confines as bwrap does, with a launcher of Cordon's own, and can join the namespaces of a session.
type nsRun struct{ machine }

func findNamespace(m machine) candidate {
	if runtime.GOOS != "linux" {
		return candidate{nameNamespace, nsRun{m}, errNotLinux}
	}
	return candidate{nameNamespace, nsRun{m}, nil}
}

// canShare reports whether Landlock can keep commands in one pid namespace from tracing each other, at no other cost.
func (n nsRun) canShare() bool { return n.abi != 0 && !n.abi.RefusesRenames() }

func (n nsRun) confine(argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	c := sdk.Confinement{
		Backend:          nameNamespace,
		Argv:             []string{n.nsRun()},
		Enforces:         append(slices.Clone(mountFeatures), sdk.FeatureWaits, sdk.FeatureOpenFiles, sdk.FeatureVariables),
		DenialSignatures: []string{"read-only file system"},
		FailureRules:     []sdk.FailureRule{{Signatures: []string{"ns-run: "}}},
	}
	plan, err := n.planMounts(&c, policy)
	if err != nil {
		return sdk.Confinement{}, err
	}
	view := slices.Concat([]string{"--status", inherit(&c, sdk.DescriptorStatus, "started")}, plan.Args(), []string{"--"})
	joined := []string{n.nsRun(), "--enter", "--shared"}
	if policy.Network.Restricted() {
		// In a session's namespaces the spawner opens the ports, which leaves net-run nothing that ns-run cannot do.
		joined = slices.Concat(joined, []string{"--close-sockets"}, flagEach("--reach", policy.Network.AllowSockets))
		c.Argv = slices.Concat(c.Argv, []string{"--no-network"}, view)
		err = n.closeNetwork(&c, policy.Network, true)
	} else {
		c.Argv = append(c.Argv, view...)
	}
	if n.canShare() {
		c.Joined, c.Enforces = append(joined, view...), append(c.Enforces, sdk.FeatureStandby)
	}
	c.Argv = append(c.Argv, argv...)
	return c, err
}

func (n nsRun) probe(ctx context.Context) (string, error) {
	detail := "ns-run confined a test command"
	if !n.canShare() {
		detail += "; without Landlock ABI 2 (Linux 5.19), a session's calls cannot share their ports or processes"
	}
	return detail, probeConfinement(ctx, runInNamespaces, []string{n.nsRun(), "--enter", "--"})
}

// sysctlIs reports whether a kernel setting exists and has that value.
func sysctlIs(name, value string) bool {
	text, err := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return err == nil && strings.TrimSpace(string(text)) == value
}

func (n nsRun) fix(failure error) string {
	_, complained := errors.AsType[complaint](failure)
	switch {
	case errors.Is(failure, errNotLinux):
		return "take it out of runners"
	case errors.Is(failure, errTimedOut):
		return "on a slow machine, raise probe_timeout"
	case !complained:
		return "reinstall ns-run beside sandbox-local"
	case !hasMountSetattr():
		return "it needs Linux 5.12 or later, and a container that allows the mount_setattr system call"
	case !n.root && sysctlIs("user.max_user_namespaces", "0"):
		return "user namespaces are switched off here: allow them with `sysctl user.max_user_namespaces=15000`"
	case strings.Contains(failure.Error(), syscall.ENOSPC.Error()):
		return "a limit on the number of namespaces has been reached: raise it; `sysctl -ar 'user.max_.*_namespaces'` lists the limits"
	case strings.Contains(failure.Error(), `"/": `+syscall.EINVAL.Error()):
		return "/ is not a mount point, as in a plain chroot: bind the folder onto itself (`mount --rbind DIR DIR`) before you enter it"
	case n.root:
		return "root needs CAP_SYS_ADMIN to make namespaces: in a container, allow that, or rely on another runner"
	case sysctlIs("kernel.unprivileged_userns_clone", "0"):
		return "user namespaces are for root only here: allow them with `sysctl kernel.unprivileged_userns_clone=1`"
	case sysctlIs("kernel.apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces here (Ubuntu 23.10 and later): give the programs in " + sdk.Visible(n.dir) +
			" a profile that has `userns,`, or allow them for all with `sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
	}
	return "user namespaces are refused here, as they are in most containers and sandboxes: allow them in the container's " +
		"seccomp profile and leave its /proc unmasked, or rely on another runner"
}
