package sdk

import (
	"path"
	"slices"
	"strings"
)

// NetworkMode says what a confined command may reach.
type NetworkMode string

// The network settings.
const (
	// NetworkAllow leaves the network as it is.
	NetworkAllow NetworkMode = "allow"
	// NetworkNone closes the network, and every Unix socket outside the sandbox.
	NetworkNone NetworkMode = "none"
	// NetworkProxy is [NetworkNone] with a proxy to the allowed hosts.
	NetworkProxy NetworkMode = "proxy"
)

// Network is the part of a [Policy] that governs connections.
type Network struct {
	Mode NetworkMode
	// AllowHosts are the proxy's destinations: "example.com" or
	// "*.example.com", with an optional ":port".
	AllowHosts []string
	// AllowPorts are TCP ports of the host's loopback that stay open.
	AllowPorts []uint16
	// PublishPorts are TCP ports on the sandbox's loopback that can be reached from the host's
	// loopback. See [FeaturePublishPorts].
	PublishPorts []uint16
	// AllowSockets are canonical paths of Unix sockets that stay open.
	AllowSockets []string
	// ClosedSockets are existing sockets of services that run commands for whoever asks. They are
	// closed under every network mode, if the runner is able to close them.
	ClosedSockets []string
	// ClosedAbstractSockets are the sockets of such services in Linux's abstract namespace, each
	// without its leading NUL. See [FeatureAbstractSockets].
	ClosedAbstractSockets []string
	// ClosedSocketPatterns say where more such sockets are, or may appear while the command runs.
	// Each is a canonical path, or "@" and an abstract name. The first "*" of its last element stands
	// for any text. A socket that the command itself binds stays open. See [FeatureAbstractSockets].
	ClosedSocketPatterns []string
}

// ClosesServices reports whether n names any service's socket to close.
func (n Network) ClosesServices() bool {
	return len(n.ClosedSockets)+len(n.ClosedAbstractSockets)+len(n.ClosedSocketPatterns) > 0
}

// IsService reports whether n closes a socket under every network mode. The address is a canonical
// path, or "@" and an abstract name.
func (n Network) IsService(address string) bool {
	name, abstract := strings.CutPrefix(address, "@")
	switch {
	case slices.Contains(n.AllowSockets, address):
		return false
	case slices.Contains(n.ClosedSockets, address), abstract && slices.Contains(n.ClosedAbstractSockets, name):
		return true
	}
	return slices.ContainsFunc(n.ClosedSocketPatterns, func(pattern string) bool { return matchSocket(pattern, address) })
}

func matchSocket(pattern, address string) bool {
	dir, last := path.Split(pattern)
	before, after, wild := strings.Cut(last, "*")
	if !wild {
		return pattern == address
	}
	rest, found := strings.CutPrefix(address, dir+before)
	return found && strings.HasSuffix(rest, after)
}

// Restricted reports whether n closes the network.
func (n Network) Restricted() bool { return n.Mode != NetworkAllow }

func (n Network) validate() error {
	switch n.Mode {
	case NetworkAllow, NetworkNone, NetworkProxy:
		return nil
	}
	return NewError(ErrInvalidArgs, "unknown network setting %q", n.Mode).
		WithFix("use %s, %s or %s", NetworkAllow, NetworkNone, NetworkProxy)
}

// NetworkDecision is one verdict of the proxy.
type NetworkDecision struct {
	// Target is the host:port that the command asked for.
	Target  string
	Allowed bool
	// Reason is the entry of AllowHosts that allowed the target, or the reason why it was refused.
	Reason string
}
