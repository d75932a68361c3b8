package process

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const ioctlPending = unix.TIOCINQ

// A pipe is widened only once it proves busy, since pipe buffers count against a limit per user.
const (
	busyAfter = 1 << 20
	busySize  = 1 << 20
)

// splice moves a pipe into a file without copying it. It returns
// [errors.ErrUnsupported], having lost nothing, if the file cannot take that.
func splice(out, pipe *os.File) error {
	dst, err := out.SyscallConn()
	if err != nil {
		return err
	}
	src, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	var result error
	err = dst.Control(func(to uintptr) {
		for total, n := int64(0), int64(1); n > 0 && result == nil; total += n {
			if err := src.Read(func(from uintptr) bool {
				n, result = move(dst, int(to), int(from))
				if total < busyAfter && total+n >= busyAfter {
					_, _ = unix.FcntlInt(from, unix.F_SETPIPE_SZ, busySize)
				}
				return !errors.Is(result, unix.EAGAIN)
			}); err != nil {
				result = err
			}
		}
	})
	if errors.Is(result, unix.EINVAL) || errors.Is(result, unix.ENOSYS) {
		return errors.ErrUnsupported
	}
	return errors.Join(err, result)
}

// move returns EAGAIN only when the source is empty. A full destination is waited for.
func move(dst syscall.RawConn, to, from int) (int64, error) {
	for {
		n, err := unix.Splice(from, nil, to, nil, busySize, 0)
		if err == nil {
			return int64(n), nil
		}
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if waiting, _ := unix.IoctlGetInt(from, ioctlPending); !errors.Is(err, unix.EAGAIN) || waiting == 0 {
			return 0, err
		}
		if err := dst.Write(func(uintptr) bool { return hasRoom(to, 0) }); errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		} else if err != nil {
			// Go's poller does not have this file.
			hasRoom(to, -1)
		}
	}
}

func hasRoom(fd, waitMS int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, waitMS)
	return n != 0
}
