package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/cgroupfs"
	"github.com/cordon/cordon/sdk"
)

const (
	selfName = "cordon-self"
	// groupName has the pid of the process that made the group, and a serial number.
	groupName = "cordon-%d-%d"
	// maxRounds bounds the chase of processes that fork while they are being moved.
	maxRounds = 100
)

// Home is a cgroup in which Cordon may make others. Its zero value is none.
type Home struct{ dir string }

var (
	serial atomic.Int64
	// inUse holds the serial numbers of this process's groups that have not been closed.
	inUse sync.Map
)

// prepare hands the controllers down, which the kernel allows only once no process is in the home itself.
func (h Home) prepare() (err error) {
	self := filepath.Join(h.dir, selfName)
	for range maxRounds {
		for pid := range strings.FieldsSeq(read(h.dir, "cgroup.procs")) {
			if err := os.Mkdir(self, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
			// The process may have ended. If one stays behind, the next step fails.
			_ = cgroupfs.Write(self, "cgroup.procs", pid)
		}
		if err = handDown(h.dir); !errors.Is(err, unix.EBUSY) {
			break
		}
	}
	return err
}

// handDown gives a cgroup's children those of its controllers that limits need.
func handDown(dir string) error {
	var wanted []string
	for name := range strings.FieldsSeq(read(dir, "cgroup.controllers")) {
		if slices.Contains([]string{"cpu", "memory", "pids"}, name) {
			wanted = append(wanted, "+"+name)
		}
	}
	return cgroupfs.Write(dir, "cgroup.subtree_control", strings.Join(wanted, " ")+"\n")
}

// New makes the group of one command. It sets each limit that it can, and [Group.Shortfall] tells of any other.
func (h Home) New(limits sdk.Limits) (*Group, error) {
	h.sweep()
	g := &Group{limits: limits, Shortfall: lacks(h.dir, "cgroup.subtree_control", limits)}
	// A daemon may hold on to a name from an earlier process that had this pid.
	err := os.ErrExist
	for errors.Is(err, os.ErrExist) {
		g.serial = serial.Add(1)
		g.Handle = cgroupfs.Handle(filepath.Join(h.dir, fmt.Sprintf(groupName, os.Getpid(), g.serial)))
		inUse.Store(g.serial, true)
		if err = os.Mkdir(g.Outer(), 0o755); err != nil {
			inUse.Delete(g.serial)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := g.build(); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// sweep removes the groups that outlasted their command, for a daemon or because all of Cordon was killed at once.
// The kernel refuses for any that still has a process.
func (h Home) sweep() {
	entries, _ := os.ReadDir(h.dir)
	for _, entry := range entries {
		var pid int
		var n int64
		if _, err := fmt.Sscanf(entry.Name(), groupName, &pid, &n); err != nil || entry.Name() != fmt.Sprintf(groupName, pid, n) {
			continue
		}
		if _, used := inUse.Load(n); pid == os.Getpid() && !used || errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			_ = cgroupfs.Handle(filepath.Join(h.dir, entry.Name())).RemoveNow()
		}
	}
}
