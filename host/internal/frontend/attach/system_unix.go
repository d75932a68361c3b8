//go:build linux || darwin

package attach

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/fdpass"
)

// stopSignals are those of job control, for which Go installs no handler by itself.
var stopSignals = []os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT}

// umask is this process's. It can be read only by setting it, which is safe before anything else runs.
var umask = func() fs.FileMode {
	was := unix.Umask(0o077)
	unix.Umask(was)
	return fs.FileMode(was)
}()

// control calls use with a file's descriptor. Unlike Fd, it leaves alone O_NONBLOCK, which a file
// shares with other processes.
func control(c syscall.Conn, use func(fd int) error) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var used error
	err = raw.Control(func(fd uintptr) { used = use(int(fd)) })
	return errors.Join(err, used)
}

func peerOf(conn *net.UnixConn) (p peer, err error) {
	err = control(conn, func(fd int) (err error) {
		p, err = credentials(fd)
		return err
	})
	return p, err
}

// openForWriting wants O_RDWR exactly. Linux has a fourth access mode, which grants neither, and which Landlock lets through.
func openForWriting(f *os.File) bool {
	var flags int
	err := control(f, func(fd int) (err error) {
		flags, err = unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		return err
	})
	return err == nil && flags&unix.O_ACCMODE == unix.O_RDWR
}

// readWithFiles reports with dropped that there was no room for some of the descriptors.
func readWithFiles(conn *net.UnixConn, p []byte) (n int, files []*os.File, dropped bool, err error) {
	space := fdpass.Space(maxFiles)
	n, spaceUsed, flags, _, err := conn.ReadMsgUnix(p, space)
	if err != nil {
		return 0, nil, false, err
	}
	for _, fd := range fdpass.Parse(space[:spaceUsed]) {
		files = append(files, os.NewFile(uintptr(fd), "the caller's file"))
	}
	if n == 0 {
		err = io.EOF
	}
	return n, files, flags&unix.MSG_CTRUNC != 0, err
}

func writeWithFiles(conn *net.UnixConn, p []byte, files []*os.File) error {
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			if err := control(f, func(fd int) error { fds[i] = fd; return nil }); err != nil {
				return err
			}
		}
		rights = unix.UnixRights(fds...)
	}
	n, _, err := conn.WriteMsgUnix(p, rights, nil)
	runtime.KeepAlive(files)
	if err == nil && n < len(p) {
		_, err = conn.Write(p[n:])
	}
	return err
}

// detach makes cmd outlive this process's terminal, and keeps from it every descriptor that this
// process inherited: a host that kept one would hold its starter's pipes and locks open.
func detach(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dir := "/dev/fd"
	if runtime.GOOS == "linux" {
		dir = "/proc/self/fd"
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// redirect makes a descriptor of this process refer to f.
func redirect(descriptor int, f *os.File) error {
	return control(f, func(fd int) error { return unix.Dup2(fd, descriptor) })
}

// askToEnd also wakes a process that was stopped, so that it can act on the signal.
func askToEnd(p *os.Process) error {
	err := p.Signal(unix.SIGTERM)
	_ = p.Signal(unix.SIGCONT)
	return err
}
