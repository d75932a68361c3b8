package executor

import (
	"slices"

	"github.com/cordon/cordon/sdk"
)

// newReport starts from the runner's gaps. If the witness is running, it removes the gap that the
// witness closes, and adds a gap if a racing thread could get past the witness to a service. If the
// witness is not running, it adds a gap for each rule that only the witness enforces.
func newReport(policy sdk.Policy, c sdk.Confinement, witnessed bool) *sdk.Report {
	report := &sdk.Report{Mode: policy.Mode, Backend: c.Backend, Gaps: slices.Clone(c.Gaps)}
	if witnessed {
		report.Evidence = sdk.EvidenceWitness
		report.Gaps = slices.DeleteFunc(report.Gaps, func(g sdk.Gap) bool { return g == sdk.GapMetadata })
		if leavesServicesToWitness(policy.Network, c) {
			report.Gaps = append(report.Gaps, sdk.GapUnixSockets)
		}
	} else {
		report.Evidence = sdk.EvidenceStderr
		report.Gaps = append(report.Gaps, unwitnessedGaps(policy, c)...)
	}
	slices.Sort(report.Gaps)
	report.Gaps = slices.Compact(report.Gaps)
	return report
}

// leavesServicesToWitness reports whether a service that runs commands is listening, and the kernel would let a command connect.
// The witness reads the address from the command's memory, where another thread can change it afterwards.
func leavesServicesToWitness(n sdk.Network, c sdk.Confinement) bool {
	if slices.Contains(c.Enforces, sdk.FeatureClosedSockets) || n.Restricted() && !slices.Contains(c.Gaps, sdk.GapUnixSockets) {
		return false
	}
	return len(n.ClosedSockets) > 0 && !slices.Contains(c.Enforces, sdk.FeatureProtect) || len(n.ClosedAbstractSockets) > 0 && !n.Restricted()
}

func unwitnessedGaps(policy sdk.Policy, c sdk.Confinement) (gaps []sdk.Gap) {
	lacks := func(f sdk.Feature) bool { return !slices.Contains(c.Enforces, f) }
	// The gap for protected paths covers the missing ones too.
	if lacks(sdk.FeatureProtectNames) && len(policy.MissingNames()) > 0 && !slices.Contains(c.Gaps, sdk.GapProtectedPaths) {
		gaps = append(gaps, sdk.GapProtectedNames)
	}
	if len(policy.Patterns) > 0 && !slices.Contains(c.Gaps, sdk.GapProtectedPaths) {
		gaps = append(gaps, sdk.GapProtectedNames)
	}
	// A runner that closes the whole network closes these with it, or names the gap itself.
	if lacks(sdk.FeatureClosedSockets) && policy.Network.ClosesServices() && !policy.Network.Restricted() {
		gaps = append(gaps, sdk.GapUnixSockets)
	}
	if lacks(sdk.FeatureSpecialFiles) {
		gaps = append(gaps, sdk.GapSpecialFiles)
	}
	return gaps
}
