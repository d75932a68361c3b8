package reaper

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// startedByOwner reports whether the parent made the socket, and is this same program.
//
// The kernel hides the program of a parent that is not dumpable, as after a change of user or
// with file capabilities. Such a parent is judged by the socket alone.
func startedByOwner(socket int) bool {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || int(peer.Pid) != os.Getppid() || int(peer.Uid) != os.Geteuid() {
		return false
	}
	own, err := os.Stat("/proc/self/exe")
	if err != nil {
		return false
	}
	// The number comes from /proc, which may belong to another pid namespace.
	parents, err := os.Stat("/proc/" + strconv.Itoa(statOf("self").parent) + "/exe")
	return errors.Is(err, fs.ErrPermission) || err == nil && os.SameFile(own, parents)
}
