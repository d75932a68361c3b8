//go:build unix

package fdpass

import (
	"os"

	"golang.org/x/sys/unix"
)

// Space returns a buffer for control messages that has room for at least n descriptors.
func Space(n int) []byte { return make([]byte, unix.CmsgSpace(4*n)) }

// Parse returns every descriptor in the control messages. The caller closes them.
func Parse(control []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for i := range messages {
		// A message of another kind holds none.
		rights, _ := unix.ParseUnixRights(&messages[i])
		fds = append(fds, rights...)
	}
	return fds
}

// Conn is a Unix connection of package net, which a reaper must not import.
type Conn[Address any] interface {
	ReadMsgUnix(data, control []byte) (n, controlLen, flags int, from Address, err error)
}

// Receive reads one message into data, and returns its length and the descriptor that came with it,
// as a close-on-exec file of that name. The file is nil unless exactly one came: the kernel drops
// descriptors at the process's limit, and Receive closes them all if there are several.
func Receive[Address any](conn Conn[Address], data []byte, name string) (int, *os.File, error) {
	control := Space(2)
	n, controlLen, _, _, err := conn.ReadMsgUnix(data, control)
	if err != nil {
		return 0, nil, err
	}
	fds := Parse(control[:controlLen])
	if len(fds) == 1 {
		return n, os.NewFile(uintptr(fds[0]), name), nil
	}
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
	return n, nil, nil
}
