//go:build linux || darwin

package client

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// socketPair returns the two ends of a socket between the host and a plugin.
func socketPair() (host *net.UnixConn, plugin *os.File, err error) {
	// A copy that leaked into another child would keep the plugin alive after the host.
	syscall.ForkLock.RLock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("making a socket pair: %w", err)
	}
	ours, plugin := os.NewFile(uintptr(fds[0]), "lifeline"), os.NewFile(uintptr(fds[1]), "lifeline")
	defer func() { _ = ours.Close() }()
	conn, err := net.FileConn(ours)
	if err != nil {
		_ = plugin.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), plugin, nil
}

// pass sends the descriptor behind w down the lifeline, and returns its token or zero.
func (c *child) pass(w io.Writer) (token uint64) {
	file, ok := w.(*os.File)
	if !ok {
		return 0
	}
	// Unlike Fd, this leaves alone O_NONBLOCK, which the file shares with other processes.
	raw, err := file.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		// A plugin is a background job to the terminal, and could be stopped for writing to it.
		if term.IsTerminal(int(fd)) {
			return
		}
		next := c.tokens.Add(1)
		if _, _, err := c.lifeline.WriteMsgUnix(binary.BigEndian.AppendUint64(nil, next), unix.UnixRights(int(fd)), nil); err == nil {
			token = next
		}
	})
	return token
}

func killGroup(leader int) { _ = unix.Kill(-leader, unix.SIGKILL) }

// resume wakes a stopped process, so that it can see that its lifeline is cut.
func resume(process *os.Process) { _ = process.Signal(unix.SIGCONT) }

func canHoldSockets(dir string) bool {
	var stat unix.Statfs_t
	return filepath.IsAbs(dir) && unix.Access(dir+"/", unix.W_OK|unix.X_OK) == nil &&
		unix.Statfs(dir, &stat) == nil && (stat.Blocks == 0 || stat.Bavail > 0)
}
