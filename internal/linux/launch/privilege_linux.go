package launch

import (
	"errors"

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
