//go:build kubernetes

package kubernetes

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// A Relay passes TCP connections from a loopback port to the API server, until a test cuts it.
type Relay struct {
	listener net.Listener

	mu sync.Mutex
	// line is done while the relay is cut.
	line context.Context
	cut  context.CancelFunc
}

// NewRelay starts a relay, which stops when the test ends. Namespace.Through gives a kubeconfig for it.
func NewRelay(t testing.TB) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{listener: listener}
	r.Mend()
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(client)
		}
	}()
	return r
}

// Address returns the relay's host and port.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Cut closes every connection, and closes each new one at once until Mend is called.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
}

// Mend lets new connections through again.
func (r *Relay) Mend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.line == nil || r.line.Err() != nil {
		r.line, r.cut = context.WithCancel(context.Background())
	}
}

func (r *Relay) pass(client net.Conn) {
	defer func() { _ = client.Close() }()
	r.mu.Lock()
	ctx, done := context.WithCancel(r.line)
	r.mu.Unlock()
	defer done()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", APIServer)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		done()
	}
	go forward(server, client)
	go forward(client, server)
	<-ctx.Done()
}
