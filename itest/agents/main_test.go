//go:build agents && linux

package agents

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const isolatedVar = "CORDON_TEST_ISOLATED"

// TestMain starts the tests again in a network namespace of their own, so that no agent can reach anything else.
func TestMain(m *testing.M) {
	run := isolate
	if os.Getenv(isolatedVar) != "" {
		run = func() (int, error) {
			if err := raiseLoopback(); err != nil {
				return 1, err
			}
			return m.Run(), nil
		}
	}
	code, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "the agents have no network namespace to run in:", err)
	}
	os.Exit(code)
}

func isolate() (int, error) {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolatedVar+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	err := cmd.Run()
	if _, ended := errors.AsType[*exec.ExitError](err); ended || err == nil {
		return cmd.ProcessState.ExitCode(), nil
	}
	return 1, err
}

func raiseLoopback() error {
	if routes, err := os.ReadFile("/proc/self/net/route"); err != nil || len(routes) > 128 {
		return fmt.Errorf("this namespace has routes: %s %w", routes, err)
	}
	if lo, err := net.InterfaceByName("lo"); err != nil || lo.Flags&net.FlagUp != 0 {
		return errors.Join(errors.New("this namespace is not new"), err)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
