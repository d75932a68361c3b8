package netproxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
)

const (
	maxHeaderBytes = 256 << 10
	copyBufferSize = 256 << 10
)

// serveHTTP serves a connection whose first bytes have been read, until it closes.
func (p *Proxy) serveHTTP(conn net.Conn, first []byte) {
	client, transport := newHTTPClient(conn, first), p.newTransport()
	defer transport.CloseIdleConnections()
	p.serveRequests(client, client.closed, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			p.tunnel(w, r, conn)
		} else {
			p.pass(w, r, transport)
		}
	})
}

// serveRequests serves one connection until it has closed.
func (p *Proxy) serveRequests(conn net.Conn, closed <-chan struct{}, handle http.HandlerFunc) {
	server := &http.Server{
		Handler:           handle,
		BaseContext:       func(net.Listener) context.Context { return p.ctx },
		ReadHeaderTimeout: handshakeTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	_ = server.Serve(&oneClient{conn: conn, closed: closed})
}

// tunnel serves CONNECT. It relays on the bare connection, which the kernel can splice.
func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request, bare net.Conn) {
	// This uses the proxy's context, because the request's context ends as soon as the client has sent all that it has.
	to, upstream, err := p.connect(p.ctx, r.RequestURI)
	if err != nil {
		fail(w, r, err)
		return
	}
	if upstream != nil {
		defer p.own(upstream)()
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	if _, err := io.WriteString(bare, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		early, _ := buffered.Peek(buffered.Reader.Buffered())
		p.join(bare, early, to, upstream)
	}
}

// pass serves one plain request.
func (p *Proxy) pass(w http.ResponseWriter, r *http.Request, transport http.RoundTripper) {
	if r.URL.Scheme != "http" || r.URL.Host == "" {
		http.Error(w, "cordon: this is a proxy; ask for a whole http:// URL, or use CONNECT", http.StatusBadRequest)
		return
	}
	to, err := p.route(r.Context(), net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80")), true)
	if err != nil {
		fail(w, r, err)
		return
	}
	p.forward(w, r, to, transport)
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*refusal](err); refused {
		status = http.StatusForbidden
	}
	w.Header().Set("Connection", "close")
	http.Error(w, "cordon: "+err.Error(), status)
}

// httpClient is a connection with its first bytes put back.
type httpClient struct {
	net.Conn
	unread []byte
	once   sync.Once
	closed chan struct{}
}

func newHTTPClient(conn net.Conn, first []byte) *httpClient {
	return &httpClient{Conn: conn, unread: first, closed: make(chan struct{})}
}

func (c *httpClient) Read(b []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(b)
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *httpClient) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// oneClient is a listener that yields one connection, and ends when that does.
type oneClient struct {
	conn     net.Conn
	closed   <-chan struct{}
	accepted bool
}

func (l *oneClient) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *oneClient) Close() error   { return nil }
func (l *oneClient) Addr() net.Addr { return l.conn.LocalAddr() }

// bufferPool holds buffers large enough that system calls do not limit a download.
type bufferPool struct{ pool sync.Pool }

var copyBuffers bufferPool

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*[copyBufferSize]byte); ok {
		return b[:]
	}
	return make([]byte, copyBufferSize)
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*[copyBufferSize]byte)(b)) }
