package sdk

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// FeatureLimits declares that a shell plugin enforces [Policy.Limits] and sets [Outcome.LimitHit], or
// reports the gap itself. Without it, the host reports [GapLimits] when any limit is set.
const FeatureLimits Feature = "limits"

// Limits bound what one command and all its descendants may use together. A zero field means no limit.
type Limits struct {
	// Memory is in bytes, and includes files in a tmpfs. If a command needs more, all of its processes are killed.
	Memory int64
	// Processes counts threads too. A fork beyond it fails.
	Processes int64
	// CPUs is how many cores' worth of time the command gets. A command that wants more is slowed down.
	CPUs float64
}

// The ranges of the limits.
const (
	MinMemory = 1 << 20
	MaxMemory = 1 << 60
	// MaxProcesses is the most process ids that Linux can have.
	MaxProcesses = 1 << 22
	MinCPUs      = 0.01
	MaxCPUs      = 1 << 16
)

// IsZero reports whether no limit is set.
func (l Limits) IsZero() bool { return l == Limits{} }

// Tighten returns the lower of each pair of limits.
func (l Limits) Tighten(other Limits) Limits {
	return Limits{lower(l.Memory, other.Memory), lower(l.Processes, other.Processes), lower(l.CPUs, other.CPUs)}
}

func lower[T int64 | float64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// Validate returns an [ErrInvalidArgs] error for a limit that is set and out of its range.
func (l Limits) Validate() error {
	switch {
	case l.Memory != 0 && (l.Memory < MinMemory || l.Memory > MaxMemory):
		return NewError(ErrInvalidArgs, "a memory limit of %d bytes is out of range", l.Memory).
			WithFix("use a size from %s to %s", FormatSize(MinMemory), FormatSize(MaxMemory))
	case l.Processes < 0 || l.Processes > MaxProcesses:
		return NewError(ErrInvalidArgs, "a limit of %d processes is out of range", l.Processes).
			WithFix("use a number from 1 to %d", MaxProcesses)
	case l.CPUs != 0 && !(l.CPUs >= MinCPUs && l.CPUs <= MaxCPUs):
		return NewError(ErrInvalidArgs, "a limit of %g CPUs is out of range", l.CPUs).
			WithFix("use a number from %g to %d", MinCPUs, MaxCPUs)
	}
	return nil
}

// String lists the limits that are set, for a person: "4 GiB of memory, 2048 processes, 2 CPUs".
func (l Limits) String() string {
	var parts []string
	if l.Memory != 0 {
		parts = append(parts, FormatSize(l.Memory)+" of memory")
	}
	if l.Processes != 0 {
		parts = append(parts, counted(float64(l.Processes), "process", "processes"))
	}
	if l.CPUs != 0 {
		parts = append(parts, counted(l.CPUs, "CPU", "CPUs"))
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

func counted(n float64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.FormatFloat(n, 'f', -1, 64) + " " + many
}

// FormatSize writes bytes in the largest binary unit that fits, rounded down to two decimals: "1.5 GiB".
func FormatSize(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, prefix := range "KMGTPE" {
		if size < 1024 {
			break
		}
		size, unit = size/1024, string(prefix)+"iB"
	}
	// A size such as 1.1 GiB was cut to whole bytes, and must not come back as 1.09.
	return strconv.FormatFloat(math.Floor(size*100+1e-3)/100, 'f', -1, 64) + " " + unit
}

// Limit names one of the [Limits] that can make a command fail. Later releases add names.
type Limit string

// The limits that a command can hit.
const (
	// LimitMemory means that the kernel killed the command for using too much memory.
	LimitMemory Limit = "memory"
	// LimitProcesses means that the kernel refused the command a process or a thread.
	LimitProcesses Limit = "processes"
)

// Usage is what a command and all its descendants used.
type Usage struct {
	// CPU is user and system time together.
	CPU time.Duration
	// Throttled is how long [Limits.CPUs] held the command back.
	Throttled time.Duration
	// PeakMemory is in bytes. It is zero if the kernel does not report it.
	PeakMemory int64
}
