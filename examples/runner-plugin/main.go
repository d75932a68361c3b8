//go:build linux

// Command runner-plugin is a complete sandbox plugin, whose runner uses util-linux's unshare and
// read-only mounts. It needs Linux 5.12 and unprivileged user namespaces.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"unsafe"

	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// These paths are absolute, because a confined command can plant programs on PATH.
const unshare, setpriv = "/usr/bin/unshare", "/usr/bin/setpriv"

// The flags of mount_setattr(2).
const readOnly, noDevices = 1, 4

func main() {
	if len(os.Args) > 1 && os.Args[1] == "--inside" {
		fmt.Fprintln(os.Stderr, "runner-plugin:", inside(os.Args[2:]))
		os.Exit(125)
	}
	plugin.Serve(sdk.Plugin[sdk.Sandbox]{
		Name: "runner-plugin", Version: "1.0.0",
		Configure: func(_ context.Context, setup sdk.Setup) (sdk.Sandbox, error) {
			setup.Protect(unshare)
			setup.Protect(setpriv)
			self, err := os.Executable()
			return runner{self}, err
		},
	})
}

type runner struct{ self string }

// Confine has unshare start this program again, in new namespaces, with the mounts to make.
func (r runner) Confine(_ context.Context, argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	// Without a pid namespace, /proc/PID/root would lead around the mounts.
	args := []string{unshare, "--map-current-user", "--keep-caps", "--mount", "--pid", "--kill-child", "--mount-proc", r.self, "--inside"}
	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	if policy.BaseMode() == sdk.WorkspaceWrite {
		devices = append(devices, "/dev/pts", "/dev/ptmx")
	}
	for _, path := range append(devices, policy.Devices...) {
		args = append(args, "device", path)
	}
	for _, step := range policy.Mounts() {
		args = append(args, string(step.Access), step.Path)
	}
	return sdk.Confinement{
		Argv:    slices.Concat(args, []string{"--"}, argv),
		Backend: "unshare",
		// If a policy needs more than these features, such as hide, the host refuses the call or reports a gap.
		Enforces:         []sdk.Feature{sdk.FeatureProtect, sdk.FeatureDevices},
		DenialSignatures: []string{"read-only file system"},
		FailureRules: []sdk.FailureRule{
			{ExitCodes: []int{125}, Signatures: []string{"runner-plugin: "}},
			{ExitCodes: []int{1, 126, 127}, Signatures: []string{"unshare: ", "setpriv: "}},
		},
	}, nil
}

// inside makes the mounts and runs the command. It returns only if that fails.
func inside(args []string) error {
	dir, err := syscall.Getwd()
	err = errors.Join(err, setMount("/", readOnly|noDevices, 0))
	for ; err == nil && args[0] != "--"; args = args[2:] {
		set, unset := uint64(readOnly), uint64(0)
		if args[0] == "device" {
			unset = noDevices
		} else if sdk.Access(args[0]).Writable() {
			set, unset = 0, readOnly
		}
		err = errors.Join(syscall.Mount(args[1], args[1], "", syscall.MS_BIND|syscall.MS_REC, ""), setMount(args[1], set, unset))
	}
	// The working folder still refers to the folder beneath the new mounts, so enter it again.
	if err := errors.Join(err, os.Chdir(dir)); err != nil {
		return err
	}

	// This process is the pid namespace's init, so nothing outlives it. It catches the signals, which
	// are meant for the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	cmd := exec.Command(setpriv, append([]string{"--no-new-privs", "--bounding-set=-all", "--inh-caps=-all"}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		os.Exit(128 + int(status.Signal()))
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

// setMount changes the flags of the mount at path, and of those under it.
func setMount(path string, set, unset uint64) error {
	const mountSetattr, recursive = 442, 0x8000
	name, attr := append([]byte(path), 0), [4]uint64{set, unset}
	_, _, errno := syscall.Syscall6(mountSetattr, 0, uintptr(unsafe.Pointer(&name[0])), recursive, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("cannot set the flags of the mount at %q: %w", path, errno)
	}
	return nil
}
