package executor

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// inletTimeout bounds a connection on loopback, which waits only if the server's backlog is full.
const inletTimeout = 10 * time.Second

// inlet makes connections inside a command's network, from outside it, with no process in there.
//
// A socket stays in the network where it was made, and so does each that it accepts. The inlet has two from the
// runner for each loopback address. It connects one to the other, which yields a third. It then dissolves that
// connection, as connect(2) allows, and has a socket to connect anywhere in that network.
type inlet struct {
	mu      sync.Mutex
	sources []*socketSource
	closed  bool
}

// socketSource is the two sockets of one address.
type socketSource struct {
	address  netip.AddrPort
	listener *net.TCPListener
	caller   *os.File
}

// add takes over a listener. The first on each address stays one, and the second becomes its caller.
func (in *inlet) add(l net.Listener) {
	in.mu.Lock()
	defer in.mu.Unlock()
	tcp, ok := l.(*net.TCPListener)
	if !ok || in.closed {
		_ = l.Close()
		return
	}
	address := tcp.Addr().(*net.TCPAddr).AddrPort()
	address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
	for _, s := range in.sources {
		if s.address.Addr() == address.Addr() {
			if s.caller == nil {
				s.caller, _ = tcp.File() // Without it, dial fails.
				_ = onSocket(s.caller, dissolve)
			}
			_ = tcp.Close()
			return
		}
	}
	in.sources = append(in.sources, &socketSource{address: address, listener: tcp})
}

func (in *inlet) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, s := range in.sources {
		_, _ = s.listener.Close(), s.caller.Close()
	}
	in.sources, in.closed = nil, true
}

// dial connects to a port of the network's loopback, on whichever address has a server.
func (in *inlet) dial(ctx context.Context, port uint16) (net.Conn, error) {
	for i := 0; ctx.Err() == nil; i++ {
		conn, address, err := in.socket(i)
		if err != nil {
			return nil, err
		}
		if connectAnew(conn, netip.AddrPortFrom(address, port)) == nil {
			return conn, nil
		}
		_ = conn.Close()
	}
	return nil, ctx.Err()
}

// socket returns a new one from the i-th source.
func (in *inlet) socket(i int) (*net.TCPConn, netip.Addr, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i >= len(in.sources) {
		return nil, netip.Addr{}, syscall.ECONNREFUSED
	}
	s := in.sources[i]
	defer func() { _ = onSocket(s.caller, dissolve) }()
	if err := onSocket(s.caller, func(fd int) error { return beginConnect(fd, s.address) }); err != nil {
		return nil, netip.Addr{}, err
	}
	_ = s.listener.SetDeadline(time.Now().Add(inletTimeout))
	for {
		conn, err := s.listener.AcceptTCP()
		if err != nil {
			return nil, netip.Addr{}, err
		}
		// The command can connect to the listener too.
		if peer := conn.RemoteAddr().(*net.TCPAddr).AddrPort(); netip.AddrPortFrom(peer.Addr().Unmap(), peer.Port()) == localAddress(s.caller) {
			return conn, s.address.Addr(), nil
		}
		_ = conn.Close()
	}
}

// connectAnew takes a socket out of its connection, and makes another.
func connectAnew(conn *net.TCPConn, to netip.AddrPort) error {
	if err := onSocket(conn, func(fd int) error { return errors.Join(dissolve(fd), beginConnect(fd, to)) }); err != nil {
		return err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	_ = conn.SetWriteDeadline(time.Now().Add(inletTimeout))
	var failure error
	err = raw.Write(func(fd uintptr) (settled bool) {
		if errno, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR); errno != 0 {
			failure = syscall.Errno(errno)
			return true
		}
		_, unconnected := unix.Getpeername(int(fd))
		return unconnected == nil
	})
	return errors.Join(err, failure, conn.SetWriteDeadline(time.Time{}))
}

func onSocket(socket syscall.Conn, do func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { failure = do(int(fd)) })
	return errors.Join(err, failure)
}

// dissolve returns a socket that is listening or connected to the state of a new one.
func dissolve(fd int) error {
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere)); errno != 0 {
		return errno
	}
	return nil
}

func beginConnect(fd int, to netip.AddrPort) error {
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if to.Addr().Is4() {
		address = &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	if err := unix.Connect(fd, address); !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	return nil
}
