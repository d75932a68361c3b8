package witness

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// handler reads one system call's arguments.
type handler struct {
	number uint32
	handle func(c call) answer
	// openFlags is the argument that holds an open's flags.
	openFlags int
	// network handlers are needed only where the network is closed.
	network bool
}

var handlers = slices.Concat(legacyHandlers, []handler{
	{number: unix.SYS_OPENAT, openFlags: 2, handle: func(c call) answer { return c.open(c.at(0, 1), c.int(2)) }},
	{number: unix.SYS_OPENAT2, handle: call.openHow},
	{number: unix.SYS_EXECVE, handle: func(c call) answer { return c.exec(c.cwd(0), c.args[1]) }},
	{number: unix.SYS_EXECVEAT, handle: func(c call) answer { return c.exec(c.at(0, 1).with(c.int(4)), c.args[2]) }},
	{number: unix.SYS_CHROOT, handle: call.chroot},
	// The filter passes on only those that make a mount namespace, without which a command cannot mount.
	{number: unix.SYS_CLONE, handle: call.changeView},
	{number: unix.SYS_UNSHARE, handle: call.changeView},
	{number: unix.SYS_SETNS, handle: call.changeView},
	// A detached mount would show its files under other paths, and a handle under none.
	{number: unix.SYS_OPEN_TREE, handle: call.changeView},
	{number: unix.SYS_OPEN_TREE_ATTR, handle: call.changeView},
	{number: unix.SYS_FSOPEN, handle: call.changeView},
	{number: unix.SYS_OPEN_BY_HANDLE_AT, handle: call.changeView},

	{number: unix.SYS_MKDIRAT, handle: func(c call) answer { return c.entry(sdk.OpMkdir, c.at(0, 1)) }},
	{number: unix.SYS_MKNODAT, handle: func(c call) answer { return c.mknod(c.at(0, 1), c.int(2)) }},
	{number: unix.SYS_SYMLINKAT, handle: func(c call) answer { return c.entry(sdk.OpSymlink, c.at(1, 2)) }},
	{number: unix.SYS_UNLINKAT, handle: func(c call) answer { return c.unlink(c.at(0, 1), c.int(2)) }},
	{number: unix.SYS_LINKAT, handle: func(c call) answer { return c.link(c.at(0, 1), c.at(2, 3), c.int(4)) }},
	{number: unix.SYS_RENAMEAT2, handle: func(c call) answer { return c.rename(c.at(0, 1), c.at(2, 3), c.int(4)) }},
	{number: unix.SYS_TRUNCATE, handle: func(c call) answer { return c.truncate(c.cwd(0)) }},

	{number: unix.SYS_FCHMOD, handle: func(c call) answer { return c.chmod(c.fd(0), c.int(1)) }},
	{number: unix.SYS_FCHMODAT, handle: func(c call) answer { return c.chmod(c.at(0, 1), c.int(2)) }},
	{number: unix.SYS_FCHMODAT2, handle: func(c call) answer { return c.chmod(c.at(0, 1).with(c.int(3)), c.int(2)) }},
	{number: unix.SYS_FCHOWN, handle: func(c call) answer { return c.chown(c.fd(0), c.int(1), c.int(2)) }},
	{number: unix.SYS_FCHOWNAT, handle: func(c call) answer { return c.chown(c.at(0, 1).with(c.int(4)), c.int(2), c.int(3)) }},
	{number: unix.SYS_UTIMENSAT, handle: func(c call) answer { return c.utimes(c.atOrFD(0, 1).with(c.int(3)), c.args[2], nanoseconds) }},
	{number: unix.SYS_SETXATTR, handle: func(c call) answer { return c.setXattr(c.cwd(0)) }},
	{number: unix.SYS_LSETXATTR, handle: func(c call) answer { return c.setXattr(c.cwd(0).link()) }},
	{number: unix.SYS_FSETXATTR, handle: func(c call) answer { return c.setXattr(c.fd(0)) }},
	{number: unix.SYS_SETXATTRAT, handle: call.setXattrAt},
	{number: unix.SYS_REMOVEXATTR, handle: func(c call) answer { return c.removeXattr(c.cwd(0), c.args[1]) }},
	{number: unix.SYS_LREMOVEXATTR, handle: func(c call) answer { return c.removeXattr(c.cwd(0).link(), c.args[1]) }},
	{number: unix.SYS_FREMOVEXATTR, handle: func(c call) answer { return c.removeXattr(c.fd(0), c.args[1]) }},
	{number: unix.SYS_REMOVEXATTRAT, handle: func(c call) answer { return c.removeXattr(c.atOrFD(0, 1).with(c.int(2)), c.args[3]) }},
	{number: unix.SYS_FILE_SETATTR, handle: call.fileSetattr},
	// The filter has already picked out the ioctls that matter.
	{number: unix.SYS_IOCTL, handle: call.ioctl},

	{number: unix.SYS_PRLIMIT64, handle: call.setLimits},
	{number: unix.SYS_KILL, handle: call.kill},

	{number: unix.SYS_BIND, handle: func(c call) answer { return c.bind(c.args[1], c.int(2)) }},
	{number: unix.SYS_CONNECT, handle: func(c call) answer { return c.reach(c.args[1], c.int(2)) }},
	{number: unix.SYS_SENDTO, network: true, handle: func(c call) answer { return c.reach(c.args[4], c.int(5)) }},
	{number: unix.SYS_SENDMSG, network: true, handle: call.sendMessage},
	{number: unix.SYS_SENDMMSG, network: true, handle: call.sendMessage},
	{number: unix.SYS_SOCKET, network: true, handle: call.socket},
	{number: unix.SYS_SETSOCKOPT, network: true, handle: call.setIPOption},
})

var handlerOf = func() (table [lastKnownCall + 1]func(call) answer) {
	for _, h := range handlers {
		table[h.number] = h.handle
	}
	return table
}()

// call is one notification: a thread of the command, stopped at a system call.
type call struct {
	*Watch
	id   uint64
	pid  int
	args [6]uint64
}

// int returns an argument that the kernel reads as a C int.
func (c call) int(i int) int { return int(int32(c.args[i])) }

// name is a file as a call names it.
type name struct {
	dirfd int
	// path is an address in the caller. With bare, there is none, and dirfd is the file.
	path uint64
	bare bool
	// noFollow stops at a last link. orEmpty lets an empty path mean dirfd.
	noFollow, orEmpty bool
}

func (c call) cwd(path int) name       { return name{dirfd: unix.AT_FDCWD, path: c.args[path]} }
func (c call) at(dirfd, path int) name { return name{dirfd: c.int(dirfd), path: c.args[path]} }
func (c call) fd(i int) name           { return name{dirfd: c.int(i), bare: true} }

// atOrFD is for the calls that take a null path to mean the descriptor itself.
func (c call) atOrFD(dirfd, path int) name {
	if c.args[path] == 0 {
		return c.fd(dirfd)
	}
	return c.at(dirfd, path)
}

func (n name) link() name { return n.with(unix.AT_SYMLINK_NOFOLLOW) }

func (n name) with(atFlags int) name {
	n.noFollow, n.orEmpty = atFlags&unix.AT_SYMLINK_NOFOLLOW != 0, atFlags&unix.AT_EMPTY_PATH != 0
	return n
}
