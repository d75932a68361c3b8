package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/sdk"
)

// limit gives the command a cgroup that enforces its limits. If the system has no cgroup to give, the call has a gap.
func (l *run) limit(ctx context.Context) (err error) {
	policy := l.cmd.Policy
	if policy.Limits.IsZero() {
		return nil
	}
	l.group, err = l.cell.newGroup(ctx, policy.Limits)
	if err == nil {
		err = cmp.Or(l.group.shortfall(policy, l.confinement), l.openServices())
	}
	lasting, _ := errors.AsType[*sdk.Error](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return sdk.Errorf(sdk.ErrCancelled, "the call was cancelled before the command started")
	case lasting == nil:
		return sdk.NewError(sdk.ErrSandboxUnavailable, "cannot set the command's limits, so it did not run").WithCause(err).
			WithFix("try again, or run `cordon doctor`")
	case policy.RequireFull:
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the policy requires full enforcement, and this call has the gap %s: %s",
			sdk.GapLimits, lasting.Message).WithFix("%s", lasting.Fix)
	}
	l.unlimited = true
	return nil
}

// openServices returns an error if the command could ask a service such as systemd for a process outside its group.
// Mounts alone cover neither an abstract socket, which a session bus may have, nor one that is bound after the command has started.
func (l *run) openServices() error {
	unwatched := !l.cell.witnessed() && slices.Contains(l.report().Gaps, sdk.GapUnixSockets)
	if !unwatched && !leavesServicesToWitness(l.cmd.Policy.Network, l.confinement) {
		return nil
	}
	return sdk.NewError(sdk.ErrSandboxUnavailable, "the %s runner cannot close the socket of every service that runs commands here", l.confinement.Backend).
		WithFix("use the namespace runner with the witness; `cordon doctor` says how")
}

// withLimitsGap adds the gap to a report, if the command has it.
func (l *run) withLimitsGap(report *sdk.Report) *sdk.Report {
	if l.unlimited {
		report.Gaps = append(report.Gaps, sdk.GapLimits)
		slices.Sort(report.Gaps)
	}
	return report
}

// finish is called once all output has been delivered, also for a command that failed to start.
func (l *run) finish(exit process.Exit, stderr string, err error) (sdk.Outcome, error) {
	hit, usage := l.group.end(l.confined() || err != nil)
	if hit == sdk.LimitMemory {
		// The kernel killed every process, although the first may have seen a child die and exited just before.
		exit.Code, exit.Signal, exit.Left = 0, syscall.SIGKILL, nil
	}
	outcome, err := l.conclude(exit, stderr, err)
	if hit == sdk.LimitProcesses && (errors.Is(err, sdk.ErrSandboxUnavailable) || err == nil && l.diedStarting(outcome)) {
		return sdk.Outcome{}, sdk.NewError(sdk.ErrSandboxUnavailable, "the limit of %s leaves no room for the %s runner, so the command did not run",
			sdk.Limits{Processes: l.cmd.Policy.Limits.Processes}, l.confinement.Backend).WithFix("allow at least %d", roomForRunner)
	}
	if err != nil {
		return outcome, err
	}
	outcome.LimitHit, outcome.Usage = hit, usage
	if l.confined() {
		l.withLimitsGap(outcome.Sandbox)
	}
	return outcome, nil
}

// diedStarting reports whether a launcher failed before the witness saw it start the command. A launcher that
// is refused a thread crashes in Go's runtime, and prints none of its usual failure signatures.
func (l *run) diedStarting(o sdk.Outcome) bool {
	return l.declares(sdk.FeatureStandby) && l.cell.witnessed() && o.Sandbox.Evidence != sdk.EvidenceWitness && o.ExitCode != 0
}

// roomForRunner is more than the threads that any standard runner starts.
const roomForRunner = 32
