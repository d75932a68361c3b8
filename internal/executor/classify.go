package executor

import (
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/internal/executor/witness"
	"github.com/cordon/cordon/sdk"
)

// runnerStatus is what a runner reported on its status descriptor.
type runnerStatus int

const (
	statusUnknown runnerStatus = iota
	statusRan
	statusNotRun
)

// ending is everything that is known of a confined command that has ended.
type ending struct {
	exit process.Exit
	// stderr is the tail of the error output.
	stderr  string
	status  runnerStatus
	account witness.Account
	// refused is what the proxy turned down.
	refused []sdk.Denial
}

// signalBase is added to a signal's number by a runner that waits for the command, as by a shell.
const signalBase = 128

// sshRefusal is how ssh says that a server took none of its keys.
const sshRefusal = "Permission denied (publickey"

func classify(policy sdk.Policy, c sdk.Confinement, end ending) (sdk.Outcome, error) {
	if detail, failed := runnerFailure(c.FailureRules, end); failed {
		return sdk.Outcome{}, sdk.NewError(sdk.ErrSandboxUnavailable,
			"the %s runner failed, so the command did not run: %s", c.Backend, sdk.Visible(detail)).
			WithFix("`cordon doctor` checks each runner")
	}

	exit := end.exit
	for _, sig := range []syscall.Signal{end.account.Signal, exit.Sent} {
		if sig != 0 && exit.Code == signalBase+int(sig) {
			exit.Code, exit.Signal = 0, sig
		}
	}
	// The runner may have been paused so that the reaper could see what the command left running, and
	// then killed with those processes. Its SIGKILL is then not the command's own signal.
	if exit.Signal == syscall.SIGKILL && end.account.Signal != 0 {
		exit.Signal = end.account.Signal
	}

	report := newReport(policy, c, end.account.Started)
	denials := slices.Concat(end.account.Denials, end.refused)
	if len(denials) == 0 && exit.Code != 0 {
		// Nothing else explains the failure, so report the reads that got a stand-in for a secret.
		denials = end.account.Wanted
		if containsAny(end.stderr, []string{sshRefusal}) {
			denials = slices.Concat(denials, end.account.SpareKeys)
		}
	}
	report.Denials = denials[:min(len(denials), sdk.MaxDenials)]
	report.Obstacles = end.account.Obstacles
	report.Denied = len(denials) > 0 || !end.account.Started && exit.Code != 0 && containsAny(end.stderr, c.DenialSignatures)

	outcome := outcomeOf(exit)
	outcome.Sandbox = report
	return outcome, nil
}

// runnerFailure reports whether the runner failed, and how. Nothing that a
// command prints can make it so once the command is known to have run.
func runnerFailure(rules []sdk.FailureRule, end ending) (detail string, failed bool) {
	if end.exit.Code == 0 || end.account.Ran {
		return "", false
	}
	for _, rule := range rules {
		// A rule that lists exit codes may be for a later step of the runner, which the status
		// descriptor does not cover.
		if gated := len(rule.ExitCodes) > 0; gated && !slices.Contains(rule.ExitCodes, end.exit.Code) || !gated && end.status == statusRan {
			continue
		}
		for line := range strings.Lines(end.stderr) {
			line = strings.TrimRight(line, "\r\n")
			if !slices.Contains(rule.Informational, line) && containsAny(line, rule.Signatures) {
				return line, true
			}
		}
	}
	// A runner that was stopped had no chance to report.
	return "it exited with status " + strconv.Itoa(end.exit.Code), end.status == statusNotRun && end.exit.Code < signalBase
}

func containsAny(text string, signatures []string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(signatures, func(s string) bool { return s != "" && strings.Contains(text, strings.ToLower(s)) })
}

// refusalOf picks the errno that makes the witness's refusals read like the runner's own.
func refusalOf(c sdk.Confinement) syscall.Errno {
	if len(c.DenialSignatures) > 0 && strings.EqualFold(c.DenialSignatures[0], "read-only file system") {
		return syscall.EROFS
	}
	return syscall.EACCES
}

// outcomeOf returns an exit as the shell seam reports it.
func outcomeOf(exit process.Exit) sdk.Outcome {
	outcome := sdk.Outcome{ExitCode: exit.Code, TimedOut: exit.TimedOut, Left: (*sdk.Leftovers)(exit.Left)}
	if exit.Signal != 0 {
		outcome.ExitCode, outcome.Signal = 0, process.SignalName(exit.Signal)
	}
	return outcome
}
