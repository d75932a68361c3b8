//go:build unix

package process

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Group is the [Starter] for systems without a reaper: the tree is the process group.
func Group(spec Spec) (Tree, error) {
	p, err := os.StartProcess(spec.Argv[0], spec.Argv, &os.ProcAttr{
		Dir:   spec.Dir,
		Env:   append([]string{}, spec.Env...),
		Files: spec.Files,
		Sys:   &syscall.SysProcAttr{Setsid: !spec.Terminal},
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, errno
	}
	if err != nil {
		return nil, err
	}
	return group{leader: p, own: !spec.Terminal}, nil
}

type group struct {
	leader *os.Process
	own    bool
}

func (g group) Forward(sig syscall.Signal) { _ = g.leader.Signal(sig) }

func (g group) Signal(sig syscall.Signal) {
	if g.own {
		_ = syscall.Kill(-g.leader.Pid, sig)
		return
	}
	g.Forward(sig)
}

func (g group) Wait() (Exit, error) {
	state, err := g.leader.Wait()
	if err != nil {
		return Exit{}, err
	}
	g.Signal(syscall.SIGKILL)
	return ExitOf(state.Sys().(syscall.WaitStatus)), nil
}

// SignalName returns a name such as SIGKILL.
func SignalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return "SIG" + strconv.Itoa(int(sig))
}

// pending returns how many bytes a pipe holds.
func pending(pipe *os.File) (n int64) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			count, _ := unix.IoctlGetInt(int(fd), ioctlPending)
			n = int64(count)
		})
	}
	return n
}
