package served

import (
	"encoding/binary"
	"errors"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// diagRequest is a netlink header and struct unix_diag_req.
type diagRequest struct {
	Header              unix.NlMsghdr
	Family              uint8
	_                   [3]byte
	States, Inode, Show uint32
	Cookie              [2]uint32
}

const (
	showName      = 1  // UDIAG_SHOW_NAME
	attributeName = 0  // UNIX_DIAG_NAME
	diagMessage   = 16 // the size of struct unix_diag_msg, which attributes follow
)

var listeningRequest = sync.OnceValue(func() []byte {
	r := diagRequest{Family: unix.AF_UNIX, States: 1 << unix.BPF_TCP_LISTEN, Show: showName}
	r.Header = unix.NlMsghdr{Len: uint32(binary.Size(r)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
	// A value of fixed size always encodes.
	request, _ := binary.Append(nil, binary.NativeEndian, r)
	return request
})

// diag keeps its socket open, because making one takes as long as asking.
var diag = struct {
	sync.Mutex
	socket int
	// refusal lasts, since a kernel without unix_diag would try to load it as a module at every request.
	refusal error
	// answer is as large as the kernel ever makes one part of an answer to a reader of this size.
	answer [8 << 10]byte
}{socket: -1}

// queryListeners asks the kernel for the names of the abstract sockets that listen.
func queryListeners() (names []string, err error) {
	diag.Lock()
	defer diag.Unlock()
	if diag.refusal != nil {
		return nil, diag.refusal
	}
	if diag.socket < 0 {
		if diag.socket, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG); err != nil {
			return nil, err
		}
	}
	_, err = unix.Write(diag.socket, listeningRequest())
	for done := false; err == nil && !done; {
		names, done, err = receive(names)
	}
	if err != nil {
		// The rest of this answer must not pass for the next.
		_ = unix.Close(diag.socket)
		diag.socket = -1
	}
	if errors.Is(err, errors.ErrUnsupported) {
		diag.refusal = err
	}
	return names, err
}

// receive adds the names in the next part of an answer. The kernel makes each part before it is asked for.
func receive(names []string) (_ []string, done bool, _ error) {
	n, from, err := unix.Recvfrom(diag.socket, diag.answer[:], 0)
	if err != nil {
		return nil, false, err
	}
	if sender, ok := from.(*unix.SockaddrNetlink); !ok || sender.Pid != 0 {
		return nil, false, errors.New("the answer is not the kernel's")
	}
	messages, err := syscall.ParseNetlinkMessage(diag.answer[:n])
	for _, m := range messages {
		switch {
		case m.Header.Type == unix.SOCK_DIAG_BY_FAMILY && len(m.Data) >= diagMessage:
			if name := nameAttribute(m.Data[diagMessage:]); strings.HasPrefix(name, "\x00") {
				names = append(names, strings.ReplaceAll(name, "\x00", "@"))
			}
		case m.Header.Type == unix.NLMSG_DONE && len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) == 0:
			return names, true, nil
		default:
			return nil, false, errors.ErrUnsupported
		}
	}
	return names, false, err
}

func nameAttribute(attributes []byte) string {
	for len(attributes) >= unix.SizeofRtAttr {
		size, kind := int(binary.NativeEndian.Uint16(attributes)), binary.NativeEndian.Uint16(attributes[2:])
		if size < unix.SizeofRtAttr || size > len(attributes) {
			break
		}
		if kind == attributeName {
			return string(attributes[unix.SizeofRtAttr:size])
		}
		attributes = attributes[min((size+unix.RTA_ALIGNTO-1)&^(unix.RTA_ALIGNTO-1), len(attributes)):]
	}
	return ""
}
