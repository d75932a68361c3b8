package policy

import (
	"sync"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

var knownMounts struct {
	sync.Mutex
	table mountTable
	fresh bool
}

// mountEvents is a descriptor that polls as POLLPRI once after each change to the mounts, or -1. It is
// not an os.File, since Go's own poller would take the event.
var mountEvents = sync.OnceValue(func() int {
	fd, _ := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return fd
})

// currentMounts reads the mounts again only when they have changed. Without /proc it knows of none.
func currentMounts() mountTable {
	knownMounts.Lock()
	defer knownMounts.Unlock()
	fd := mountEvents()
	changes, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLPRI}}, 0)
	if knownMounts.fresh && fd >= 0 && changes == 0 && err == nil {
		return knownMounts.table
	}
	infos, err := mountinfo.GetMounts(nil)
	if knownMounts.fresh = err == nil; !knownMounts.fresh {
		return knownMounts.table
	}
	mounts := make([]mount, len(infos))
	for i, info := range infos {
		mounts[i] = mount{device: [2]int{info.Major, info.Minor}, root: info.Root, point: info.Mountpoint}
	}
	knownMounts.table = newMountTable(mounts)
	return knownMounts.table
}
