package executor

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/sdk"
)

// lastInletPort lies above the kernel's ephemeral range, and just below the proxy's usual port.
const lastInletPort = 61079

// rebindEvery is how often a port that another program has is tried again.
const rebindEvery = 250 * time.Millisecond

// inletPorts returns the two ports whose listeners become a command's [inlet], or none if it publishes nothing.
func inletPorts(n sdk.Network) (ports []uint16) {
	for port := uint16(lastInletPort); n.Restricted() && len(n.PublishPorts) > 0 && len(ports) < 2; port-- {
		if !slices.Contains(n.AllowPorts, port) && !slices.Contains(n.PublishPorts, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// runnerPolicy asks the runner for the inlet's listeners as for any others, so a runner needs no feature to publish a port.
func runnerPolicy(p sdk.Policy) sdk.Policy {
	if ports := inletPorts(p.Network); len(ports) > 0 {
		p.Network.AllowPorts = slices.Concat(p.Network.AllowPorts, ports)
	}
	return p
}

func hasDescriptor(c sdk.Confinement, kind sdk.DescriptorKind) bool {
	return slices.ContainsFunc(c.Descriptors, func(d sdk.Descriptor) bool { return d.Kind == kind })
}

func checkPublishable(n sdk.Network, c sdk.Confinement) error {
	if len(inletPorts(n)) > 0 && !hasDescriptor(c, sdk.DescriptorListeners) {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the %s backend gives a command no network of its own, so it cannot enforce publish_ports", c.Backend).
			WithFix("use the namespace or bwrap runner, or remove the setting")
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
	// inlets has the newest command's last.
	inlets []*inlet
	// listeners is empty while another program has the port.
	listeners []net.Listener
}

// publish leads a port to an inlet, until withdraw is called. That reports whether the port was to be had.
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
			// The next command must find the port free at once. Closing the relay waits for dials, which take the lock.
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
		entry.relay.Relay(l, func(ctx context.Context) (net.Conn, error) { return p.dial(ctx, port, entry) })
	}
}

// dial connects to the newest command that has a server on the port.
func (p *publisher) dial(ctx context.Context, port uint16, entry *published) (net.Conn, error) {
	p.mu.Lock()
	inlets := entry.inlets
	p.mu.Unlock()
	for _, in := range slices.Backward(inlets) {
		if conn, err := in.dial(ctx, port); err == nil {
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
