package host

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/protocol/enforcement"
	"github.com/cordon/cordon/sdk"
)

// checkLimits vets a caller's own limits, and tells the person of any that would loosen the deployment's.
func (s *Session) checkLimits(asked sdk.Limits) error {
	if err := asked.Validate(); err != nil {
		return err
	}
	if held := s.rt.deployment.Policy.Limits.Tighten(asked); withUnset(asked, held) != held {
		s.notify(fmt.Sprintf("a command can only lower the policy's limits, so one that asks for %s runs with %s", asked, held))
	}
	return nil
}

// withUnset returns l, with each limit that it does not set taken from other.
func withUnset(l, other sdk.Limits) sdk.Limits {
	return sdk.Limits{Memory: cmp.Or(l.Memory, other.Memory), Processes: cmp.Or(l.Processes, other.Processes), CPUs: cmp.Or(l.CPUs, other.CPUs)}
}

// withLimitsGap adds [sdk.GapLimits], which an unconfined command can have too. A nil report is
// replaced only if there is such a gap to report.
func (e *execution) withLimitsGap(report *sdk.Report) *sdk.Report {
	if e.plan.Policy.Limits.IsZero() {
		return report
	}
	if report != nil && slices.Contains(report.Gaps, sdk.GapLimits) {
		e.call.notify("the limits are not fully enforced here; `cordon doctor` says why, and how to fix it")
	}
	if !slices.Contains(e.plan.gaps, sdk.GapLimits) {
		return report
	}
	whole := *cmp.Or(report, &sdk.Report{Mode: e.plan.mode})
	whole.Gaps = enforcement.Tidy(append(slices.Clone(whole.Gaps), sdk.GapLimits))
	return &whole
}

// failedAtLimit makes a command that hit a limit count as failed, because a script may not notice that
// one of its children never ran.
func failedAtLimit(o sdk.Outcome) sdk.Outcome {
	if o.LimitHit != "" && o.Signal == "" && o.ExitCode == 0 {
		o.ExitCode = 1
	}
	return o
}

type usageJSON struct {
	CPUMS       int64 `json:"cpu_ms"`
	ThrottledMS int64 `json:"throttled_ms"`
	// PeakMemory is null if the kernel does not tell.
	PeakMemory *int64 `json:"peak_memory_bytes"`
}

func usageFacts(u *sdk.Usage) *usageJSON {
	if u == nil {
		return nil
	}
	facts := &usageJSON{CPUMS: u.CPU.Milliseconds(), ThrottledMS: u.Throttled.Milliseconds()}
	if u.PeakMemory > 0 {
		facts.PeakMemory = &u.PeakMemory
	}
	return facts
}
