package policy

import (
	"net"
	"slices"
	"strconv"

	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/sdk"
)

// firstOpenPort is the lowest port of the host's loopback that a sandbox can forward.
const firstOpenPort = 1024

func forwarded(host netproxy.Pattern) bool { return host.Local() && host.Port() >= firstOpenPort }

// grantHosts adds the call's granted hosts to a restricted network.
func (s *survey) grantHosts(n *sdk.Network) {
	for i, g := range s.call.Grants {
		if g.Path() != "" || !n.Restricted() {
			continue
		}
		host, err := netproxy.ParsePattern(g.Target())
		if err != nil {
			s.standings[i].Refused = refuse(g, "%v", err)
			continue
		}
		openHost(n, host, g.Target())
	}
}

// openHost forwards a port of the host's loopback, which suits any client. Every other host is reached through the proxy.
func openHost(n *sdk.Network, host netproxy.Pattern, text string) {
	if forwarded(host) {
		n.AllowPorts = append(slices.Clip(n.AllowPorts), host.Port())
		if n.Mode != sdk.NetworkProxy || !netproxy.ProxiesLoopback(n.AllowHosts) {
			return
		}
	}
	// Under "none" the list is empty so far: loading the deployment drops one that a profile inherited.
	n.Mode, n.AllowHosts = sdk.NetworkProxy, append(slices.Clip(n.AllowHosts), text)
	if host.Name() == "localhost" {
		// The proxy dials an address that is not public only if that is listed too.
		n.AllowHosts = append(n.AllowHosts, withPort("127.0.0.1", host.Port()), withPort("::1", host.Port()))
	}
}

func withPort(address string, port uint16) string {
	if port == 0 {
		return address
	}
	return net.JoinHostPort(address, strconv.Itoa(int(port)))
}

// Holds reports whether a policy already allows all that a grant would.
func Holds(p sdk.Policy, g sdk.Grant) bool {
	n := p.Network
	if p.Mode == sdk.DangerFullAccess {
		return true
	}
	if g.Path() == "" {
		host, err := netproxy.ParsePattern(g.Target())
		proxied := n.Mode == sdk.NetworkProxy
		switch {
		case err != nil || !n.Restricted():
			return err == nil
		case forwarded(host) && (!proxied || !netproxy.ProxiesLoopback(n.AllowHosts)):
			return slices.Contains(n.AllowPorts, host.Port())
		}
		return proxied && host.In(n.AllowHosts)
	}
	path, rule := Explain(p, g.Path())
	switch {
	case g.Kind() == sdk.GrantWrite:
		return rule.Access == sdk.AccessWrite
	case rule.Access == sdk.AccessHidden:
		return false
	}
	return g.Kind() == sdk.GrantRead || slices.Contains(n.AllowSockets, path) || !n.Restricted() && !n.IsService(path)
}
