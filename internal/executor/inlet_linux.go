package executor

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/fdpass"
)

// inletTimeout bounds the wait for a socket, and for a server whose backlog is full.
const inletTimeout = 30 * time.Second

// askRunner returns the source of sockets at the far end of a [sdk.DescriptorSockets]. It takes one request at a time.
func askRunner(channel *net.UnixConn) socketSource {
	return func(six bool) (*os.File, error) {
		_ = channel.SetDeadline(time.Now().Add(inletTimeout))
		message := []byte{4}
		if six {
			message[0] = 6
		}
		if _, err := channel.Write(message); err != nil {
			return nil, err
		}
		_, socket, err := fdpass.Receive(channel, message, "socket")
		if err != nil {
			// Close the channel, because a late answer would be mistaken for the answer to the next request.
			return nil, errors.Join(err, channel.Close())
		}
		if socket == nil {
			return nil, syscall.EAFNOSUPPORT
		}
		return socket, nil
	}
}

// connectSocket connects a new socket, in whatever network that was made, and closes the file.
func connectSocket(socket *os.File, to netip.AddrPort) (net.Conn, error) {
	conn, err := net.FileConn(socket)
	if _ = socket.Close(); err != nil {
		return nil, err
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil, errors.Join(syscall.EPROTOTYPE, conn.Close())
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if to.Addr().Is4() {
		address = &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	_ = conn.SetWriteDeadline(time.Now().Add(inletTimeout))
	var failure error
	// On a socket that does not block, each further connect says how the first has fared.
	err = raw.Write(func(fd uintptr) (settled bool) {
		failure = unix.Connect(int(fd), address)
		return !errors.Is(failure, unix.EINPROGRESS) && !errors.Is(failure, unix.EALREADY)
	})
	if err := errors.Join(err, failure, conn.SetWriteDeadline(time.Time{})); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
