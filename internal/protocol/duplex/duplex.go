// Package duplex carries the plugin protocol over one stream of bytes, such as the stdio of a program on another
// machine. Whoever provides the stream authenticates and encrypts it. A stream that has ended is never opened again.
package duplex

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/cordon/cordon/internal/protocol/wire"
)

// A stream can go silent without ending. Each end pings after PingInterval of silence, and gives up PingLimit later.
const (
	PingInterval = 15 * time.Second
	PingLimit    = 20 * time.Second
)

// startLimit is how long the other end has for its first answer. On a busy node, gRPC's own 20 seconds are too few.
const startLimit = 2 * time.Minute

// end is one end of a stream, as the connection that gRPC needs.
type end struct {
	net.Conn
	// unused holds the connection until gRPC takes it.
	unused chan net.Conn
	done   chan struct{}
}

func newEnd(stream io.ReadWriteCloser) *end {
	near, far := net.Pipe()
	e := &end{Conn: near, unused: make(chan net.Conn, 1), done: make(chan struct{})}
	e.unused <- near
	finish := sync.OnceFunc(func() {
		close(e.done)
		_, _ = far.Close(), stream.Close()
	})
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		finish()
	}
	go relay(stream, far)
	go relay(far, stream)
	return e
}

// Conn is the calling end of a stream.
type Conn struct {
	*grpc.ClientConn
	end *end
}

// Dial takes over a stream whose other end runs [Serve].
func Dial(stream io.ReadWriteCloser) (*Conn, error) {
	e := newEnd(stream)
	conn, err := grpc.NewClient("passthrough:///stream", append(wire.DialOptions(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: PingInterval, Timeout: PingLimit}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: startLimit}),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			select {
			case conn := <-e.unused:
				return conn, nil
			default:
				return nil, errors.New("the stream has ended")
			}
		}),
	)...)
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return &Conn{conn, e}, nil
}

// Done is closed once the stream has ended.
func (c *Conn) Done() <-chan struct{} { return c.end.done }

// Close ends the stream, and fails the calls in flight.
func (c *Conn) Close() error { return errors.Join(c.end.Close(), c.ClientConn.Close()) }

// Serve serves what register adds until the stream ends. It then cancels the calls in flight, and waits for them.
func Serve(stream io.ReadWriteCloser, register func(*grpc.Server)) {
	server := wire.NewServer(hclog.Default(),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: PingInterval, Timeout: PingLimit}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	register(server)
	_ = server.Serve(listener{newEnd(stream)})
	server.Stop()
}

// listener yields its one connection, and then waits for that to end.
type listener struct{ *end }

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.unused:
		return conn, nil
	case <-l.done:
		return nil, net.ErrClosed
	}
}

func (l listener) Addr() net.Addr { return l.LocalAddr() }
