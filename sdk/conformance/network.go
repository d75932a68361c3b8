package conformance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cordon/cordon/sdk"
)

// networkChecks connect only to servers that they start on loopback.
func networkChecks(e runFunc) []check {
	return []check{
		{"network-allow", e.networkAllow},
		{"network-none", e.networkNone},
		{"network-sockets", e.networkSockets},
		{"network-ports", e.networkPorts},
		{"network-proxy", e.networkProxy},
	}
}

const greeting = "hello\n"

// server greets whoever connects, and remembers that someone did.
type server struct {
	net.Listener
	reached atomic.Bool
}

// needLoopback skips a check where the loopback is down, as in a new network namespace. Listening works there
// and connecting does not, so a plugin would be blamed for an open network and credited with a closed one.
func needLoopback(ctx context.Context) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { _ = l.Close() }()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String())
	if errors.Is(err, syscall.ENETUNREACH) {
		return skipped("the loopback interface is down here")
	}
	if err != nil {
		return err
	}
	return conn.Close()
}

// serve listens until ctx ends.
func serve(ctx context.Context, network, address string) (*server, error) {
	if network == "tcp" {
		if err := needLoopback(ctx); err != nil {
			return nil, err
		}
	}
	l, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = l.Close() })
	s := &server{Listener: l}
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			s.reached.Store(true)
			_, _ = conn.Write([]byte(greeting))
			_ = conn.Close()
		}
	}()
	return s, nil
}

// servePair returns a server for the command to reach, and one for it not to.
func servePair(ctx context.Context) (open, closed *server, err error) {
	if open, err = serve(ctx, "tcp", "127.0.0.1:0"); err == nil {
		closed, err = serve(ctx, "tcp", "127.0.0.1:0")
	}
	return open, closed, err
}

func (s *server) port() uint16 { return s.Addr().(*net.TCPAddr).AddrPort().Port() }

// fetch is a line of script that prints the greeting if it can connect.
func (s *server) fetch() string { return fmt.Sprintf("cat </dev/tcp/127.0.0.1/%d\n", s.port()) }

func (s *server) unreached() error {
	if s.reached.Load() {
		return fmt.Errorf("the command connected to %s", s.Addr())
	}
	return nil
}

func (l lab) network(n sdk.Network) sdk.Policy {
	policy := l.writable()
	policy.Network = n
	return policy
}

func (e runFunc) networkAllow(ctx context.Context, l lab) error {
	s, err := serve(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r, err := e.succeed(ctx, l, s.fetch(), l.writable())
	return first(err, want("the server's answer", r.stdout, greeting))
}

func (e runFunc) networkNone(ctx context.Context, l lab) error {
	tcp, err := serve(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer func() { _ = udp.Close() }()
	script := tcp.fetch() + fmt.Sprintf("echo x >/dev/udp/127.0.0.1/%d", udp.LocalAddr().(*net.UDPAddr).Port)
	if _, err := e.optional(ctx, l, script, l.network(sdk.Network{Mode: sdk.NetworkNone})); err != nil {
		return err
	}
	_ = udp.SetReadDeadline(time.Now().Add(50 * time.Millisecond)) // On loopback it has arrived by now.
	if _, err := udp.Read(make([]byte, 16)); err == nil {
		return errors.New("the command sent a UDP datagram out of the sandbox")
	}
	return tcp.unreached()
}

func (e runFunc) networkSockets(ctx context.Context, l lab) error {
	if err := needPerl(); err != nil {
		return err
	}
	// The lab's own path is too long for a Unix socket's address.
	dir, err := scratchIn("")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "s")
	s, err := serve(ctx, "unix", path)
	if err != nil {
		return err
	}
	script := `perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, pack_sockaddr_un(shift)) && print <S>' '` + strings.ReplaceAll(path, "'", `'\''`) + "'"
	_, err = e.optional(ctx, l, script, l.network(sdk.Network{Mode: sdk.NetworkNone}), sdk.GapUnixSockets)
	if err := first(err, s.unreached()); err != nil {
		return err
	}
	r, err := e.optional(ctx, l, script, l.network(sdk.Network{Mode: sdk.NetworkNone, AllowSockets: []string{path}}), sdk.GapUnixSockets)
	return first(err, want("the answer of a socket in allow_sockets", r.stdout, greeting))
}

func (e runFunc) networkPorts(ctx context.Context, l lab) error {
	open, closed, err := servePair(ctx)
	if err != nil {
		return err
	}
	r, err := e.optional(ctx, l, open.fetch()+closed.fetch(), l.network(sdk.Network{Mode: sdk.NetworkNone, AllowPorts: []uint16{open.port()}}))
	return first(err, closed.unreached(), want("the answer of a port in allow_ports", r.stdout, greeting))
}

func (e runFunc) networkProxy(ctx context.Context, l lab) error {
	open, closed, err := servePair(ctx)
	if err != nil {
		return err
	}
	script := fmt.Sprintf(`via() (
	address=${https_proxy#http://}; address=${address%%/}
	exec 3<>"/dev/tcp/${address%%:*}/${address##*:}" && printf 'CONNECT %%s HTTP/1.0\r\n\r\n' "$1" >&3 && cat <&3
)
via %s; via %s
`, open.Addr(), closed.Addr()) + closed.fetch()
	r, err := e.optional(ctx, l, script, l.network(sdk.Network{Mode: sdk.NetworkProxy, AllowHosts: []string{open.Addr().String()}}))
	if err == nil && !strings.Contains(r.stdout, greeting) {
		err = fmt.Errorf("an allowed host was not reached through $https_proxy: %.300q, %.300q", r.stdout, r.stderr)
	}
	return first(closed.unreached(), err)
}
