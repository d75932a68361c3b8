package process

import (
	"os"

	"golang.org/x/sys/unix"
)

// pipe is [os.Pipe], but gives Go's poller only the ends that this process will read or write.
// The other end would have to be taken out of it again, and made blocking for the command.
func pipe(reads, writes bool) (r, w *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	file := func(fd int, polled bool, name string) *os.File {
		if polled {
			// This cannot fail on a pipe that has just been made.
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK)
		}
		return os.NewFile(uintptr(fd), name)
	}
	return file(ends[0], reads, "|0"), file(ends[1], writes, "|1"), nil
}
