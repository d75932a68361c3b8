package main

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/namespace"
)

// startSocketMaker leaves a process behind that has no more rights than the program. It is no child of the program, which
// may wait for all of its own. Its arguments end with the program's, which is how a spawner tells a runner's processes.
func startSocketMaker(channel int, argv []string) error {
	unix.CloseOnExec(channel)
	_, err := syscall.ForkExec("/proc/self/exe", slices.Concat([]string{os.Args[0], makerFlag, "--"}, argv), &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{uintptr(channel)}, Sys: &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_PARENT},
	})
	return err
}

// makeSockets answers each byte on its input, an IP version, with a new socket, or with none if it cannot make one.
func makeSockets() {
	for request := make([]byte, 1); ; {
		if _, err := os.Stdin.Read(request); err != nil {
			os.Exit(0)
		}
		if fd, err := namespace.Socket(request[0] == 6); err != nil {
			_, _ = unix.Write(0, request)
		} else {
			_, _ = unix.Sendmsg(0, request, unix.UnixRights(fd), nil, 0), unix.Close(fd)
		}
	}
}
