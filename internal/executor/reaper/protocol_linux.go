package reaper

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/fdpass"
)

// These are the argv[0] by which a process knows what it is.
const (
	reaperName  = "cordon-reaper"
	machineName = "cordon-machine"
)

// A reaper's descriptors: a socket for requests and replies, and a pipe for signals.
const (
	requestFD = 3
	controlFD = 4
)

// The operations of a request.
const (
	opArm = 1 + iota
	opSpawn
	// opStandby starts the launcher in the body ahead of the next opSpawn. It has no reply.
	opStandby
	// The remaining operations are for a machine. It answers opBoot once it is ready, and answers opListen and
	// opSocket with the sockets. It does not answer opReaper, which brings a new reaper's two descriptors.
	opBoot
	opReaper
	opListen
	opSocket
)

// The flags of a request.
const (
	flagListen = 1 << iota
	flagContain
	flagPauses
	flagOwnNetwork
	flagIPv6
)

// forwardBit marks a byte on the control pipe as a signal for the command's first process alone.
const forwardBit = 0x80

// fdBatch is how many descriptors one message carries, under the kernel's limit of 253.
const fdBatch = 250

// header starts a request. Then come its descriptors, on one byte for each batch, and its body.
type header struct {
	Op, Flags uint32
	// Group is the process group to join, or zero for a new session.
	Group         uint32
	Argc, Wrapped uint32
	Port          uint32
	Files, Body   uint32
}

// reply answers opArm once, and opSpawn twice: with the pid, then with the wait status.
// The second is followed by the command lines of some of the processes that were left.
type reply struct {
	Value, Errno uint32
	// Last is not zero if the reaper exits after this reply.
	Last uint32
	// Left counts the processes that were left, and Body the bytes that follow.
	Left, Body uint32
}

// joinStrings is safe because no argument, variable or path can hold a NUL.
func joinStrings(parts []string) ([]byte, error) {
	for _, s := range parts {
		if strings.ContainsRune(s, 0) {
			return nil, syscall.EINVAL
		}
	}
	return []byte(strings.Join(parts, "\x00")), nil
}

// socket is a blocking Unix socket that collects the descriptors which come with what is read.
type socket struct {
	fd    int
	files []int
	// control is the space in which they arrive.
	control []byte
}

func (s *socket) Read(p []byte) (int, error) {
	if s.control == nil {
		s.control = fdpass.Space(fdBatch)
	}
	for {
		n, oobn, flags, _, err := unix.Recvmsg(s.fd, p, s.control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		}
		s.files = append(s.files, fdpass.Parse(s.control[:oobn])...)
		if flags&unix.MSG_CTRUNC != 0 {
			return n, unix.EMFILE
		}
		return n, nil
	}
}

// staysQuiet reports whether, for that long, the other end neither says anything nor dies.
func (s *socket) staysQuiet(d time.Duration) bool {
	for {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, int(d.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return n == 0 && err == nil
		}
	}
}

// take returns the descriptors received so far.
func (s *socket) take() []int {
	files := s.files
	s.files = nil
	return files
}

// send uses write where it can, since a reaper's own filter may watch sendmsg.
func (s *socket) send(data []byte, files ...int) error {
	for len(data) > 0 {
		var n int
		var err error
		if len(files) > 0 {
			n, err = unix.SendmsgN(s.fd, data, unix.UnixRights(files...), nil, unix.MSG_NOSIGNAL)
		} else {
			n, err = unix.Write(s.fd, data)
		}
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		data, files = data[n:], nil
	}
	return nil
}

func (s *socket) sendRequest(h header, files []int, body []byte) error {
	h.Files, h.Body = uint32(len(files)), uint32(len(body))
	data, _ := binary.Append(nil, binary.NativeEndian, h)
	for len(files) > fdBatch {
		if err := s.send(append(data, 0), files[:fdBatch]...); err != nil {
			return err
		}
		data, files = nil, files[fdBatch:]
	}
	return s.send(append(data, body...), files...)
}

func (s *socket) readRequest() (h header, files []int, body []byte, err error) {
	if err := binary.Read(s, binary.NativeEndian, &h); err != nil {
		return h, nil, nil, err
	}
	batches := (max(h.Files, 1) - 1) / fdBatch
	body = make([]byte, batches+h.Body)
	if _, err := io.ReadFull(s, body); err != nil {
		return h, nil, nil, err
	}
	if files = s.take(); len(files) != int(h.Files) {
		return h, nil, nil, unix.EMFILE
	}
	return h, files, body[batches:], nil
}

func (s *socket) sendReply(r reply, body string, files ...int) error {
	r.Body = uint32(len(body))
	data, _ := binary.Append(nil, binary.NativeEndian, r)
	return s.send(append(data, body...), files...)
}

func (s *socket) readReply() (r reply, body []byte, err error) {
	if err := binary.Read(s, binary.NativeEndian, &r); err != nil {
		return r, nil, err
	}
	body = make([]byte, r.Body)
	_, err = io.ReadFull(s, body)
	return r, body, err
}

func errnoOf(err error) uint32 {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return uint32(errno)
	}
	return uint32(syscall.EIO)
}
