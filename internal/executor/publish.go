package executor

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/sdk"
)

// rebindEvery is how often a port that another program has is tried again.
const rebindEvery = 250 * time.Millisecond

// socketSource makes a TCP socket, for IPv6 or else for IPv4, in a command's network. A socket stays in the network where it was made.
type socketSource func(six bool) (*os.File, error)

// inlet makes connections inside a command's network, from outside it.
type inlet struct {
	mu sync.Mutex
	// source becomes nil once the command has ended, after which its network may be gone.
	source socketSource
}

func (in *inlet) socket(six bool) (*os.File, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.source == nil {
		return nil, net.ErrClosed
	}
	return in.source(six)
}

func (in *inlet) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.source = nil
}

// dial connects to a port of the network's loopback, on whichever address has a server.
func (in *inlet) dial(port uint16) (conn net.Conn, err error) {
	for _, address := range [...]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		var socket *os.File
		if socket, err = in.socket(address.Is6()); err != nil {
			continue
		}
		if conn, err = connectSocket(socket, netip.AddrPortFrom(address, port)); err == nil {
			break
		}
	}
	return conn, err
}

func hasDescriptor(c sdk.Confinement, kind sdk.DescriptorKind) bool {
	return slices.ContainsFunc(c.Descriptors, func(d sdk.Descriptor) bool { return d.Kind == kind })
}

func checkPublishable(n sdk.Network, c sdk.Confinement) error {
	if n.Restricted() && len(n.PublishPorts) > 0 && !hasDescriptor(c, sdk.DescriptorSockets) {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the %s runner cannot enforce the policy's publish_ports", c.Backend).
			WithFix("use the namespace or bwrap runner of a current sandbox-local, or remove the setting")
	}
	return nil
}

// publisher holds ports of the host's loopback, each for as long as some running command publishes it.
type publisher struct {
	mu    sync.Mutex
	ports map[uint16]*published
}

// published is one such port. The publisher's lock guards it.
type published struct {
	relay *netproxy.Proxy
	// inlets has one entry for each command, with the newest command last.
	inlets []*inlet
	// listeners is empty while another program has the port.
	listeners []net.Listener
}

// publish forwards a port to an inlet until withdraw is called. withdraw reports whether the port could be bound.
func (p *publisher) publish(port uint16, in *inlet) (withdraw func() (open bool)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.ports[port]
	if entry == nil {
		relay, _ := netproxy.New(nil, netproxy.Options{}) // Only a list can be wrong.
		entry = &published{relay: relay}
		if p.ports == nil {
			p.ports = map[uint16]*published{}
		}
		p.ports[port] = entry
		p.bind(port, entry)
	}
	entry.inlets = append(entry.inlets, in)
	return func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		entry.inlets = slices.DeleteFunc(slices.Clone(entry.inlets), func(other *inlet) bool { return other == in })
		if len(entry.inlets) == 0 {
			delete(p.ports, port)
			// Close the listeners now, so that the next command finds the port free. The relay cannot
			// be closed here, because that waits for dials, which need the lock.
			for _, l := range entry.listeners {
				_ = l.Close()
			}
			go entry.relay.Close() //nolint:errcheck // It cannot fail.
		}
		return len(entry.listeners) > 0
	}
}

// bind is called with the lock held. It goes on trying, because the port's holder may be a short call of another Cordon.
func (p *publisher) bind(port uint16, entry *published) {
	var err error
	if entry.listeners, err = listenOnLoopback(port); err != nil {
		time.AfterFunc(rebindEvery, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.ports[port] == entry {
				p.bind(port, entry)
			}
		})
	}
	for _, l := range entry.listeners {
		entry.relay.Relay(l, func(context.Context) (net.Conn, error) { return p.dial(port, entry) })
	}
}

// dial connects to the newest command that has a server on the port.
func (p *publisher) dial(port uint16, entry *published) (net.Conn, error) {
	p.mu.Lock()
	inlets := entry.inlets
	p.mu.Unlock()
	for _, in := range slices.Backward(inlets) {
		if conn, err := in.dial(port); err == nil {
			return conn, nil
		}
	}
	return nil, syscall.ECONNREFUSED
}

// listenOnLoopback takes both addresses that "localhost" may mean, if the machine has both.
func listenOnLoopback(port uint16) ([]net.Listener, error) {
	four, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(int(port)))
	if err != nil {
		return nil, err
	}
	six, err := net.Listen("tcp6", "[::1]:"+strconv.Itoa(int(port)))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, errors.Join(err, four.Close())
	case err != nil:
		return []net.Listener{four}, nil
	}
	return []net.Listener{four, six}, nil
}
