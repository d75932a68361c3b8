package witness

import "golang.org/x/sys/unix"

// foreignIoctls is ioctl's number under 32-bit Arm.
var foreignIoctls = []uint32{54}

// foreignFcntls are the numbers of fcntl and fcntl64 under 32-bit Arm.
var foreignFcntls = []uint32{55, 221}

// foreignKills is the number of kill under 32-bit Arm.
var foreignKills = []uint32{37}

// foreignPrlimits is the number of prlimit64 under 32-bit Arm.
var foreignPrlimits = []uint32{369}

var legacyHandlers = []handler{
	{number: unix.SYS_RENAMEAT, handle: func(c call) answer { return c.rename(c.at(0, 1), c.at(2, 3), 0) }},
}
