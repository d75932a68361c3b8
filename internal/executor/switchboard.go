package executor

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// switchboard serves the ways out of a network that several commands share. Any of them can connect to any of its
// ports, so a connection is put through only to the command that the witness saw making it, if that has the port.
type switchboard struct {
	listen func(port uint16) ([]net.Listener, error)
	socket socketSource

	mu    sync.Mutex
	lines map[uint16]*line
}

// line is one port of the switchboard. It stays open for as long as some command has an extension on it.
type line struct {
	listeners  []net.Listener
	extensions []*extension
}

// extension is a [net.Listener] for one command's connections to one port.
type extension struct {
	board  *switchboard
	port   uint16
	conns  chan net.Conn
	closed chan struct{}
	// dialing are the command's sockets that have not been accepted yet. The board's lock guards them.
	dialing []*os.File
}

// maxDialing bounds the sockets that are kept for connections which never came.
const maxDialing = 256

func newSwitchboard(listen func(uint16) ([]net.Listener, error), socket socketSource) *switchboard {
	return &switchboard{listen: listen, socket: socket, lines: map[uint16]*line{}}
}

// has reports whether some command has an extension on a port. It is false for a nil switchboard.
func (b *switchboard) has(port uint16) bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines[port] != nil
}

// open returns an extension on a port that other commands may have too.
func (b *switchboard) open(port uint16) (*extension, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.extend(port)
}

// openAlone returns an extension on the first port, counting up from a given one, that nothing uses and
// that is not to be avoided.
func (b *switchboard) openAlone(from uint16, avoid []uint16) (*extension, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for port := from; port != 0; port++ {
		if b.lines[port] != nil || slices.Contains(avoid, port) {
			continue
		}
		if e, err := b.extend(port); !errors.Is(err, syscall.EADDRINUSE) {
			return e, err
		}
	}
	return nil, syscall.EADDRINUSE
}

func (b *switchboard) extend(port uint16) (*extension, error) {
	l := b.lines[port]
	if l == nil {
		listeners, err := b.listen(port)
		if err != nil {
			return nil, err
		}
		l = &line{listeners: listeners}
		b.lines[port] = l
		for _, listener := range listeners {
			go b.answer(l, listener)
		}
	}
	e := &extension{board: b, port: port, conns: make(chan net.Conn, maxDialing), closed: make(chan struct{})}
	l.extensions = append(l.extensions, e)
	return e, nil
}

// acceptRetry is the pause after a temporary failure, such as running out of descriptors.
const acceptRetry = 50 * time.Millisecond

func (b *switchboard) answer(l *line, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptRetry)
		case !b.putThrough(l, conn):
			_ = conn.Close()
		}
	}
}

func (b *switchboard) putThrough(l *line, conn net.Conn) bool {
	peer, ok := conn.RemoteAddr().(*net.TCPAddr)
	if !ok {
		return false
	}
	from := netip.AddrPortFrom(peer.AddrPort().Addr().Unmap(), peer.AddrPort().Port())
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range l.extensions {
		i := slices.IndexFunc(e.dialing, func(socket *os.File) bool { return localAddress(socket) == from })
		if i < 0 {
			continue
		}
		_ = e.dialing[i].Close()
		e.dialing = slices.Delete(e.dialing, i, i+1)
		select {
		case e.conns <- conn:
			return true
		default:
			return false
		}
	}
	return false
}

// dial takes over a socket that the extension's command is about to connect.
func (e *extension) dial(socket *os.File) {
	e.board.mu.Lock()
	defer e.board.mu.Unlock()
	e.dialing = append(e.dialing, socket)
	if len(e.dialing) > maxDialing || e.isClosed() {
		_ = e.dialing[0].Close()
		e.dialing = e.dialing[1:]
	}
}

func (e *extension) isClosed() bool {
	select {
	case <-e.closed:
		return true
	default:
		return false
	}
}

func (e *extension) Accept() (net.Conn, error) {
	select {
	case conn := <-e.conns:
		return conn, nil
	case <-e.closed:
		return nil, net.ErrClosed
	}
}

func (e *extension) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(e.port)}
}

func (e *extension) Close() error {
	b := e.board
	b.mu.Lock()
	defer b.mu.Unlock()
	if e.isClosed() {
		return nil
	}
	close(e.closed)
	for _, socket := range e.dialing {
		_ = socket.Close()
	}
	for drained := false; !drained; {
		select {
		case conn := <-e.conns:
			_ = conn.Close()
		default:
			drained = true
		}
	}
	l := b.lines[e.port]
	e.dialing, l.extensions = nil, slices.DeleteFunc(l.extensions, func(other *extension) bool { return other == e })
	if len(l.extensions) == 0 {
		delete(b.lines, e.port)
		for _, listener := range l.listeners {
			_ = listener.Close()
		}
	}
	return nil
}
