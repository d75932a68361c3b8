package attach

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func credentials(fd int) (peer, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	pid, err := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return peer{pid: pid, uid: int(cred.Uid)}, err
}

// withShortPath calls use with a path to name in dir that fits a socket's address. For a long dir it changes
// the current folder meanwhile, which is safe because a process listens or connects before it runs anything.
func withShortPath(dir, name string, use func(path string) error) error {
	if path := filepath.Join(dir, name); len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	here, err := os.Open(".")
	if err != nil {
		return err
	}
	defer func() { _ = here.Close() }()
	if err := os.Chdir(dir); err != nil {
		return err
	}
	return errors.Join(use(name), here.Chdir())
}
