// Command mount-cgroups mounts the hierarchy in namespaces of its own, and runs a program there: mount-cgroups DIR PROGRAM ARG...
package main

import (
	"log"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func main() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	if os.Getenv("INSIDE") == "" {
		cmd = exec.Command(os.Args[0], os.Args[1:]...)
		cmd.Env = append(os.Environ(), "INSIDE=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP,
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		}
	} else if err := unix.Mount("none", os.Args[1], "cgroup2", 0, ""); err != nil {
		log.Fatal(err)
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}
