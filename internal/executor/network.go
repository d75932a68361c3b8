package executor

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/sdk"
)

// network is one call's ways out: its own proxy, and its forwarded ports.
type network struct {
	policy    sdk.Network
	resolver  netproxy.Resolver
	decided   func(sdk.NetworkDecision)
	injection *sdk.Injection
	publisher *publisher
	// byAddress is [netproxy.Options.ByAddress].
	byAddress bool

	proxy *netproxy.Proxy
	// port is the proxy's, or zero, and env announces it.
	port      uint16
	env       []string
	channel   *net.UnixConn
	receiving sync.WaitGroup
	refused   []sdk.Denial
	// dialing is for the witness, in a network that other commands share.
	dialing map[uint16]func(*os.File)

	// sockets is the runner's source of sockets, if it has one. Each withdrawal ends the publishing of
	// a port, and notes whether another program had that port.
	sockets     *net.UnixConn
	withdrawals []func()
	// obstacles are the ports that could not be published or forwarded.
	obstacles []sdk.Obstacle
}

// open makes the proxy. An empty port means that only ports are forwarded.
func (n *network) open(port string) (err error) {
	if n.proxy != nil {
		return errors.New("the runner asks for two proxies")
	}
	if port != "" && n.policy.Mode == sdk.NetworkProxy {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return err
		}
		n.port = uint16(number)
		n.env = netproxy.Env(n.port, n.policy.AllowHosts)
	}
	n.proxy, err = netproxy.New(n.policy.AllowHosts, netproxy.Options{
		Resolver: n.resolver, OnDecision: n.record, Injection: n.injection, Getenv: os.Getenv, ByAddress: n.byAddress,
	})
	return err
}

// receiveSockets returns the channel on which the runner makes sockets for the published ports.
func (n *network) receiveSockets() (theirs *os.File, err error) {
	if n.sockets != nil {
		return nil, errors.New("the runner offers two sources of sockets")
	}
	if n.sockets, theirs, err = listenerChannel(); err == nil {
		n.publish(askRunner(n.sockets))
	}
	return theirs, err
}

func (n *network) publish(source socketSource) {
	in := &inlet{source: source}
	n.withdrawals = append(n.withdrawals, in.close)
	for _, port := range slices.Compact(slices.Sorted(slices.Values(n.policy.PublishPorts))) {
		// A port in allow_ports is forwarded to the host's port. If it were also published, that would
		// lead back in, in a loop.
		if slices.Contains(n.policy.AllowPorts, port) {
			continue
		}
		withdraw := n.publisher.publish(port, in)
		n.withdrawals = append(n.withdrawals, func() {
			if !withdraw() {
				n.obstacles = append(n.obstacles, sdk.Obstacle{Op: sdk.OpPublish, Target: strconv.Itoa(int(port))})
			}
		})
	}
}

// record is never called concurrently, nor after the proxy has closed.
func (n *network) record(d sdk.NetworkDecision) {
	denial := sdk.Denial{Op: sdk.OpConnect, Path: d.Target}
	if !d.Allowed && len(n.refused) < sdk.MaxDenials && !slices.Contains(n.refused, denial) {
		n.refused = append(n.refused, denial)
	}
	if n.decided != nil {
		n.decided(d)
	}
}

// listen serves the proxy on the host's own loopback.
func (n *network) listen(port string) error {
	if err := n.open(port); err != nil {
		return err
	}
	l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err == nil {
		n.serve(l)
	}
	return err
}

// receive returns the socket on which the runner hands out its listeners.
func (n *network) receive(port string) (*os.File, error) {
	if err := n.open(port); err != nil {
		return nil, err
	}
	ours, theirs, err := listenerChannel()
	if err != nil {
		return nil, err
	}
	n.channel = ours
	n.receiving.Go(func() {
		for {
			l, err := receiveListener(ours)
			if err != nil {
				return
			}
			n.serve(l)
		}
	})
	return theirs, nil
}

// share opens the call's ports in a network that other commands use too. Its proxy has a port to itself, from port on.
func (n *network) share(board *switchboard, port string) error {
	var extensions []*extension
	first, err := strconv.ParseUint(port, 10, 16)
	if n.policy.Mode != sdk.NetworkProxy {
		port, err = "", nil
	}
	keep := func(e *extension, openErr error) {
		if err = openErr; err == nil {
			extensions = append(extensions, e)
		}
	}
	for _, forwarded := range slices.Compact(slices.Sorted(slices.Values(n.policy.AllowPorts))) {
		if err == nil {
			keep(board.open(forwarded))
		}
		if errors.Is(err, syscall.EADDRINUSE) {
			n.obstacles, err = append(n.obstacles, sdk.Obstacle{Op: sdk.OpForward, Target: strconv.Itoa(int(forwarded))}), nil
		}
	}
	if err == nil && port != "" {
		if keep(board.openAlone(uint16(first), n.policy.AllowPorts)); err == nil {
			port = strconv.Itoa(int(extensions[len(extensions)-1].port))
		}
	}
	if err == nil {
		err = n.open(port)
	}
	n.dialing = map[uint16]func(*os.File){}
	for _, e := range extensions {
		if err != nil {
			_ = e.Close()
			continue
		}
		n.dialing[e.port] = e.dial
		n.serve(e)
	}
	return err
}

// serve decides what a port leads to from the policy, and does not rely on what the runner says.
func (n *network) serve(l net.Listener) {
	switch addr, ok := l.Addr().(*net.TCPAddr); {
	case ok && n.port != 0 && addr.Port == int(n.port):
		n.proxy.Serve(l)
	case ok && slices.Contains(n.policy.AllowPorts, uint16(addr.Port)):
		n.proxy.Forward(l, uint16(addr.Port))
	default:
		_ = l.Close()
	}
}

// close ends every connection, and returns what the proxy refused.
func (n *network) close() []sdk.Denial {
	if n.channel != nil {
		_ = n.channel.Close()
		n.receiving.Wait()
	}
	if n.proxy != nil {
		_ = n.proxy.Close()
	}
	if n.sockets != nil {
		_ = n.sockets.Close()
	}
	for _, withdraw := range n.withdrawals {
		withdraw()
	}
	n.channel, n.proxy, n.sockets, n.withdrawals = nil, nil, nil, nil
	return n.refused
}
