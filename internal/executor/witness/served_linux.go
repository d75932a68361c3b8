package witness

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// The functions in this file tell whether a server is listening at an address, without disturbing it.

// isServed reports whether the user could reach a live socket at path. Connecting a
// datagram socket sends nothing, and a live stream socket answers with the wrong type.
func isServed(path string) bool {
	handle, err := openPath(unix.AT_FDCWD, path)
	if err != nil {
		return false
	}
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	defer closeAll(handle, probe)
	if err == nil {
		err = unix.Connect(probe, &unix.SockaddrUnix{Name: ownPath(handle)})
	}
	return !errors.Is(err, unix.ECONNREFUSED) && !errors.Is(err, unix.EACCES)
}

// servesAbstract reports whether the network that dir in /proc describes has an abstract socket, named as /proc names it.
func (c call) servesAbstract(dir, name string) bool {
	for line := range c.procLines(dir + "unix") {
		if strings.HasSuffix(line, " "+name) {
			return true
		}
	}
	return false
}

// servesPort reports whether a TCP listener or a UDP socket has the port, in the network that dir in /proc describes.
func (c call) servesPort(dir string, port uint16) bool {
	const (
		localColumn, stateColumn = 1, 3
		tcpListening             = "0A"
	)
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		for line := range c.procLines(dir + table) {
			columns := strings.Fields(line)
			if len(columns) > stateColumn && strings.HasSuffix(columns[localColumn], suffix) &&
				(table[0] == 'u' || columns[stateColumn] == tcpListening) {
				return true
			}
		}
	}
	return false
}

func (c call) procLines(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		fd, err := unix.Openat(c.proc, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		f := os.NewFile(uintptr(fd), path)
		defer func() { _ = f.Close() }()
		for lines := bufio.NewScanner(f); lines.Scan() && yield(lines.Text()); {
			continue
		}
	}
}
