package witness

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// foreignIoctls are ioctl's numbers under i386 and x32.
var foreignIoctls = []uint32{54, 0x40000000 | 514, 0x40000000 | unix.SYS_IOCTL}

// foreignFcntls are the numbers of fcntl and fcntl64 under i386, and of fcntl under x32.
var foreignFcntls = []uint32{55, 221, 0x40000000 | unix.SYS_FCNTL}

// foreignKills are the numbers of kill under i386 and x32.
var foreignKills = []uint32{37, 0x40000000 | unix.SYS_KILL}

// foreignPrlimits are the numbers of prlimit64 under i386 and x32.
var foreignPrlimits = []uint32{340, 0x40000000 | unix.SYS_PRLIMIT64}

// legacyHandlers are for the calls that newer architectures left out.
var legacyHandlers = []handler{
	{number: unix.SYS_OPEN, openFlags: 1, handle: func(c call) answer { return c.open(c.cwd(0), c.int(1)) }},
	{number: unix.SYS_CREAT, handle: func(c call) answer { return c.open(c.cwd(0), unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC) }},
	{number: unix.SYS_MKDIR, handle: func(c call) answer { return c.entry(sdk.OpMkdir, c.cwd(0)) }},
	{number: unix.SYS_MKNOD, handle: func(c call) answer { return c.mknod(c.cwd(0), c.int(1)) }},
	{number: unix.SYS_SYMLINK, handle: func(c call) answer { return c.entry(sdk.OpSymlink, c.cwd(1)) }},
	{number: unix.SYS_UNLINK, handle: func(c call) answer { return c.entry(sdk.OpUnlink, c.cwd(0)) }},
	{number: unix.SYS_RMDIR, handle: func(c call) answer { return c.entry(sdk.OpRmdir, c.cwd(0)) }},
	{number: unix.SYS_LINK, handle: func(c call) answer { return c.link(c.cwd(0), c.cwd(1), 0) }},
	{number: unix.SYS_RENAME, handle: func(c call) answer { return c.rename(c.cwd(0), c.cwd(1), 0) }},
	{number: unix.SYS_RENAMEAT, handle: func(c call) answer { return c.rename(c.at(0, 1), c.at(2, 3), 0) }},
	{number: unix.SYS_CHMOD, handle: func(c call) answer { return c.chmod(c.cwd(0), c.int(1)) }},
	{number: unix.SYS_CHOWN, handle: func(c call) answer { return c.chown(c.cwd(0), c.int(1), c.int(2)) }},
	{number: unix.SYS_LCHOWN, handle: func(c call) answer { return c.chown(c.cwd(0).link(), c.int(1), c.int(2)) }},
	{number: unix.SYS_UTIME, handle: func(c call) answer { return c.utimes(c.cwd(0), c.args[1], seconds) }},
	{number: unix.SYS_UTIMES, handle: func(c call) answer { return c.utimes(c.cwd(0), c.args[1], microseconds) }},
	{number: unix.SYS_FUTIMESAT, handle: func(c call) answer { return c.utimes(c.atOrFD(0, 1), c.args[2], microseconds) }},
}
