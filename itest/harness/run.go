package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// hangLimit ends a command that hangs, so that the test names it. It is no measure of speed.
const hangLimit = 5 * time.Minute

// Result is a finished process.
type Result struct {
	Stdout, Stderr string
	// Code is the exit status, or -1 after a signal.
	Code int
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// Program prepares any program to run unconfined as the user, in W. Its
// SysProcAttr is set: add to it. It is killed when the test ends.
func (e *Env) Program(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(e.HangLimit, hangLimit))
	e.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = e.W, e.Environ(), asUser(e.UID)
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Command prepares `cordon args...`, as Program does.
func (e *Env) Command(args ...string) *exec.Cmd {
	return e.Program(filepath.Join(e.Bin, "cordon"), args...)
}

// Finish runs a prepared command, and collects the streams that it has no writer for.
func (e *Env) Finish(cmd *exec.Cmd) Result {
	e.t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		e.t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Cordon runs `cordon args...`.
func (e *Env) Cordon(args ...string) Result {
	e.t.Helper()
	return e.Finish(e.Command(args...))
}

// Run runs `cordon run flags... -- script`.
func (e *Env) Run(script string, flags ...string) Result {
	e.t.Helper()
	return e.Cordon(slices.Concat([]string{"run"}, flags, []string{"--", script})...)
}

// Sh runs a set-up script unconfined, as the user, and returns its output. It must succeed.
func (e *Env) Sh(script string) string {
	e.t.Helper()
	r := e.Finish(e.Program("bash", "-euc", script))
	if r.Code != 0 {
		e.t.Fatalf("set-up %q failed: %s", script, r)
	}
	return r.Stdout
}

// JSON runs `cordon run --json flags... -- script`.
func (e *Env) JSON(script string, flags ...string) Facts {
	e.t.Helper()
	r := e.Run(script, append([]string{"--json"}, flags...)...)
	var facts Facts
	if err := json.Unmarshal([]byte(r.Stdout), &facts); err != nil {
		e.t.Fatalf("%q printed no JSON object: %v\n%s", script, err, r)
	}
	facts.Status = r.Code
	return facts
}

// Facts is the JSON of `run --json` and of a tool result. It is spelled out
// here, not imported, so that a renamed field fails the tests.
type Facts struct {
	// ExitCode is -1 when there is none: after a signal or an error.
	ExitCode int    `json:"exit_code"`
	Signal   string `json:"signal"`
	TimedOut bool   `json:"timed_out"`
	Stdout   Stream `json:"stdout"`
	Stderr   Stream `json:"stderr"`
	// Sandbox is zero under an unconfined shell.
	Sandbox Sandbox `json:"sandbox"`
	JobID   string  `json:"job_id"`
	// LimitHit and Usage are zero unless the command ran under limits.
	LimitHit string `json:"limit_hit"`
	Usage    Usage  `json:"usage"`
	// Findings are what Cordon found in what the call left.
	Findings []struct{ Kind, Path, Detail, Copy string } `json:"findings"`
	// Changes is zero unless the call was recorded.
	Changes Changes `json:"changes"`
	// Error is zero unless Cordon refused or failed.
	Error struct{ Code, Message string } `json:"error"`
	// Status is the exit status of `cordon run` itself.
	Status int `json:"-"`
}

// UnmarshalJSON keeps a missing exit code from reading as success.
func (f *Facts) UnmarshalJSON(data []byte) error {
	type plain Facts
	f.ExitCode = -1
	return json.Unmarshal(data, (*plain)(f))
}

// Changes is what a call did to the workspace.
type Changes struct {
	Call         int                             `json:"call"`
	Created      int                             `json:"created"`
	Modified     int                             `json:"modified"`
	Deleted      int                             `json:"deleted"`
	Irreversible []struct{ Path, Reason string } `json:"irreversible"`
	Pruned       int                             `json:"pruned"`
	Unrecorded   string                          `json:"unrecorded"`
}

// Usage is what a command used.
type Usage struct {
	CPUMS       int64 `json:"cpu_ms"`
	ThrottledMS int64 `json:"throttled_ms"`
	PeakMemory  int64 `json:"peak_memory_bytes"`
}

// Stream is the end of one output stream.
type Stream struct {
	Text      string `json:"text"`
	Truncated bool   `json:"truncated"`
	SpillPath string `json:"spill_path"`
}

// Sandbox is what the sandbox did.
type Sandbox struct {
	Mode            string   `json:"mode"`
	Backend         string   `json:"backend"`
	Enforcement     string   `json:"enforcement"`
	Gaps            []string `json:"gaps"`
	Denied          bool     `json:"denied"`
	Evidence        string   `json:"evidence"`
	Denials         []Denial `json:"denials"`
	RunnerFailed    bool     `json:"runner_failed"`
	SuggestedGrants []string `json:"suggested_grants"`
}

// Denial is one refused operation.
type Denial struct {
	Op   string `json:"op"`
	Path string `json:"path"`
}

// DeniedPath reports whether a denial names path.
func (f Facts) DeniedPath(path string) bool {
	return f.Sandbox.Denied && slices.ContainsFunc(f.Sandbox.Denials, func(d Denial) bool { return d.Path == path })
}

// Eventually waits until done reports true, and fails the test if it never does.
func (e *Env) Eventually(what string, done func() bool) {
	e.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			e.t.Fatalf("gave up waiting until %s", what)
		}
	}
}
