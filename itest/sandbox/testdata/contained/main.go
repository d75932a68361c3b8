//go:build linux

// Command contained runs a program without the system calls that some container runtimes keep for debuggers.
package main

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/seccomp"
)

func main() {
	runtime.LockOSThread()
	refused := []uint32{unix.SYS_PROCESS_VM_READV, unix.SYS_PIDFD_GETFD, unix.SYS_KCMP}
	if _, err := seccomp.Join(seccomp.Native(seccomp.Allow), seccomp.IfAny(refused, seccomp.Errno(unix.EPERM)), seccomp.Allow).Install(0); err != nil {
		panic(err)
	}
	panic(syscall.Exec(os.Args[1], os.Args[1:], os.Environ()))
}
