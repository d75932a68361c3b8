// Command storm tries to have N children at once, prints how many it got, ends them and exits 0: storm N
package main

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
)

func main() {
	wanted, _ := strconv.Atoi(os.Args[1])
	var children []uintptr
	for range wanted {
		pid, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
		for errno == 0 && pid == 0 {
			_, _, _ = syscall.RawSyscall6(syscall.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
		}
		if errno == 0 {
			children = append(children, pid)
		}
	}
	// Raw calls need no new thread, for which there may be no room.
	for _, pid := range children {
		_, _, _ = syscall.RawSyscall(syscall.SYS_KILL, pid, uintptr(syscall.SIGKILL), 0)
		_, _, _ = syscall.RawSyscall6(syscall.SYS_WAIT4, pid, 0, 0, 0, 0, 0)
	}
	fmt.Println(len(children))
}
