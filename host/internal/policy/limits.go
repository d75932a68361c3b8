package policy

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/sdk"
)

var (
	sizeSyntax = lazyre.New(`(?i)^(\d{1,20}(?:\.\d{1,20})?|\.\d{1,20})\pZ*(?:([kmgt])i?b?|b|bytes)$`)
	// groupedDigits matches a number such as "1.500", which means fifteen hundred in much of the world.
	groupedDigits = lazyre.New(`^[1-9]\d{0,2}\.\d{3}$`)
	plainNumber   = lazyre.New(`^(\d{1,20}(\.\d{1,20})?|\.\d{1,20})$`)
)

// ParseMemory reads a size such as "4GiB", "4 GB" or "512m". Every unit is a power of 1024.
func ParseMemory(text string) (int64, error) {
	text = strings.TrimSpace(text)
	parts := sizeSyntax().FindStringSubmatch(text)
	switch {
	case plainNumber().MatchString(text):
		return 0, badLimit("%q has no unit", text).WithFix(`add one, as in "%sMiB" or "%[1]sGiB"`, text)
	case parts == nil:
		return 0, badLimit("%.40q is not a size", text).WithFix(`write a number and one of the units K, M, G or T, such as "512MiB" or "1.5G"`)
	case groupedDigits().MatchString(parts[1]):
		return 0, badLimit("the point in %q could mark decimals or thousands", text).WithFix("leave it out, or write at most two decimals")
	}
	size, _ := new(big.Rat).SetString(parts[1])
	power := strings.Index(" kmgt", strings.ToLower(parts[2]))
	bytes, _ := size.Mul(size, big.NewRat(1<<(10*power), 1)).Float64()
	if bytes < sdk.MinMemory || bytes > sdk.MaxMemory {
		return 0, badLimit("%q is out of range", text).
			WithFix("use a size from %s to %s", sdk.FormatSize(sdk.MinMemory), sdk.FormatSize(sdk.MaxMemory))
	}
	return int64(bytes), nil
}

// ParseProcesses reads a limit on processes.
func ParseProcesses(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 1 || n > sdk.MaxProcesses {
		return 0, badLimit("%.40q is not a number of processes", text).WithFix("write a whole number from 1 to %d", sdk.MaxProcesses)
	}
	return n, nil
}

// ParseCPUs reads a limit on CPU time, in cores.
func ParseCPUs(text string) (float64, error) {
	text = strings.TrimSpace(text)
	n, _ := strconv.ParseFloat(text, 64)
	if !plainNumber().MatchString(text) || n < sdk.MinCPUs || n > sdk.MaxCPUs {
		return 0, badLimit("%.40q is not a number of CPUs", text).WithFix("write a number from %g to %d, such as 2 or 0.5", sdk.MinCPUs, sdk.MaxCPUs)
	}
	return n, nil
}

func badLimit(format string, args ...any) *sdk.Error {
	return sdk.NewError(sdk.ErrInvalidConfig, format, args...)
}

// cgroupFiles is where Linux keeps the limits, in files that belong to the user.
const cgroupFiles = "/sys/fs/cgroup"

// protectLimits keeps a command from rewriting its own limits, whatever policy.writable names.
func (s *survey) protectLimits(limits sdk.Limits) {
	if !limits.IsZero() && s.lstat(cgroupFiles).kind == sdk.KindDir {
		rule := sdk.Rule{Path: cgroupFiles, Access: sdk.AccessRead, Kind: sdk.KindDir, Source: sdk.SourceLimits}
		s.claims = append(s.claims, claim{Rule: rule, rank: rankAlways, unlinked: true})
	}
}

// noteOpenServices names a gap if the command may talk to a service such as systemd, which starts processes outside its limits.
func (s *survey) noteOpenServices(out *Resolved) {
	if out.Policy.Limits.IsZero() {
		return
	}
	services := s.sockets.and(findUsualSockets(parseEnviron(s.call.Environ)))
	known := sdk.Network{ClosedSocketPatterns: out.Policy.Network.ClosedSocketPatterns}
	for _, path := range out.Policy.Network.AllowSockets {
		if known.IsService(path) || slices.ContainsFunc(services.files, func(file string) bool { return s.trace(file).path == path }) {
			out.Gaps = append(out.Gaps, sdk.GapLimits)
			s.note("the service at %s is open to commands, and what it starts for them is outside the limits", path)
		}
	}
}
