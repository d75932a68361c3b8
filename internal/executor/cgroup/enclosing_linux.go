package cgroup

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// Enclosing is the cgroup that somebody else has put this process in, as a container's runtime does.
type Enclosing struct{ dir string }

// Own returns the cgroup of this process. Without cgroup v2, the result enforces no limits.
func Own() Enclosing { return Enclosing{dirOf(os.Getpid())} }

// Holds reports whether the cgroup keeps all its processes together within the limits, and none of them can change that.
func (e Enclosing) Holds(limits sdk.Limits) bool {
	if e.dir == "" || !isVersion2(e.dir) || unix.Access(Root+"/cgroup.procs", unix.W_OK) == nil || unix.Access(e.dir, unix.W_OK) == nil {
		return limits.IsZero()
	}
	within := func(held, asked int64) bool { return asked == 0 || held > 0 && held <= asked }
	quota, period, _ := strings.Cut(read(e.dir, "cpu.max"), " ")
	// On a node without swap, a container's runtime may leave the swap limit unset.
	swapless := read(e.dir, "memory.swap.max") == "0" || !swapping()
	return within(number(read(e.dir, "memory.max")), limits.Memory) && (limits.Memory == 0 || swapless) &&
		within(number(read(e.dir, "pids.max")), limits.Processes) &&
		(limits.CPUs == 0 || number(quota) > 0 && float64(number(quota)) <= limits.CPUs*float64(number(period))+1)
}

// Kills returns how many of the cgroup's processes the kernel has killed for lack of memory.
func (e Enclosing) Kills() int64 { return counter(read(e.dir, "memory.events"), "oom_kill") }

func swapping() bool {
	var info unix.Sysinfo_t
	return unix.Sysinfo(&info) != nil || info.Totalswap > 0
}
