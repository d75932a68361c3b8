package host

import (
	"encoding/json"
	"errors"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/sdk"
)

// Result is the result of a tool call.
type Result struct {
	// Text is for the model, whether or not the call failed. It is valid UTF-8.
	Text string
	// Err is set for a tool error. An exit code, a timeout and a command's denial are not errors.
	Err error
	// Outcome is set for a command that has ended.
	Outcome *Outcome
	// JobID and JobStatus are set by the calls that start, read or kill a job.
	// The status is "running", "completed", "killed" or "failed".
	JobID, JobStatus string

	// These are pointers so that a Result stays comparable.
	findings *[]Finding
	changes  *Changes
	fenced   *fenced
	image    *sdk.Image
	printed  *printed
}

// fenced is the denial that a file tool got, if any.
type fenced struct {
	mode      sdk.Mode
	denials   []sdk.Denial
	suggested []sdk.Grant
}

// SuggestedGrants returns [Outcome.SuggestedGrants], for a command or a file tool.
func (r Result) SuggestedGrants() []sdk.Grant {
	switch {
	case r.fenced != nil:
		return r.fenced.suggested
	case r.Outcome != nil:
		return r.Outcome.SuggestedGrants
	}
	return nil
}

// Findings returns what Cordon found, or reversed, when it audited the workspace after the call. The
// text mentions them too.
func (r Result) Findings() []Finding {
	switch {
	case r.findings != nil:
		return *r.findings
	case r.Outcome != nil:
		return r.Outcome.Findings
	}
	return nil
}

// Outcome is how a command ended.
type Outcome struct {
	// ExitCode is meaningful when Signal is empty and the runner did not fail.
	ExitCode int
	// Signal is the signal that killed the command, such as "SIGTERM".
	Signal         string
	TimedOut       bool
	Stdout, Stderr Output
	// Sandbox is nil under a shell that does not confine.
	Sandbox *sdk.Report
	// Left is set if processes were still running when the command exited, and were ended with it.
	Left *sdk.Leftovers
	// LimitHit names the limit for which the kernel killed the command or refused it a fork. The command has then not succeeded.
	LimitHit sdk.Limit
	// Usage is set for a command that ran under limits.
	Usage *sdk.Usage
	// OutputError says why some output could not be written to [Command.Stdout] or [Command.Stderr], as on a full disk.
	OutputError string
	// Withheld names the variables that were kept from the command as credentials. It is set only if that may have mattered.
	Withheld []string
	// RunnerFailed is true for a job whose command never ran, because the sandbox's runner failed.
	RunnerFailed bool
	// Markers are the "[sandbox: …]" lines that say what was denied or found.
	Markers []string
	// Findings are as in [Result.Findings].
	Findings []Finding
	// Changes is as in [Result.Changes].
	Changes *Changes
	// Retry is, after a denial, the narrowest wider mode that should suffice.
	// It is empty unless an escalation could be approved.
	Retry sdk.Mode
	// SuggestedGrants are, after a denial, the fewest grants that should let the command finish. The
	// command's own attempts decide what they are, so show them to a person before you grant them.
	SuggestedGrants []sdk.Grant
}

// Output is the end of one of a command's output streams. It holds at most 64,000 bytes, which need not be UTF-8.
type Output struct {
	Text      string
	Truncated bool
	// SpillPath is a file with the first 64 MiB of a truncated stream, if one could be written.
	SpillPath string
}

func output(o capture.Output) Output {
	return Output{Text: o.Text, Truncated: o.Truncated, SpillPath: o.SpillPath}
}

// Facts returns the result as one JSON object, which is what `cordon run --json` prints. The object has "error",
// the members of the outcome, "findings", "changes", "job_id" and "job_status", each only if it applies.
func (r Result) Facts() json.RawMessage {
	facts := factsJSON{JobID: r.JobID, JobStatus: r.JobStatus, Findings: r.Findings(), Changes: r.Changes().facts()}
	if r.Err != nil {
		facts.Error = &errorJSON{Code: sdk.CodeOf(r.Err), Message: r.Err.Error()}
		if coded, ok := errors.AsType[*sdk.Error](r.Err); ok {
			facts.Error.Fix = coded.Fix
		}
	}
	if r.Outcome != nil {
		facts.outcomeJSON = r.Outcome.facts()
	} else if f := r.fenced; f != nil {
		data, _ := json.Marshal(fencedJSON{facts, sandboxJSON{Mode: f.mode, Denied: true, Denials: denialsJSON(f.denials), SuggestedGrants: f.suggested}})
		return data
	}
	// Strings, numbers and booleans always encode.
	data, _ := json.Marshal(facts)
	return data
}

// MarshalJSON returns the object that `cordon run --json` prints.
func (o Outcome) MarshalJSON() ([]byte, error) { return Result{Outcome: &o}.Facts(), nil }

type factsJSON struct {
	Error *errorJSON `json:"error,omitempty"`
	*outcomeJSON
	JobID     string       `json:"job_id,omitempty"`
	JobStatus string       `json:"job_status,omitempty"`
	Findings  []Finding    `json:"findings,omitempty"`
	Changes   *changesJSON `json:"changes,omitempty"`
}

// fencedJSON is the facts of a file tool that was denied.
type fencedJSON struct {
	factsJSON
	Sandbox sandboxJSON `json:"sandbox"`
}

type errorJSON struct {
	Code    sdk.Code `json:"code"`
	Message string   `json:"message"`
	// Fix repeats the end of the message, where the error has one.
	Fix string `json:"fix,omitempty"`
}

type outcomeJSON struct {
	ExitCode *int         `json:"exit_code"`
	Signal   *string      `json:"signal"`
	TimedOut bool         `json:"timed_out"`
	Stdout   outputJSON   `json:"stdout"`
	Stderr   outputJSON   `json:"stderr"`
	Sandbox  *sandboxJSON `json:"sandbox"`
	Left     *leftJSON    `json:"left_running,omitempty"`
	Withheld []string     `json:"withheld_env,omitempty"`
	LimitHit sdk.Limit    `json:"limit_hit,omitempty"`
	Usage    *usageJSON   `json:"usage,omitempty"`
}

type leftJSON struct {
	Count    int      `json:"count"`
	Commands []string `json:"commands"`
}

type outputJSON struct {
	Text      string  `json:"text"`
	Truncated bool    `json:"truncated"`
	SpillPath *string `json:"spill_path"`
}

// sandboxJSON leaves out nil lists and keeps empty ones.
type sandboxJSON struct {
	Mode            sdk.Mode        `json:"mode"`
	Backend         string          `json:"backend,omitzero"`
	Enforcement     sdk.Enforcement `json:"enforcement,omitzero"`
	Gaps            []sdk.Gap       `json:"gaps,omitzero"`
	Denied          bool            `json:"denied"`
	Evidence        sdk.Evidence    `json:"evidence,omitzero"`
	Denials         []denialJSON    `json:"denials,omitzero"`
	Unshared        []sdk.Resource  `json:"unshared,omitempty"`
	Obstacles       []obstacleJSON  `json:"obstacles,omitempty"`
	RunnerFailed    bool            `json:"runner_failed,omitzero"`
	SuggestedGrants []sdk.Grant     `json:"suggested_grants,omitempty"`
}

type obstacleJSON struct {
	Op     sdk.Op `json:"op"`
	Target string `json:"target"`
}

type denialJSON struct {
	Op       sdk.Op       `json:"op"`
	Path     string       `json:"path"`
	Detail   string       `json:"detail,omitempty"`
	HalfDone sdk.HalfDone `json:"half_done,omitempty"`
}

func denialsJSON(denials []sdk.Denial) []denialJSON {
	list := make([]denialJSON, len(denials))
	for i, d := range denials {
		list[i] = denialJSON(d)
	}
	return list
}

func (o Outcome) exitCode() *int {
	if o.Signal != "" || o.RunnerFailed {
		return nil
	}
	return &o.ExitCode
}

func (o Outcome) facts() *outcomeJSON {
	facts := &outcomeJSON{ExitCode: o.exitCode(), Signal: orNull(o.Signal), TimedOut: o.TimedOut, Stdout: o.Stdout.facts(), Stderr: o.Stderr.facts()}
	facts.Left, facts.Withheld = (*leftJSON)(o.Left), o.Withheld
	facts.LimitHit, facts.Usage = o.LimitHit, usageFacts(o.Usage)
	report := o.Sandbox
	if report == nil {
		return facts
	}
	sb := &sandboxJSON{Mode: report.Mode, Denied: report.Denied, RunnerFailed: o.RunnerFailed, Unshared: report.Unshared}
	if report.Mode != sdk.DangerFullAccess {
		sb.Backend, sb.Enforcement, sb.Evidence = report.Backend, report.Enforcement(), report.Evidence
		sb.Gaps, sb.Denials = append([]sdk.Gap{}, report.Gaps...), denialsJSON(report.Denials)
		sb.SuggestedGrants = o.SuggestedGrants
	} else if len(report.Gaps) > 0 {
		sb.Enforcement, sb.Gaps = report.Enforcement(), report.Gaps
	}
	for _, obstacle := range report.Obstacles {
		sb.Obstacles = append(sb.Obstacles, obstacleJSON(obstacle))
	}
	facts.Sandbox = sb
	return facts
}

func (o Output) facts() outputJSON {
	return outputJSON{Text: o.Text, Truncated: o.Truncated, SpillPath: orNull(o.SpillPath)}
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
