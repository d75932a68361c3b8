//go:build unix

package proxykit

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/net/proxy"
)

// Any program that embeds the host is the ProxyCommand too. It runs inside the sandbox, with the command's rights.
func init() {
	if len(os.Args) != 3 || filepath.Base(os.Args[0]) != connectName {
		return
	}
	if err := connect(os.Args[1], os.Args[2]); err != nil {
		_, _ = fmt.Fprintln(os.Stderr, connectName+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// connect hands ssh a connected socket, so that no process stays behind to copy.
func connect(host, port string) (err error) {
	dialer := proxy.Dialer(proxy.Direct)
	address, proxied := strings.CutPrefix(os.Getenv("https_proxy"), "http://")
	if proxied && !slices.Contains(strings.Split(os.Getenv("no_proxy"), ","), host) {
		if dialer, err = proxy.SOCKS5("tcp", address, nil, dialer); err != nil {
			return err
		}
	}
	conn, err := dialer.Dial("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return errors.New("the connection is not a TCP socket")
	}
	socket, err := tcp.File()
	if err != nil {
		return err
	}
	return errors.Join(syscall.Sendmsg(syscall.Stdout, []byte{0}, syscall.UnixRights(int(socket.Fd())), nil, 0), socket.Close())
}
