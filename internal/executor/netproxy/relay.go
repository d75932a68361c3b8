package netproxy

import (
	"io"
	"net"
	"time"
)

// relay copies both ways until both sides are done, and closes upstream. Given
// bare TCP connections, the kernel moves the bytes and memory stays flat.
func (p *Proxy) relay(client, upstream net.Conn) {
	defer p.own(upstream)()
	_ = client.SetReadDeadline(time.Time{})
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		pour(upstream, client)
	}()
	pour(client, upstream)
	<-sent
}

// pour copies one direction. At its end it closes only that direction, because the answer may still be coming.
func pour(dst, src net.Conn) {
	_, err := io.Copy(dst, src)
	if half, ok := dst.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
		return
	}
	_ = dst.Close()
}

// reset ends a connection so that its peer sees a failure, not an empty answer.
func reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
