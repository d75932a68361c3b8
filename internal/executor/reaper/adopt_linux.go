package reaper

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// family holds this process's children. Being a subreaper is a property of a whole process, so there is
// only one family.
var family = struct {
	sync.Mutex
	adopting bool
	// own are the children that [StartChild] made.
	own map[int]bool
}{own: map[int]bool{}}

// Adopt makes this process clear up after a reaper that is killed. Only a process that starts
// all its children with [StartChild] may call it: any other child is taken for an orphan.
func Adopt() {
	family.Lock()
	defer family.Unlock()
	family.adopting = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil
}

// StartChild is [syscall.ForkExec] for a child that must not be taken for an orphan. [ReapChild] must follow.
func StartChild(program string, argv []string, attr *syscall.ProcAttr) (int, error) {
	family.Lock()
	defer family.Unlock()
	pid, err := syscall.ForkExec(program, argv, attr)
	if err == nil {
		family.own[pid] = true
	}
	return pid, err
}

// ReapChild returns the status of a child of [StartChild], which must have ended.
func ReapChild(pid int) (status syscall.WaitStatus, err error) {
	family.Lock()
	defer family.Unlock()
	delete(family.own, pid)
	_, err = syscall.Wait4(pid, &status, syscall.WNOHANG, nil)
	return status, err
}

// hasChildren is much quicker than listing them.
func hasChildren() bool {
	return !errors.Is(unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil), unix.ECHILD)
}

// clearOrphans reaps adopted processes that have ended. With kill it ends them all first, and all that they leave.
func clearOrphans(kill bool) {
	family.Lock()
	defer family.Unlock()
	for again := family.adopting && hasChildren(); again; {
		again = false
		for _, pid := range childLister()(os.Getpid()) {
			if family.own[pid] {
				continue
			}
			again = kill && unix.Kill(pid, unix.SIGKILL) == nil || again
			// The first process of a pid namespace does not end until the others are reaped, so no wait may block.
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG|unix.WALL, nil)
		}
		if again {
			time.Sleep(sweepPause)
		}
	}
}
