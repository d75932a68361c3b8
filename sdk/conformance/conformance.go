// Package conformance checks that a plugin keeps its seam's contract. It starts
// the real binary, in any language, as the host would, and judges it by what
// happens on disk and on sockets of the suite's own.
//
// From a Go test:
//
//	func TestConformance(t *testing.T) {
//		conformance.Test(t, conformance.Target{Seam: sdk.SeamSandbox, Path: binary})
//	}
//
// A pass is evidence, not proof: the checks find mistakes, not malice. Later
// releases add checks. The commands that they run need bash, and write only
// under the suite's scratch folder, even if the plugin confines nothing.
package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/sdk"
)

// checkTimeout turns a plugin that hangs into a failed check.
const checkTimeout = 30 * time.Second

// placeCheckTimeout is the same in a place, where a check's data crosses the connection four times.
const placeCheckTimeout = 3 * time.Minute

// Target is the plugin to check.
type Target struct {
	// Seam is the seam that it must provide.
	Seam sdk.Seam
	// Path, Args, Env and SHA256 mean the same as in a deployment file's plugin block. Env holds NAME=value entries.
	Path      string
	Args, Env []string
	SHA256    string
	// PluginDir is the plugin's working folder. In a deployment, that is the folder of the deployment
	// file. The default is "/".
	PluginDir string
	// Config is the config block, as in [sdk.Setup].
	Config json.RawMessage
	// Sandbox is the sandbox plugin to use, if the plugin under test requires that seam.
	Sandbox *Target
	// Shell is needed for an fs with [sdk.FeaturePlaces]: it is the plugin that makes the place.
	Shell *Target
	// Root is the workspace root of the place that such a plugin is checked in. The default is /cordon-check.
	Root string
	// Dir is where the suite makes its scratch folder. The default is the system's temp folder. For a
	// plugin that works on another file system (see [sdk.Traits.World]) the default is the current
	// folder, which must appear there at the same path.
	Dir string
	// Logger gets the plugin's logs. Nil discards them.
	Logger hclog.Logger
}

// Status is how a check ended.
type Status string

// The statuses.
const (
	Pass Status = "PASS"
	Fail Status = "FAIL"
	// Skip means that the check does not apply. Either the plugin refused the policy or reported the
	// gap, both of which are allowed, or this machine lacks a tool that the check needs.
	Skip Status = "SKIP"
)

// Result is one finished check.
type Result struct {
	// Check is a stable name, such as "write-outside".
	Check  string
	Status Status
	// Detail says why it failed or was skipped.
	Detail string
}

// String returns the result as one line.
func (r Result) String() string {
	line := string(r.Status) + " " + r.Check
	if r.Detail != "" {
		line += ": " + sdk.Visible(r.Detail)
	}
	return line
}

// ErrFailed is wrapped by the error that [Run] returns when a check has failed.
var ErrFailed = errors.New("the plugin does not conform")

// Run checks the target, and calls report, which may be nil, after each check.
// An error that is not [ErrFailed] means that the suite could not be run.
func Run(ctx context.Context, target Target, report func(Result)) error {
	s := &suite{target: target}
	defer s.close()
	checks, err := s.open(ctx)
	if err != nil {
		return err
	}
	failures, count := 0, 0
	note := func(result Result) {
		count++
		if result.Status == Fail {
			failures++
		}
		if report != nil {
			report(result)
		}
	}
	if s.placed != nil {
		err = s.inPlace(ctx, s.placed, note)
	} else {
		s.runAll(ctx, checks, note)
	}
	switch {
	case ctx.Err() != nil:
		return sdk.Errorf(sdk.ErrCancelled, "the conformance suite was stopped after %d checks", count)
	case err == nil && failures > 0:
		return fmt.Errorf("%w: %d of %d checks failed", ErrFailed, failures, count)
	}
	return err
}

// runAll stops, with no result for the check that was running, when ctx ends.
func (s *suite) runAll(ctx context.Context, checks []check, report func(Result)) {
	for _, c := range checks {
		result := s.run(ctx, c)
		if ctx.Err() != nil {
			return
		}
		report(result)
	}
}

// T is the part of a *testing.T that [Test] uses.
type T interface {
	Helper()
	Context() context.Context
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
}

// Test runs the suite as part of a Go test. Each failed check is an error of the test.
func Test(t T, target Target) {
	t.Helper()
	err := Run(t.Context(), target, func(r Result) {
		if r.Status == Fail {
			t.Errorf("%s", r)
		} else {
			t.Logf("%s", r)
		}
	})
	if err != nil && !errors.Is(err, ErrFailed) {
		t.Errorf("%v", err)
	}
}

// check is one promise of a seam. It returns nil if the plugin keeps it.
type check struct {
	name string
	run  func(ctx context.Context, l lab) error
}

// skipped is the error of a check that does not apply.
type skipped string

func (s skipped) Error() string { return string(s) }

func (s *suite) run(ctx context.Context, c check) Result {
	limit := cmp.Or(s.checkLimit, checkTimeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	l, err := newLab(s.scratch, c.name)
	if err == nil {
		err = c.run(ctx, l)
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("it did not finish within %s", limit)
	}
	if err == nil {
		return Result{Check: c.name, Status: Pass}
	}
	if why, ok := errors.AsType[skipped](err); ok {
		return Result{Check: c.name, Status: Skip, Detail: string(why)}
	}
	return Result{Check: c.name, Status: Fail, Detail: err.Error()}
}

// first returns the first error, for a check made of several findings.
func first(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// want returns an error unless got is as expected.
func want[V comparable](what string, got, expected V) error {
	if got == expected {
		return nil
	}
	return fmt.Errorf("%s is %.200q, want %.200q", what, fmt.Sprint(got), fmt.Sprint(expected))
}

// wantCode returns an error unless err has the code.
func wantCode(what string, err error, code sdk.Code) error {
	switch {
	case err == nil:
		return fmt.Errorf("%s succeeded, want %s", what, string(code))
	case !errors.Is(err, code):
		return fmt.Errorf("%s failed with %s (%w), want %s", what, string(sdk.CodeOf(err)), err, string(code))
	}
	return nil
}
