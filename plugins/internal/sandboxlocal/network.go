package sandboxlocal

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/view"
	"github.com/cordon/cordon/sdk"
)

// firstProxyPort lies above the kernel's ephemeral range, where servers seldom listen.
const firstProxyPort = 61080

const firstOpenPort = 1024

// withNetRun keeps net-run readable. That program runs inside the sandbox, and may be installed in a
// hidden folder, such as the home folder.
func (m machine) withNetRun(policy sdk.Policy) sdk.Policy {
	path := m.netRun()
	if policy.Network.Restricted() && view.Lacks(policy, path) && slices.Contains(existing(path), path) {
		return view.With(policy, path, sdk.KindFile, sdk.SourceProgram)
	}
	return policy
}

// closeNetwork appends the net-run step, which comes last before the command.
func (m machine) closeNetwork(c *sdk.Confinement, network sdk.Network, ownNamespace bool) error {
	if _, err := os.Stat(m.netRun()); err != nil {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "closing the network needs net-run").WithCause(err).
			WithFix("install it beside sandbox-local")
	}
	c.FailureRules = append(c.FailureRules, sdk.FailureRule{ExitCodes: []int{launch.FailureExit}, Signatures: []string{"net-run: "}})
	if !m.abi.Has(landlock.PathSockets) {
		c.Gaps = append(c.Gaps, sdk.GapUnixSockets)
	}
	c.Argv = slices.Concat(c.Argv, []string{m.netRun()}, flagEach("--socket", network.AllowSockets))
	if !ownNamespace {
		c.Argv = append(c.Argv, "--no-inet", "--")
		return nil
	}

	ports, proxy := slices.Compact(slices.Sorted(slices.Values(network.AllowPorts))), ""
	if len(ports) > 0 && ports[0] < firstOpenPort {
		return sdk.NewError(sdk.ErrSandboxUnavailable,
			"allow_ports cannot open port %d: listening below port %d needs a capability that the sandbox does not have", ports[0], firstOpenPort).
			WithFix("reach it through the proxy, or move the service")
	}
	if network.Mode == sdk.NetworkProxy {
		port := uint16(firstProxyPort)
		for slices.Contains(ports, port) {
			port++
		}
		ports, proxy = append(ports, port), strconv.Itoa(int(port))
	}
	if len(ports) > 0 {
		channel := inherit(c, sdk.DescriptorListeners, proxy)
		for _, port := range ports {
			c.Argv = append(c.Argv, "--listen", channel+":"+strconv.Itoa(int(port)))
		}
	}
	if len(network.PublishPorts) > 0 {
		c.Argv = append(c.Argv, "--sockets", inherit(c, sdk.DescriptorSockets, ""))
	}
	c.Argv = append(c.Argv, "--")
	return nil
}

func flagEach(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag, value)
	}
	return args
}

// boundSockets lists the Unix sockets that have a path now, for a kernel that cannot close them by rule.
func boundSockets() (sockets []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		start := strings.Index(line, " /")
		if start < 0 || seen[line[start:]] {
			continue
		}
		seen[line[start:]] = true
		path, err := filepath.EvalSymlinks(strings.TrimSuffix(line[start+1:], "\n"))
		if info, statErr := os.Lstat(path); err == nil && statErr == nil && info.Mode().Type() == fs.ModeSocket {
			sockets = append(sockets, path)
		}
	}
	return sockets
}
