//go:build unix

package plugin

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/fdpass"
	"github.com/cordon/cordon/internal/protocol/wire"
)

// openLifeline reads the hello from stdin, and keeps child processes from inheriting the socket.
func openLifeline() (*lifeline, wire.Hello, error) {
	var hello wire.Hello
	tidyProcess()
	conn, err := net.FileConn(os.Stdin)
	socket, ok := conn.(*net.UnixConn)
	if err != nil || !ok {
		return nil, hello, errors.New("stdin is not the host's socket; a wrapper script must pass its stdin on")
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, hello, err
	}
	if err := errors.Join(unix.Dup2(int(null.Fd()), 0), null.Close()); err != nil {
		return nil, hello, fmt.Errorf("replacing stdin: %w", err)
	}

	// The host sends nothing more until it has connected, so this cannot read too far.
	var line []byte
	for buf := make([]byte, 4096); len(line) == 0 || line[len(line)-1] != '\n'; {
		n, err := socket.Read(buf)
		if err != nil {
			return nil, hello, fmt.Errorf("reading the host's credentials: %w", err)
		}
		line = append(line, buf[:n]...)
	}
	if err := json.Unmarshal(line, &hello); err != nil {
		return nil, hello, fmt.Errorf("reading the host's credentials: %w", err)
	}
	l := &lifeline{cut: make(chan struct{}), passed: map[uint64]chan *os.File{}}
	go l.receive(socket)
	return l, hello, nil
}

func (l *lifeline) receive(socket *net.UnixConn) {
	defer close(l.cut)
	var token [8]byte
	for {
		// The file is nil if the kernel dropped the descriptor.
		n, file, err := fdpass.Receive(socket, token[:], "output")
		if err != nil || n != len(token) {
			_ = file.Close()
			return
		}
		l.box(binary.BigEndian.Uint64(token[:])) <- file
	}
}
