package netclose

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/linux/seccomp"
)

// Thread closes every socket family but Unix, IP and routing netlink to the calling thread, which must be locked. With
// Landlock ABI 9 it also closes every Unix socket outside but those allowed. noInet closes IP too.
func Thread(allowed []string, noInet bool) error {
	if err := closeUnixSockets(allowed); err != nil {
		return launch.Failure("cannot close the Unix sockets outside", err)
	}
	_, err := filter(noInet).Install(0)
	return launch.Failure("cannot install the socket filter", err)
}

// closeUnixSockets does what the kernel can. The caller knows the ABI too, and names the gap.
func closeUnixSockets(allowed []string) error {
	abi, _ := landlock.Detect()
	if !abi.Has(landlock.AbstractSockets) {
		return nil
	}
	// A layer that does not grant REFER would break renames across folders.
	handled := abi.Bit(landlock.Refer) | abi.Bit(landlock.PathSockets)
	if !abi.Has(landlock.PathSockets) {
		allowed = nil
	}
	rules, err := landlock.NewRuleset(handled, abi.Bit(landlock.AbstractSockets))
	if err != nil {
		return err
	}
	if err := rules.Grant("/", unix.LANDLOCK_ACCESS_FS_REFER, true); err != nil {
		return err
	}
	for _, path := range allowed {
		// A socket that is not there stays closed.
		if err := rules.Grant(path, unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX, true); err != nil && !errors.Is(err, unix.ENOENT) {
			return launch.Failure(strconv.Quote(path), err)
		}
	}
	return rules.Enforce()
}

func filter(noInet bool) seccomp.Program {
	inet, guards := seccomp.Allow, seccomp.Program(nil)
	if noInet {
		// The verdict Trace fails the call when no tracer is attached. Unlike an errno, it lets the
		// witness's older filter answer first, so that the attempt is reported. The guards keep the
		// program from attaching a tracer or a listener that would allow the call.
		inet = seccomp.Trace
		noTracing := seccomp.Join(seccomp.Arg(3), seccomp.IfBits(unix.PTRACE_O_TRACESECCOMP, seccomp.Errno(unix.EPERM)), seccomp.Allow)
		const ptraceOldSetOptions = 21
		guards = seccomp.Join(
			seccomp.NoListeners(),
			seccomp.If(unix.SYS_PTRACE, seccomp.Arg(0),
				seccomp.IfAny([]uint32{unix.PTRACE_SETOPTIONS, unix.PTRACE_SEIZE, ptraceOldSetOptions}, noTracing), seccomp.Allow),
		)
	}
	closed := seccomp.Errno(unix.EAFNOSUPPORT)
	return seccomp.Join(
		seccomp.Native(seccomp.Errno(unix.ENOSYS)),
		seccomp.NoIOUring(),
		guards,
		seccomp.If(unix.SYS_SOCKET, seccomp.Arg(0),
			seccomp.If(unix.AF_UNIX, seccomp.Allow),
			seccomp.IfAny([]uint32{unix.AF_INET, unix.AF_INET6}, inet),
			seccomp.If(unix.AF_NETLINK, seccomp.Arg(2), seccomp.If(unix.NETLINK_ROUTE, seccomp.Allow), closed),
			closed),
		seccomp.If(unix.SYS_SOCKETPAIR, seccomp.Arg(0), seccomp.If(unix.AF_UNIX, seccomp.Allow), closed),
		seccomp.Allow,
	)
}
