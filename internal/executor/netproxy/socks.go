package netproxy

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
)

// The parts of RFC 1928 that a CONNECT-only server needs.
const (
	socksVersion = 5

	socksNoAuth   = 0
	socksNoMethod = 0xff

	socksConnect = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4

	socksOK          = 0
	socksNotAllowed  = 2
	socksUnreachable = 4
	socksRefused     = 5
	socksBadCommand  = 7
	socksBadAddress  = 8
)

var errSOCKSAddress = errors.New("unknown SOCKS address type")

// serveSOCKS serves a connection whose version byte has been read. It reads
// without a buffer, so that what a client sends early stays for the relay.
func (p *Proxy) serveSOCKS(conn net.Conn) {
	methods, err := readCounted(conn)
	if err != nil {
		return
	}
	if !slices.Contains(methods, socksNoAuth) {
		_, _ = conn.Write([]byte{socksVersion, socksNoMethod})
		return
	}
	if _, err := conn.Write([]byte{socksVersion, socksNoAuth}); err != nil {
		return
	}

	command, hostport, err := readSOCKSRequest(conn)
	switch {
	case errors.Is(err, errSOCKSAddress):
		replySOCKS(conn, socksBadAddress)
	case err != nil:
	case command != socksConnect:
		replySOCKS(conn, socksBadCommand)
	default:
		to, upstream, err := p.connect(p.ctx, hostport)
		replySOCKS(conn, socksStatus(err))
		if err == nil {
			p.join(conn, nil, to, upstream)
		}
	}
}

func readSOCKSRequest(r io.Reader) (command byte, hostport string, err error) {
	head, err := readN(r, 4) // version, command, reserved, address type
	if err != nil {
		return 0, "", err
	}
	var host []byte
	switch kind := head[3]; {
	case head[0] != socksVersion:
		err = errors.New("not a SOCKS5 request")
	case kind == socksIPv4:
		host, err = readN(r, net.IPv4len)
	case kind == socksIPv6:
		host, err = readN(r, net.IPv6len)
	case kind == socksName:
		host, err = readCounted(r)
	default:
		err = errSOCKSAddress
	}
	if err != nil {
		return 0, "", err
	}
	if addr, ok := netip.AddrFromSlice(host); ok && head[3] != socksName {
		host = addr.AppendTo(nil)
	}
	port, err := readN(r, 2)
	if err != nil {
		return 0, "", err
	}
	return head[1], net.JoinHostPort(string(host), strconv.Itoa(int(binary.BigEndian.Uint16(port)))), nil
}

func socksStatus(err error) byte {
	_, refused := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		return socksOK
	case refused:
		return socksNotAllowed
	case errors.Is(err, syscall.ECONNREFUSED):
		return socksRefused
	default:
		return socksUnreachable
	}
}

// replySOCKS gives no bound address: the host's own is none of the command's business.
func replySOCKS(w io.Writer, status byte) {
	_, _ = w.Write([]byte{socksVersion, status, 0, socksIPv4, 0, 0, 0, 0, 0, 0})
}

func readCounted(r io.Reader) ([]byte, error) {
	n, err := readN(r, 1)
	if err != nil {
		return nil, err
	}
	return readN(r, int(n[0]))
}

func readN(r io.Reader, n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(r, b)
	return b, err
}
