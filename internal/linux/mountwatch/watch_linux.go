package mountwatch

import "golang.org/x/sys/unix"

// Table is the kernel's list of the mounts.
const Table = "/proc/self/mountinfo"

// Watch is a descriptor.
type Watch int

// Start starts from the mounts as they now are.
func Start() (Watch, error) {
	fd, err := unix.Open(Table, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return Watch(fd), err
}

// Changed reports whether the mounts may have changed since it was last asked.
func (w Watch) Changed() bool {
	changes, err := unix.Poll([]unix.PollFd{{Fd: int32(w), Events: unix.POLLPRI}}, 0)
	return changes != 0 || err != nil
}

// Close ends the watch.
func (w Watch) Close() { _ = unix.Close(int(w)) }
