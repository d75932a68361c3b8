package main

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/holder"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/linux/namespace"
)

func run() (status int, err error) {
	order, err := launch.Take()
	if err != nil {
		return 0, err
	}
	o, err := parse(order.Args)
	switch {
	case err != nil:
		return 0, err
	case o.stage == stageEnter:
		return 0, enter(o, order.Env)
	case o.stage == stageFirst:
		return first(o, order.Env)
	}
	return outside(o, order.Env)
}

// outside makes the namespaces, and holds them until the program has ended.
func outside(o options, env []string) (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, launch.Failure("cannot make a socket", err)
	}
	unix.CloseOnExec(pair[0])
	attr := namespace.Privileged(unix.CLONE_NEWPID | unix.CLONE_NEWIPC)
	attr.Pdeathsig = syscall.SIGKILL
	if o.noNetwork {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	pid, err := again(slices.Concat([]string{string(stageFirst), strconv.Itoa(pair[1])}, o.own), env, attr)
	if errors.Is(err, unix.ENOSPC) {
		err = errors.New("one of the sysctls user.max_*_namespaces allows no more")
	}
	if err != nil {
		return 0, launch.Failure("cannot make namespaces", err)
	}
	_ = unix.Close(pair[1])
	// A terminal's quit key is for the program. Go leaves SIGINT ignored if it was, but not this.
	signal.Ignore(syscall.SIGQUIT)

	lifeline := os.NewFile(uintptr(pair[0]), "lifeline")
	var status [1]byte
	_, err = lifeline.Read(status[:])
	o.report("ended")
	_ = lifeline.Close()
	if own := waitFor(pid); err != nil {
		return own, nil
	}
	return int(status[0]), nil
}

// first runs as the namespace's first process. When it ends, the kernel ends every other. Its
// capabilities keep the program from tracing it, and from reaching the host's files through it.
func first(o options, env []string) (int, error) {
	if os.Getpid() != 1 {
		return 0, errors.New(string(stageFirst) + " is for ns-run's own use")
	}
	unix.CloseOnExec(o.lifeline)
	holder.NewFirstPids().Set()
	if o.noNetwork {
		if err := namespace.RaiseLoopback(); err != nil {
			return 0, launch.Failure("cannot bring up loopback", err)
		}
	}
	pid, err := again(slices.Concat([]string{string(stageEnter)}, o.own), env, nil)
	if err != nil {
		return 0, launch.Failure("cannot start a process in the namespaces", err)
	}
	holder.IgnoreSignals(false)
	lifeline := os.NewFile(uintptr(o.lifeline), "lifeline")
	go func() { _, _ = lifeline.Write([]byte{byte(waitFor(pid))}) }()
	_, _ = lifeline.Read(make([]byte, 1))
	return 0, nil
}

// again starts this program, which inherits every descriptor that is not marked to close.
func again(args, env []string, attr *syscall.SysProcAttr) (int, error) {
	return syscall.ForkExec("/proc/self/exe", slices.Concat(os.Args[:1], args), &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}, Sys: attr})
}

// waitFor reaps orphans until pid ends, and returns its status as a shell would.
func waitFor(pid int) int {
	const signalBase = 128
	for {
		var status unix.WaitStatus
		switch ended, err := unix.Wait4(-1, &status, unix.WALL, nil); {
		case ended == pid && status.Signaled():
			return signalBase + int(status.Signal())
		case ended == pid:
			return status.ExitStatus()
		case err != nil && !errors.Is(err, unix.EINTR):
			return launch.FailureExit
		}
	}
}
