package launch

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/timerslack"
)

// On the socket an order is words that each end in a NUL: how many follow, how many of those are
// arguments, the folder, the arguments and the variables. The descriptors come with its first byte.

// Send writes the order, with the files that become descriptors 0, 1, 2 and so on. It never waits:
// it fails if the launcher is gone, or if the order is larger than the socket holds.
func (o Order) Send(socket int, files []int) error {
	words := slices.Concat([]string{o.Dir}, o.Args, o.Env)
	data := []byte(strconv.Itoa(len(words)) + "\x00" + strconv.Itoa(len(o.Args)) + "\x00" + strings.Join(words, "\x00") + "\x00")
	n, err := unix.SendmsgN(socket, data, unix.UnixRights(files...), nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
	if err == nil && n < len(data) {
		return io.ErrShortWrite
	}
	return err
}

// Take returns the process's own arguments and environment or, if it is on standby, those that it is
// sent. It then also takes on the order's descriptors and folder. It exits if no order comes.
func Take() (Order, error) {
	if len(os.Args) != 2 || os.Args[1] != StandbyFlag {
		return Order{Args: os.Args[1:], Env: os.Environ()}, nil
	}
	timerslack.WidenOthers()
	data, files, err := receive()
	if len(data) == 0 {
		os.Exit(FailureExit)
	}
	if err := errors.Join(err, install(files)); err != nil {
		return Order{}, Failure("cannot receive the command to start", err)
	}
	words := strings.Split(string(data), "\x00")
	if len(words) < 4 || words[0] != strconv.Itoa(len(words)-3) {
		return Order{}, errors.New("the message with the command to start was cut short")
	}
	argc, err := strconv.Atoi(words[1])
	if words = words[2 : len(words)-1]; err != nil || argc < 0 || argc >= len(words) {
		return Order{}, errors.New("the message with the command to start is malformed")
	}
	o := Order{Dir: words[0], Args: words[1 : 1+argc], Env: words[1+argc:]}
	return o, Failure("cannot enter "+strconv.Quote(o.Dir), unix.Chdir(o.Dir))
}

func receive() (data []byte, files []int, err error) {
	defer func() { _ = unix.Close(OrderFD) }()
	control := make([]byte, unix.CmsgSpace(4*MaxFiles))
	// Touch the memory for a usual order while there is nothing else to do.
	data = slices.Repeat([]byte{1}, 16<<10)[:0]
	for {
		data = slices.Grow(data, 4<<10)
		n, controlSize, flags, _, err := unix.Recvmsg(OrderFD, data[len(data):cap(data)], control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil || n == 0:
			return data, files, err
		}
		data = data[:len(data)+n]
		if flags&unix.MSG_CTRUNC != 0 {
			return data, nil, unix.EMFILE
		}
		if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
			files, _ = unix.ParseUnixRights(&messages[0])
		}
	}
}

// install relies on each file having arrived under a higher descriptor number than any that it assigns.
func install(files []int) error {
	for place, fd := range files {
		if err := unix.Dup3(fd, place, 0); err != nil {
			return err
		}
	}
	return nil
}
