package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// sandboxExec is on the sealed system volume, so it needs neither a search nor protection.
const sandboxExec = "/usr/bin/sandbox-exec"

// seatbelt confines with a macOS sandbox profile.
type seatbelt struct{}

func findSeatbelt(machine) candidate {
	if runtime.GOOS != "darwin" {
		return candidate{nameSeatbelt, seatbelt{}, errors.New("it needs macOS")}
	}
	return candidate{nameSeatbelt, seatbelt{}, nil}
}

func (seatbelt) confine(argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	c := sdk.Confinement{
		Backend: nameSeatbelt,
		// Missing names are denied too, but a folder that holds one can be renamed into place.
		Enforces: []sdk.Feature{sdk.FeatureProtect, sdk.FeatureHide, sdk.FeatureDevices,
			sdk.FeatureNetworkNone, sdk.FeatureNetworkProxy, sdk.FeatureNetworkPorts},
		DenialSignatures: []string{"operation not permitted"},
		FailureRules:     []sdk.FailureRule{{Signatures: []string{"sandbox-exec: "}}},
	}
	ports := slices.Clone(policy.Network.AllowPorts)
	if policy.Network.Mode == sdk.NetworkProxy {
		port, err := freePort()
		if err != nil {
			return sdk.Confinement{}, sdk.Errorf(sdk.ErrSandboxUnavailable, "cannot find a port for the proxy: %v", err)
		}
		// If something takes the port first, the spawner cannot listen on it and refuses the call.
		inherit(&c, sdk.DescriptorProxy, strconv.Itoa(int(port)))
		ports = append(ports, port)
	}
	if policy.Network.Restricted() && policy.Mode == sdk.WorkspaceWrite {
		c.Gaps = []sdk.Gap{sdk.GapUnixSockets}
	}
	c.Argv = append([]string{sandboxExec, "-p", seatbeltProfile(policy, ports), "--"}, argv...)
	return c, nil
}

func freePort() (uint16, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).AddrPort().Port(), l.Close()
}

func (s seatbelt) probe(ctx context.Context) (string, error) {
	return sandboxExec + " enforced a profile",
		probeConfinement(ctx, append([]string{sandboxExec, "-p", seatbeltProfile(probePolicy, nil), "--"}, probeCommand...))
}

func (seatbelt) fix(string) string {
	if runtime.GOOS != "darwin" {
		return "take it out of runners"
	}
	return "Seatbelt profiles do not nest, so start Cordon outside any other sandbox"
}

const seatbeltPreamble = `(version 1)
(allow default)
(deny file-write*)
(deny file-ioctl (ioctl-command TIOCSTI))
(deny appleevent-send lsopen job-creation user-preference-write)
(deny signal)
(allow signal (target same-sandbox))
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/tty") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
`

// seatbeltProfile relies on the last matching rule winning, and on parents coming before their children.
func seatbeltProfile(policy sdk.Policy, ports []uint16) string {
	var b strings.Builder
	b.WriteString(seatbeltPreamble)
	rule := func(action, filter string) { b.WriteString("(" + action + " " + filter + ")\n") }

	if policy.Mode == sdk.WorkspaceWrite {
		rule("allow file-write*", `(literal "/dev/ptmx") (regex "^/dev/ttys[0-9]+$")`)
	}
	for _, device := range policy.Devices {
		rule("allow file-write-data", filter("subpath", device))
	}
	for _, r := range seatbeltOrder(policy.Rules) {
		place := filter("subpath", r.Path)
		if r.Kind == sdk.KindPattern {
			place = filter("regex", patternRegex(r.Path))
		}
		switch r.Access {
		case sdk.AccessHidden:
			rule("deny file-read* file-write*", place)
		case sdk.AccessRead:
			rule("allow file-read*", place)
			rule("deny file-write*", place)
		case sdk.AccessWrite, sdk.AccessScratch:
			rule("allow file-read* file-write*", place)
		}
	}
	// Rules go by path, so a folder above a protected one must stay where it is.
	for _, m := range policy.Mounts() {
		if m.Access.Writable() && m.Kind == sdk.KindDir {
			rule("deny file-write-unlink", filter("literal", m.Path))
		}
	}
	rule("deny file-write-create", "(vnode-type BLOCK-DEVICE) (vnode-type CHARACTER-DEVICE)")

	if policy.Network.Restricted() {
		b.WriteString("(deny network*)\n")
		for _, r := range policy.Rules {
			if r.Access.Writable() {
				rule("allow network*", filter("subpath", r.Path))
			}
		}
		for _, port := range ports {
			rule("allow network-outbound", fmt.Sprintf(`(remote tcp "localhost:%d")`, port))
		}
		for _, socket := range policy.Network.AllowSockets {
			rule("allow network-outbound", filter("literal", socket))
		}
	}
	for _, r := range policy.Rules {
		if r.Access == sdk.AccessHidden {
			rule("deny network-outbound", filter("subpath", r.Path))
		}
	}
	for _, socket := range policy.Network.ClosedSockets {
		rule("deny network-outbound", filter("literal", socket))
	}
	return b.String()
}

// seatbeltOrder puts a pattern after its folder and before the exact names that beat it.
func seatbeltOrder(rules []sdk.Rule) []sdk.Rule {
	key := func(r sdk.Rule) string {
		if r.Kind == sdk.KindPattern {
			return filepath.Dir(r.Path) + "/"
		}
		return r.Path
	}
	return slices.SortedStableFunc(slices.Values(rules), func(a, b sdk.Rule) int { return strings.Compare(key(a), key(b)) })
}

// filter quotes text so that no path can end the string or add a rule.
func filter(kind, text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		switch {
		case c == '"' || c == '\\':
			b.Write([]byte{'\\', c})
		case c < ' ' || c == 0x7f:
			fmt.Fprintf(&b, `\x%02x`, c)
		default:
			b.WriteByte(c)
		}
	}
	return "(" + kind + ` "` + b.String() + `")`
}

// patternRegex translates a path whose last element may hold "*".
func patternRegex(pattern string) string {
	var b strings.Builder
	last := strings.LastIndexByte(pattern, '/')
	for i, c := range []byte(pattern) {
		switch {
		case c == '*' && i > last:
			b.WriteString("[^/]*")
		case strings.IndexByte(`\.+*?()|[]{}^$`, c) >= 0:
			b.Write([]byte{'\\', c})
		default:
			b.WriteByte(c)
		}
	}
	return "^" + b.String() + "(/|$)"
}
