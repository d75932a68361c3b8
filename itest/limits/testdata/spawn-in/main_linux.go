// Command spawn-in starts a program in a cgroup, which it opens only for reading: spawn-in CGROUP PROGRAM ARG...
package main

import (
	"log"
	"os"
	"os/exec"
	"syscall"
)

func main() {
	cgroup, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}
