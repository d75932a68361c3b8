package attach

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func credentials(fd int) (peer, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	return peer{pid: int(cred.Pid), uid: int(cred.Uid)}, nil
}

// withShortPath calls use with a path to name in dir that fits a socket's address, however long dir is.
func withShortPath(dir, name string, use func(path string) error) error {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: dir, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", fd, name))
}
