package cgroup

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// Handle names a [Group], also in another process. The methods of an empty one do nothing.
type Handle string

func (h Handle) outer() string { return string(h) }
func (h Handle) inner() string { return filepath.Join(string(h), "command") }

// Add moves a process in, with all its threads. Children that it already has stay where they are.
func (h Handle) Add(pid int) error {
	if h == "" {
		return nil
	}
	return write(h.inner(), "cgroup.procs", strconv.Itoa(pid))
}

// Kill ends every process in one step, which no fork can outrun. It does nothing before Linux 5.14.
func (h Handle) Kill() {
	if h != "" {
		_ = write(h.outer(), "cgroup.kill", "1")
	}
}

// These bound how long Remove waits for processes that are exiting.
const (
	removeTries = 50
	removePause = 2 * time.Millisecond
)

// Remove removes the group, unless a process lives on in it.
func (h Handle) Remove() {
	for try := 0; h != "" && try < removeTries && errors.Is(h.remove(), unix.EBUSY); try++ {
		time.Sleep(removePause)
	}
}

func (h Handle) remove() error { return errors.Join(unix.Rmdir(h.inner()), unix.Rmdir(h.outer())) }

// Group is the cgroups of one command.
type Group struct {
	Handle
	// Shortfall says why some of the limits are not enforced, as the error of [Source.Lacks] does.
	Shortfall error

	limits sdk.Limits
	serial int64
}

// setting is a file of a cgroup, and what to write to it.
type setting struct {
	file, value string
	// optional is for a file that a kernel with the controller may lack.
	optional bool
}

func (s setting) controller() string {
	name, _, _ := strings.Cut(s.file, ".")
	return name
}

// cpuPeriod is in microseconds.
const cpuPeriod = 100_000

func settings(limits sdk.Limits) (all []setting) {
	if limits.Memory != 0 {
		all = append(all,
			setting{file: "memory.max", value: strconv.FormatInt(limits.Memory, 10)},
			setting{file: "memory.swap.max", value: "0", optional: true},
			// Otherwise the kernel kills the largest process alone, and a script carries on without it.
			setting{file: "memory.oom.group", value: "1"},
		)
	}
	if limits.Processes != 0 {
		all = append(all, setting{file: "pids.max", value: strconv.FormatInt(limits.Processes, 10)})
	}
	if limits.CPUs != 0 {
		all = append(all, setting{file: "cpu.max", value: fmt.Sprintf("%.0f %d", math.Round(limits.CPUs*cpuPeriod), cpuPeriod)})
	}
	return all
}

func (g *Group) build() error {
	err := errors.Join(write(g.outer(), "cgroup.max.descendants", "1"), handDown(g.outer()), os.Mkdir(g.inner(), 0o755))
	have := strings.Fields(read(g.outer(), "cgroup.controllers"))
	for _, s := range settings(g.limits) {
		for _, dir := range []string{g.outer(), g.inner()} {
			if err != nil || !slices.Contains(have, s.controller()) {
				break
			}
			if err = write(dir, s.file, s.value); s.optional && errors.Is(err, os.ErrNotExist) {
				err = nil
			}
		}
	}
	return err
}

// Hit returns the limit that the kernel has enforced by killing or refusing, or "".
func (g *Group) Hit() sdk.Limit {
	// The count of kills also rises when the whole machine runs short of memory. The count "oom" shows
	// that this group's own limit was hit.
	ranShort := counter(read(g.outer(), "memory.events"), "oom") + counter(read(g.inner(), "memory.events"), "oom")
	if g.limits.Memory != 0 && ranShort > 0 && counter(read(g.inner(), "memory.events"), "oom_kill") > 0 {
		return sdk.LimitMemory
	}
	// Before Linux 6.11 a refused fork is counted in the cgroup that tried it, even if it met an
	// ancestor's limit. The peak number of processes tells the two cases apart.
	refused := counter(read(g.outer(), "pids.events"), "max") + counter(read(g.inner(), "pids.events"), "max")
	if peak := read(g.outer(), "pids.peak"); g.limits.Processes != 0 && refused > 0 && (peak == "" || number(peak) >= g.limits.Processes) {
		return sdk.LimitProcesses
	}
	return ""
}

// Usage returns what the command has used so far.
func (g *Group) Usage() *sdk.Usage {
	outer, inner := read(g.outer(), "cpu.stat"), read(g.inner(), "cpu.stat")
	return &sdk.Usage{
		CPU:        time.Duration(counter(outer, "usage_usec")) * time.Microsecond,
		Throttled:  time.Duration(max(counter(outer, "throttled_usec"), counter(inner, "throttled_usec"))) * time.Microsecond,
		PeakMemory: number(read(g.outer(), "memory.peak")),
	}
}

// Close removes the group. If a daemon lives on in it, the group keeps its limits, and is removed with
// its home or in a later sweep.
func (g *Group) Close() {
	g.Remove()
	inUse.Delete(g.serial)
}
