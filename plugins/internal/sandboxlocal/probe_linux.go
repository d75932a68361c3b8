package sandboxlocal

import (
	"context"
	"errors"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/internal/executor/reaper"
	"github.com/cordon/cordon/internal/linux/namespace"
	"github.com/cordon/cordon/internal/linux/seccomp"
)

// runLikeACommand runs a probe under a reaper, which ends all of it even if this plugin is killed.
// bwrap cannot be trusted to: if it dies while it starts, its child waits for it for ever.
func runLikeACommand(ctx context.Context, spec process.Spec) (process.Exit, error) {
	r, err := reaper.Start(false)
	if err != nil {
		return process.Exit{}, err
	}
	defer r.Close()
	// Arming sets no_new_privs even if it fails. Commands have that too, and a setuid bwrap does not work under it.
	_, _ = r.Arm(seccomp.Allow, false)
	return runToEnd(ctx, r.Spawn, spec)
}

// runInNamespaces runs a probe as the first process of a pid namespace, which needs no reaper: all of it ends with that process.
func runInNamespaces(ctx context.Context, spec process.Spec) (process.Exit, error) {
	exit, err := runChild(ctx, spec, namespace.Privileged(unix.CLONE_NEWPID|unix.CLONE_NEWIPC))
	if err != nil && unix.Access(spec.Argv[0], unix.X_OK) == nil {
		err = complaint("namespaces cannot be made (" + err.Error() + ")")
	}
	return exit, err
}

// runAlone runs a probe that should start no other process, and so needs no reaper. Its process group ends with it all the same.
func runAlone(ctx context.Context, spec process.Spec) (process.Exit, error) {
	return runChild(ctx, spec, &syscall.SysProcAttr{Setsid: true})
}

func runChild(ctx context.Context, spec process.Spec, sys *syscall.SysProcAttr) (process.Exit, error) {
	// The probe dies with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	attr := &syscall.ProcAttr{Dir: spec.Dir, Env: spec.Env, Sys: sys}
	attr.Sys.Pdeathsig = unix.SIGKILL
	for _, f := range spec.Files {
		attr.Files = append(attr.Files, f.Fd())
	}
	// Package os would first start a process of its own, to learn what the kernel can do, and every cold run waits for this.
	pid, err := reaper.StartChild(spec.Argv[0], spec.Argv, attr)
	if err != nil {
		return process.Exit{}, err
	}
	killed := make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		_ = unix.Kill(pid, unix.SIGKILL)
		close(killed)
	})
	// The pid stays taken until nothing can signal it any more.
	for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	if !disarm() {
		<-killed
	}
	if sys.Setsid {
		_ = unix.Kill(-pid, unix.SIGKILL)
	}
	status, err := reaper.ReapChild(pid)
	return process.ExitOf(status), err
}

// hasMountSetattr asks with flags that no kernel takes.
func hasMountSetattr() bool {
	return !errors.Is(unix.MountSetattr(-1, "", ^uint(0)>>1, &unix.MountAttr{}), unix.ENOSYS)
}
