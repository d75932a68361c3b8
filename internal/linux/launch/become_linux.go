package launch

import (
	"errors"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// KeptCapabilities are ordinary file access: what root needs to work in folders that it does not own.
const KeptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER

// DropPrivilege leaves the calling thread, which must be locked, no capability beyond ordinary file access.
// That lasts across exec because it also sets no_new_privs, which stops even root from regaining any.
func DropPrivilege() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var caps [2]unix.CapUserData
	if err := unix.Capget(&header, &caps[0]); err != nil {
		return Failure("cannot read capabilities", err)
	}
	kept := caps[0].Permitted & KeptCapabilities
	caps = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	if err := unix.Capset(&header, &caps[0]); err != nil {
		return Failure("cannot drop capabilities", err)
	}
	return Failure("cannot set no_new_privs", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// Become replaces this process with a program, and returns only if it cannot. It calls found, if that is set, just before.
// The program may be preceded by [SetFlag].
func Become(argv, env []string, found func()) error {
	for ; len(argv) > 2 && argv[0] == SetFlag; argv = argv[2:] {
		name, _, _ := strings.Cut(argv[1], "=")
		env = append(slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }), argv[1])
	}
	program, err := exec.LookPath(argv[0])
	if err == nil {
		if found != nil {
			found()
		}
		err = unix.Exec(program, argv, env)
	}
	return Failure("cannot run "+strconv.Quote(argv[0]), err)
}

// Failure is nil for a nil cause. It keeps only the root cause, since a wrapper would repeat a path unquoted.
func Failure(what string, cause error) error {
	if cause == nil {
		return nil
	}
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	return errors.New(what + ": " + cause.Error())
}
