//go:build kernels

// Package kernels is the first process of the guests that scripts/test-kernels.sh boots.
package kernels

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

const guestVar = "CORDON_KERNEL_GUEST"

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(guestVar) != "":
		os.Exit(m.Run())
	case os.Getpid() != 1 || os.Args[0] != "/init":
		fmt.Println("these tests run inside a guest: use make test-kernels")
		os.Exit(1)
	}
	if err := boot(); err != nil {
		fmt.Println("guest failed:", err)
	} else {
		fmt.Println("guest passed")
	}
	_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // Drain the console.
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

// boot mounts what programs expect, and runs the tests as an ordinary process.
func boot() error {
	// bwrap cannot pivot away from the initial root, so move to a bind mount of it.
	err := errors.Join(
		unix.Mount("/", "/mnt", "", unix.MS_BIND, ""), unix.Chdir("/mnt"),
		unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), unix.Chdir("/"),
		unix.Mount("proc", "/proc", "proc", 0, ""),
		unix.Mount("sysfs", "/sys", "sysfs", 0, ""),
		unix.Mount("devtmpfs", "/dev", "devtmpfs", 0, ""),
		os.Mkdir("/dev/pts", 0o755), unix.Mount("devpts", "/dev/pts", "devpts", 0, ""),
		os.Mkdir("/dev/shm", 0o755), unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, ""),
		os.Symlink("/proc/self/fd", "/dev/fd"),
	)
	if err != nil {
		return err
	}
	tests := exec.Command("/init", os.Args[1:]...)
	tests.Env = []string{guestVar + "=1", "CI=true", "PATH=/bin", "CORDON_TEST_BIN=/cordon"}
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	return tests.Run()
}
