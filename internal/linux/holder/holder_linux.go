package holder

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// name is what ps calls a holder.
var name = [16]byte([]byte("cordon-init\x00\x00\x00\x00\x00"))

const maskSize = 8

// Start returns the pid of a holder that is deaf to signals, and reaps orphans. It ends with the calling
// thread, which must be locked and have CAP_SYS_ADMIN. It needs Linux 5.9.
//
// The caller keeps lifeline open. It becomes readable when the holder dies, which waiting for the holder may
// never show: the first process of a namespace does not finish ending until every other has been reaped.
func Start() (pid, lifeline int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, 0, err
	}
	child, errno := fork(uintptr(pair[1]), NewFirstPids())
	_ = unix.Close(pair[1])
	if errno != 0 {
		_ = unix.Close(pair[0])
		return 0, 0, errno
	}
	n, err := unix.Read(pair[0], make([]byte, 1))
	if err == nil && n == 0 {
		err = unix.ECHILD
	}
	return int(child), pair[0], err
}

// fork returns only in the parent. In the child nothing may allocate, grow the stack or run a signal handler.
//
//go:nosplit
//go:norace
func fork(lifeline uintptr, first *FirstPids) (pid uintptr, errno syscall.Errno) {
	all, none, was := ^uint64(0), uint64(0), uint64(0)
	setMask(&all, &was)
	if pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_NEWPID|uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); pid != 0 {
		setMask(&was, nil)
		return pid, errno
	}

	IgnoreSignals(true)
	first.Set()
	setMask(&none, nil)
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name)), 0, 0, 0, 0)
	_, _, below := syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, 0, lifeline-1, 0, 0, 0, 0)
	_, _, above := syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, lifeline+1, uintptr(^uint32(0)), 0, 0, 0, 0)
	if below == 0 && above == 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, lifeline, uintptr(unsafe.Pointer(&none)), 1, 0, 0, 0)
		_, _, _ = syscall.RawSyscall6(unix.SYS_READ, lifeline, uintptr(unsafe.Pointer(&none)), 1, 0, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}

//go:nosplit
//go:norace
func setMask(mask, was *uint64) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(mask)), uintptr(unsafe.Pointer(was)), maskSize, 0, 0)
}

// IgnoreSignals makes the first process of a pid namespace deaf to the others in it. The kernel drops their KILL and
// STOP, and delivers whatever has a handler, as nearly every signal has in Go. With reap, children also leave no zombie.
//
//go:nosplit
//go:norace
func IgnoreSignals(reap bool) {
	const lastSignal, ignore = 64, 1
	// The os/signal package leaves the handlers of faults in place, and a queued signal can pass for a fault.
	action := [4]uintptr{ignore} // struct sigaction, which starts with the handler
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if sig != syscall.SIGCHLD || reap {
			_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
		}
	}
}
