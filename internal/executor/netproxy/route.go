package netproxy

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/cordon/cordon/sdk"
)

const (
	dialTimeout = 30 * time.Second
	// chainedLookupTimeout is short because a network with a proxy may drop queries for names outside.
	chainedLookupTimeout = 2 * time.Second
	// dialStagger is one address's head start on the next, so that a dead IPv6 route costs little.
	dialStagger = 250 * time.Millisecond
	// maxTargetLen keeps a malformed target from filling the log.
	maxTargetLen = 300
)

// route is an allowed destination. Its addresses are the ones that were judged:
// a second look-up could give others.
type route struct {
	target
	addrs []netip.Addr
	// via, if set, is the proxy to go through. With byName it is asked for the target's name and not
	// for one of the addresses, and is given plain requests whole, not in a tunnel.
	via           *upstream
	byName, plain bool
}

// passedTo returns the proxy that takes the route's requests whole, or nil.
func (r route) passedTo() *url.URL {
	if !r.byName || !r.plain {
		return nil
	}
	return r.via.url
}

// staysHere reports whether every address is this machine's loopback.
func (r route) staysHere() bool {
	return len(r.addrs) > 0 && !slices.ContainsFunc(r.addrs, func(addr netip.Addr) bool { return !addr.IsLoopback() })
}

// loopback reports whether the route is this machine's loopback by name as well. DNS could point any
// other name elsewhere.
func (r route) loopback() bool { return r.staysHere() && (r.name == "" || r.name == "localhost") }

// loopbackRoutes are the three names of a port of the host's loopback. The first leads to both addresses.
func loopbackRoutes(port uint16) []route {
	both := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	return []route{
		{target: target{name: "localhost", port: port}, addrs: both},
		{target: target{addr: both[0], port: port}, addrs: both[:1]},
		{target: target{addr: both[1], port: port}, addrs: both[1:]},
	}
}

// refusal is the error for a destination that the policy does not allow.
type refusal struct{ target, reason string }

func (r *refusal) Error() string {
	return fmt.Sprintf("network access to %s denied: %s", sdk.Visible(r.target), r.reason)
}

// route judges the host:port that a client asked for, and reports the decision.
func (p *Proxy) route(ctx context.Context, hostport string, plain bool) (route, error) {
	refuse := func(target, reason string) (route, error) {
		p.report(sdk.NetworkDecision{Target: target, Reason: reason})
		return route{}, &refusal{target: target, reason: reason}
	}
	t, err := parseTarget(hostport)
	if err != nil {
		return refuse(sdk.Visible(hostport[:min(len(hostport), maxTargetLen)]), err.Error())
	}
	// Check the list before resolving, because a DNS look-up already sends the name out of the sandbox.
	allowedBy, ok := p.list.find(t)
	if !ok {
		return refuse(t.String(), "it is not in allow_hosts")
	}
	r := route{target: t, addrs: []netip.Addr{t.addr}, plain: plain}
	if r.via, err = p.upstreamFor(t, plain); err == nil && t.name != "" {
		var found []netip.Addr
		if found, err = p.lookup(ctx, t.name, r.via != nil && !p.byAddress); err != nil && r.via != nil {
			err = fmt.Errorf("%w; under require_full_enforcement, Cordon does not pass host names to the proxy that %s names", err, r.via.variable)
		}
		if r.addrs = p.list.reachable(found, t.port); len(found) > 0 && len(r.addrs) == 0 {
			return refuse(t.String(), fmt.Sprintf("it resolves to %s, which is not a public address and is not in allow_hosts", found[0].Unmap()))
		}
	}
	if r.staysHere() {
		r.via = nil
	}
	if r.byName = r.via != nil && !p.byAddress; r.byName && t.name != "" {
		allowedBy += "; the proxy that " + r.via.variable + " names decides where it leads"
	}
	// A name that does not resolve is the network's failure, not the policy's.
	p.report(sdk.NetworkDecision{Target: t.String(), Allowed: true, Reason: allowedBy})
	return r, err
}

// lookup returns a name's addresses. Behind an upstream proxy, often only that proxy can resolve names,
// so finding no address is not an error.
func (p *Proxy) lookup(ctx context.Context, name string, chained bool) ([]netip.Addr, error) {
	limit := dialTimeout
	if chained {
		if _, failed := p.unresolved.Load(name); failed {
			return nil, nil
		}
		limit = chainedLookupTimeout
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	addrs, err := p.resolver.LookupNetIP(limited, "ip", name)
	if err == nil && len(addrs) == 0 {
		err = &net.DNSError{Name: name, Err: "no address", IsNotFound: true}
	}
	// A client that hangs up must not make the next one skip the check of the addresses.
	if err != nil && chained && ctx.Err() == nil {
		p.unresolved.Store(name, true)
		return nil, nil
	}
	return addrs, err
}

// connect opens a tunnel's far end. There is none for a host that has a credential, whose requests the proxy makes itself.
func (p *Proxy) connect(ctx context.Context, hostport string) (route, net.Conn, error) {
	r, err := p.route(ctx, hostport, false)
	if err != nil || len(p.credentials.at(r.target)) > 0 {
		return r, nil, err
	}
	conn, err := r.dial(ctx)
	return r, conn, err
}

// join serves a tunnel that [Proxy.connect] opened. early holds the bytes that the client has already sent.
func (p *Proxy) join(client net.Conn, early []byte, to route, upstream net.Conn) {
	if upstream == nil {
		p.intercept(client, early, to)
		return
	}
	if len(early) > 0 {
		_, _ = upstream.Write(early) // The relay meets the same error.
	}
	p.relay(client, upstream)
}

func (r route) dialAddress(ctx context.Context, addr netip.Addr) (net.Conn, error) {
	if r.via != nil {
		return r.via.tunnel(ctx, target{addr: addr, port: r.port})
	}
	return new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(addr, r.port).String())
}

// dial returns the first connection that any of the addresses gives, or the first error.
func (r route) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.byName {
		return r.via.tunnel(ctx, r.target)
	}
	won := make(chan net.Conn)
	failed := make(chan error, len(r.addrs))
	attempt := func(addr netip.Addr) {
		conn, err := r.dialAddress(ctx, addr)
		if err != nil {
			failed <- err
			return
		}
		select {
		case won <- conn:
		case <-ctx.Done():
			_ = conn.Close()
			failed <- ctx.Err()
		}
	}

	var first error
	for started, failures := 0, 0; failures < len(r.addrs); {
		var next <-chan time.Time
		if started < len(r.addrs) {
			go attempt(r.addrs[started])
			started++
			next = time.After(dialStagger)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-failed:
			if failures++; first == nil {
				first = err
			}
		case <-next:
		}
	}
	if first == nil {
		first = &net.AddrError{Err: "no address to dial"}
	}
	return nil, first
}
