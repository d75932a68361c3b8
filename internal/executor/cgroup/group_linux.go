package cgroup

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/linux/cgroupfs"
	"github.com/cordon/cordon/sdk"
)

// Group is the cgroups of one command.
type Group struct {
	cgroupfs.Handle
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
	err := errors.Join(cgroupfs.Write(g.Outer(), "cgroup.max.descendants", "1"), handDown(g.Outer()), os.Mkdir(g.Inner(), 0o755))
	have := strings.Fields(read(g.Outer(), "cgroup.controllers"))
	for _, s := range settings(g.limits) {
		for _, dir := range []string{g.Outer(), g.Inner()} {
			if err != nil || !slices.Contains(have, s.controller()) {
				break
			}
			if err = cgroupfs.Write(dir, s.file, s.value); s.optional && errors.Is(err, os.ErrNotExist) {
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
	ranShort := counter(read(g.Outer(), "memory.events"), "oom") + counter(read(g.Inner(), "memory.events"), "oom")
	if g.limits.Memory != 0 && ranShort > 0 && counter(read(g.Inner(), "memory.events"), "oom_kill") > 0 {
		return sdk.LimitMemory
	}
	// Before Linux 6.11 a refused fork is counted in the cgroup that tried it, even if it met an
	// ancestor's limit. The peak number of processes tells the two cases apart.
	refused := counter(read(g.Outer(), "pids.events"), "max") + counter(read(g.Inner(), "pids.events"), "max")
	if peak := read(g.Outer(), "pids.peak"); g.limits.Processes != 0 && refused > 0 && (peak == "" || number(peak) >= g.limits.Processes) {
		return sdk.LimitProcesses
	}
	return ""
}

// Usage returns what the command has used so far.
func (g *Group) Usage() *sdk.Usage {
	outer, inner := read(g.Outer(), "cpu.stat"), read(g.Inner(), "cpu.stat")
	return &sdk.Usage{
		CPU:        time.Duration(counter(outer, "usage_usec")) * time.Microsecond,
		Throttled:  time.Duration(max(counter(outer, "throttled_usec"), counter(inner, "throttled_usec"))) * time.Microsecond,
		PeakMemory: number(read(g.Outer(), "memory.peak")),
	}
}

// Close removes the group. If a daemon lives on in it, the group keeps its limits, and is removed with
// its home or in a later sweep.
func (g *Group) Close() {
	g.Remove()
	inUse.Delete(g.serial)
}
