// Package netproxy is the only way out of a sandbox under network = "proxy".
// It speaks HTTP CONNECT, plain HTTP and SOCKS5 on one port, and connects only
// to the hosts on its list.
//
// It judges the destination that a client names. It looks inside a tunnel only
// if that leads to a host that has a credential, which it then adds to requests
// and masks in replies. It has no authentication: serve it on a listener that
// only one command can reach.
package netproxy

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/sdk"
)

const (
	// maxConns bounds the descriptors and memory that one command can tie up. More wait their turn.
	maxConns = 1024
	// handshakeTimeout is how long a client has to say where it wants to go.
	handshakeTimeout = 30 * time.Second
	acceptRetry      = 20 * time.Millisecond
)

// Resolver looks names up. [*net.Resolver] is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Options configure a [Proxy].
type Options struct {
	// Resolver defaults to the system's. It is asked only about allowed names.
	Resolver Resolver
	// OnDecision hears each verdict before the client does, one at a time, and none after Close.
	OnDecision func(sdk.NetworkDecision)
	// Injection may be nil. A credential's host is reached only if the list allows it, or its port is forwarded.
	Injection *sdk.Injection
	// Getenv, if set, gives the variables that name a proxy to chain to.
	Getenv func(name string) string
	// ByAddress makes this proxy ask the upstream proxy for the addresses that were checked, and never
	// for a name. See [Delegates].
	ByAddress bool
	// Roots verify servers. They default to the system's.
	Roots *x509.CertPool
}

// Proxy serves one command.
type Proxy struct {
	list     allowList
	resolver Resolver
	slots    chan struct{}
	getenv   func(string) string
	roots    *x509.CertPool
	// byAddress is [Options.ByAddress].
	byAddress bool
	// unresolved holds the names that were left to the upstream proxy.
	unresolved sync.Map

	injection   *sdk.Injection
	credentials credentials
	mask        func() mask

	ctx    context.Context // ends with Close
	cancel context.CancelFunc

	mu         sync.Mutex // orders onDecision and additions to running against Close
	onDecision func(sdk.NetworkDecision)
	running    sync.WaitGroup
}

// New returns a proxy to allowHosts, or an [sdk.ErrInvalidArgs] error for an element that [CheckHost] refuses.
func New(allowHosts []string, opts Options) (*Proxy, error) {
	list, err := parseList(allowHosts)
	if err != nil {
		return nil, sdk.Errorf(sdk.ErrInvalidArgs, "allow_hosts: %v", err)
	}
	p := &Proxy{list: list, resolver: opts.Resolver, onDecision: opts.OnDecision, byAddress: opts.ByAddress, slots: make(chan struct{}, maxConns)}
	if p.resolver == nil {
		p.resolver = net.DefaultResolver
	}
	if p.credentials, err = parseCredentials(opts.Injection); err != nil {
		return nil, err
	}
	p.injection, p.mask, p.roots, p.getenv = opts.Injection, sync.OnceValue(p.credentials.mask), opts.Roots, opts.Getenv
	if p.getenv == nil {
		p.getenv = func(string) string { return "" }
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

// Serve starts to serve the proxy on l, and returns at once. Close closes l.
func (p *Proxy) Serve(l net.Listener) {
	p.accept(l, func(conn net.Conn) {
		_ = conn.SetReadDeadline(time.Now().Add(handshakeTimeout))
		first := make([]byte, 1)
		if _, err := conn.Read(first); err != nil {
			return
		}
		if first[0] == socksVersion {
			p.serveSOCKS(conn)
		} else {
			p.serveHTTP(conn, first)
		}
	})
}

// Forward starts to relay connections on l to a port of the host's loopback,
// and returns at once. Close closes l.
func (p *Proxy) Forward(l net.Listener, port uint16) {
	routes := loopbackRoutes(port)
	if slices.ContainsFunc(routes, func(r route) bool { return len(p.credentials.at(r.target)) > 0 }) {
		p.accept(l, func(conn net.Conn) { p.intercept(conn, nil, routes...) })
		return
	}
	p.Relay(l, routes[0].dial)
}

// Relay starts to join each connection on l to one that dial makes, and returns at once. Close closes l.
func (p *Proxy) Relay(l net.Listener, dial func(context.Context) (net.Conn, error)) {
	p.accept(l, func(conn net.Conn) {
		upstream, err := dial(p.ctx)
		if err != nil {
			reset(conn)
			return
		}
		p.relay(conn, upstream)
	})
}

// Close ends every listener and connection, and waits for them.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

func (p *Proxy) accept(l net.Listener, handle func(net.Conn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		_ = l.Close()
		return
	}
	p.running.Go(func() {
		defer p.own(l)()
		for p.ctx.Err() == nil {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				time.Sleep(acceptRetry) // Out of descriptors, most likely, which passes.
				continue
			}
			p.slots <- struct{}{} // Close frees them all.
			p.running.Go(func() {
				defer func() { <-p.slots }()
				defer p.own(conn)()
				handle(conn)
			})
		}
	})
}

// own closes c when the proxy closes or release is called, whichever comes first.
func (p *Proxy) own(c interface{ Close() error }) (release func()) {
	stop := context.AfterFunc(p.ctx, func() { _ = c.Close() })
	return func() {
		stop()
		_ = c.Close()
	}
}

func (p *Proxy) report(d sdk.NetworkDecision) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onDecision != nil && p.ctx.Err() == nil {
		p.onDecision(d)
	}
}
