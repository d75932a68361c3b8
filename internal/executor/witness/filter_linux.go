package witness

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/seccomp"
)

const writeFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// plainCloneFlags are those with which a runner copies its mounts, hundreds of times. The kernel allows that
// only to a process that has privilege over its mount namespace, and no command has that or can make one.
const plainCloneFlags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_SYMLINK_NOFOLLOW

// lastKnownCall is the newest system call that has been checked for changing files.
const lastKnownCall = unix.SYS_RSEQ_SLICE_YIELD

// The ioctls that change a file through a descriptor opened for reading.
const (
	ioctlSetFlags = unix.FS_IOC_SETFLAGS
	ioctlSetAttr  = 0x401c5820 // FS_IOC_FSSETXATTR
)

// unguardableIoctls do too, and are too rare to be worth making on a command's behalf.
var unguardableIoctls = []uint32{
	0x40087602, 0x40086604, // set the generation number
	unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY,
	0x50009401, 0x50009417, 0x5000940e, 0x50009418, // btrfs: make a snapshot or a subvolume
	0x5000940f, 0x5000943f, 0x4008941a, 0xc0c89425, // btrfs: destroy one, or set its flags or origin
	0x40047211, // FAT: set attributes
}

// Filter returns the profile's seccomp program.
func (p Profile) Filter() seccomp.Program {
	noKeystrokes := seccomp.Join(seccomp.Arg(1), seccomp.IfAny([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, seccomp.Errno(unix.EPERM)))
	foreign := seccomp.Join(
		seccomp.Number(),
		seccomp.IfAny(foreignIoctls, seccomp.Join(noKeystrokes, seccomp.Allow)),
		noLeases(foreignFcntls...),
		p.noForeignGroupKills(),
		p.staysInCgroup(),
		p.othersLimits(seccomp.Errno(unix.EPERM), foreignPrlimits...),
		seccomp.Allow,
	)
	if !p.Watch {
		return seccomp.Join(
			seccomp.Native(foreign),
			seccomp.If(unix.SYS_IOCTL, noKeystrokes, seccomp.Allow),
			noLeases(unix.SYS_FCNTL),
			p.staysInCgroup(),
			p.othersLimits(seccomp.Errno(unix.EPERM), unix.SYS_PRLIMIT64),
			seccomp.Allow,
		)
	}

	ioctls := seccomp.Join(noKeystrokes, seccomp.IfAny([]uint32{ioctlSetFlags, ioctlSetAttr}, seccomp.Notify))
	var guards seccomp.Program
	if p.Guard {
		foreign = seccomp.Errno(unix.ENOSYS)
		ioctls = seccomp.Join(ioctls, seccomp.IfAny(unguardableIoctls, seccomp.Errno(unix.EPERM)))
		guards = guardFilter()
	}
	return seccomp.Join(
		seccomp.Native(foreign),
		seccomp.If(unix.SYS_IOCTL, ioctls, seccomp.Allow),
		noLeases(unix.SYS_FCNTL),
		p.watched(),
		// The flags of clone3 are in memory, where a filter cannot see them. On ENOSYS every caller
		// falls back to clone.
		seccomp.If(unix.SYS_CLONE3, seccomp.Errno(unix.ENOSYS)),
		seccomp.NoIOUring(),
		seccomp.NoListeners(),
		guards,
		seccomp.Allow,
	)
}

// staysInCgroup hides clone3, which starts a process in any of the user's cgroups given a descriptor that was opened
// for reading. Neither a read-only mount nor Landlock prevents that. Its number is the same in every ABI but x32.
func (p Profile) staysInCgroup() seccomp.Program {
	if !p.Limited {
		return nil
	}
	return seccomp.IfAny([]uint32{unix.SYS_CLONE3, 0x40000000 | unix.SYS_CLONE3}, seccomp.Errno(unix.ENOSYS))
}

// watched sends each call that has a handler to the witness, unless its registers show that it is harmless.
func (p Profile) watched() (program seccomp.Program) {
	for _, h := range handlers {
		action := seccomp.Notify
		switch {
		case h.network && !p.Network:
			continue
		case p.MountsEnforce && (h.number == unix.SYS_FCHMOD || h.number == unix.SYS_FCHOWN):
			continue
		case p.MountsEnforce && h.number == unix.SYS_UTIMENSAT:
			// A call with no times is touch, which the witness lets succeed on /dev/null.
			action = seccomp.Join(seccomp.IfPointer(1, seccomp.Notify), seccomp.IfPointer(2, seccomp.Allow), seccomp.Notify)
		case h.openFlags != 0 && !p.Reads:
			action = seccomp.Join(seccomp.Arg(h.openFlags), seccomp.IfBits(writeFlags, seccomp.Notify), seccomp.Allow)
		case h.openFlags != 0:
			action = seccomp.Join(seccomp.Arg(h.openFlags), seccomp.IfBits(unix.O_PATH, seccomp.Allow), seccomp.Notify)
		case h.number == unix.SYS_OPEN_TREE:
			action = seccomp.Join(seccomp.Arg(2), seccomp.IfBits(^uint32(plainCloneFlags), seccomp.Notify), seccomp.Allow)
		case h.number == unix.SYS_CLONE, h.number == unix.SYS_UNSHARE:
			action = seccomp.Join(seccomp.Arg(0), seccomp.IfBits(unix.CLONE_NEWNS, seccomp.Notify), seccomp.Allow)
		case h.number == unix.SYS_PRLIMIT64:
			program = append(program, p.othersLimits(seccomp.Notify, h.number)...)
			continue
		case h.number == unix.SYS_KILL:
			action = p.watchedKills()
		case h.number == unix.SYS_SENDTO:
			action = seccomp.Join(seccomp.IfPointer(4, seccomp.Notify), seccomp.Allow)
		case h.number == unix.SYS_SOCKET:
			action = seccomp.Join(seccomp.Arg(0), seccomp.IfAny([]uint32{unix.AF_INET, unix.AF_INET6}, seccomp.Notify), seccomp.Allow)
		case h.number == unix.SYS_SETSOCKOPT:
			ipLevels := []uint32{unix.SOL_IP, unix.SOL_IPV6, unix.SOL_TCP, unix.SOL_UDP}
			action = seccomp.Join(seccomp.Arg(1), seccomp.IfAny(ipLevels, seccomp.Notify), seccomp.Allow)
		}
		program = append(program, seccomp.If(h.number, action)...)
	}
	return program
}

func guardFilter() seccomp.Program {
	return seccomp.Join(
		seccomp.IfAbove(lastKnownCall, seccomp.Errno(unix.ENOSYS)),
		// Landlock keeps a message queue from being opened, but not from being made or removed.
		seccomp.IfAny([]uint32{unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK}, seccomp.Errno(unix.EACCES)),
		// A process that made itself non-dumpable could not be inspected, and so could write nothing.
		// The call therefore reports success and does nothing.
		seccomp.If(unix.SYS_PRCTL, seccomp.Arg(0), seccomp.If(unix.PR_SET_DUMPABLE, seccomp.Errno(0)), seccomp.Allow),
	)
}
