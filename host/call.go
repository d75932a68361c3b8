package host

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/cordon/cordon/host/internal/cwd"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

// call is one logged call in progress, of a tool or from Run or Exec.
type call struct {
	*Session
	// state is the session's state as of the call's own event in the log, and has that event's sequence number.
	state sessionlog.State
	asker sdk.Asker
	// provider carries out the call.
	provider provider
	// command, with dir, or file is what the call is for, and subject a digest of that. reads is true for the read tool.
	command, dir, file, subject string
	reads                       bool
	// final is true for a whole program, which cannot ask for a retry.
	final bool
	// approved are the grants that a person allowed for this call alone.
	approved []sdk.Grant
	// own is true for a call of an agent's own tool.
	own bool
	// toolless is true for a command whose caller has no tool for jobs.
	toolless bool
	// streamed is true if output goes to the caller, and so is not in the result.
	streamed bool
	// background is true if the call would start a job.
	background bool
	// limit and asking are [ToolCall.Limit] and [ToolCall.Asking].
	limit  TextLimit
	asking func(sdk.ApprovalRequest) (decided func())
	// startsIn is the kept working folder, if the command starts there. trail reports the folder in
	// which the command ends.
	startsIn string
	trail    *cwd.Trail
	// environ is [Command.Environ].
	environ []string
	// limits is [Command.Limits].
	limits sdk.Limits
	// harmless is true if the call only stops a job or reads. Such a call goes on even when the log's disk is full.
	harmless bool
	// unlogged is why a harmless call has no event in the log. Its seq is then zero.
	unlogged error
	// release, if set, runs once the result is logged.
	release func()
	// executions are those whose findings go in the result.
	executions []*execution
	// recording notes what the call changes in the workspace. It is nil unless the session's calls are recorded.
	recording *recording
	// record gathers what the log keeps of the result, besides its text.
	record sessionlog.ToolResult
}

// logged logs the call, runs do, and logs the result. A call that cannot be logged does not run, unless
// the disk is full and the call only stops or reads: stopping a job may be the only way to make room.
func (s *Session) logged(ctx context.Context, event *sessionlog.ToolCall, asker sdk.Asker, do func(context.Context, *call) Result) Result {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return failure(err)
	}
	defer leave()
	c := &call{Session: s, asker: asker, harmless: tools.Harmless(event.Tool), recording: s.recording(ctx, event)}
	if c.asker == nil {
		c.asker = s.approve
	}
	if c.state, err = s.log.Append(event); c.excuses(err) {
		c.unlogged = err
		c.state, err = s.log.State()
		c.state.Seq = 0
	}
	if err != nil {
		return failure(err)
	}
	if stale := s.rt.watch.look(s.rt.deployment); stale != "" {
		s.notify(stale)
	}

	result := c.withFindings(c.guarded(ctx, do))
	for _, e := range c.executions {
		e.abandon()
	}
	result = c.withChanges(result)
	result.Text = c.fitted(result)
	if err := c.append(c.finish(result)); err != nil {
		// The call has already run, and returning an error would invite running it again. So the
		// failure is only a notice.
		s.notify(err.Error())
		result.Text = render.Lines(result.Text, "[this result could not be logged: "+err.Error()+"]")
	}
	if c.release != nil {
		c.release()
	}
	return result
}

// excuses reports whether the call goes on although err kept an event out of the log.
func (c *call) excuses(err error) bool { return c.harmless && sessionlog.DiskFull(err) }

// append logs an event that refers to the call, unless the call itself is missing from the log.
func (c *call) append(event sessionlog.Payload) error {
	if c.unlogged != nil {
		return c.unlogged
	}
	_, err := c.log.Append(event)
	return err
}

func (c *call) guarded(ctx context.Context, do func(context.Context, *call) Result) (result Result) {
	defer c.rt.recover(func(err error) { result = failure(err) })
	return do(ctx, c)
}

// recover is deferred, and turns a panic into an error: one bad call must not end every session.
func (r *Runtime) recover(report func(error)) {
	if p := recover(); p != nil {
		r.logger.Error("a call panicked", "panic", p, "stack", string(debug.Stack()))
		report(sdk.Errorf(sdk.ErrInternal, "internal error: %v; this is a bug, and the host's log has the stack", p))
	}
}

func (c *call) finish(result Result) *sessionlog.ToolResult {
	r := &c.record
	r.Call, r.Text, r.Code, r.JobID = c.state.Seq, result.Text, sdk.CodeOf(result.Err), result.JobID
	if o := result.Outcome; o != nil {
		r.ExitCode, r.Signal, r.TimedOut = o.exitCode(), o.Signal, o.TimedOut
		if o.Sandbox != nil {
			r.Mode, r.Denied, r.Denials = o.Sandbox.Mode, o.Sandbox.Denied, sessionlog.Denials(o.Sandbox.Denials)
		}
	}
	return r
}

func failure(err error) Result {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = errCancelled()
	}
	return Result{Text: render.Error(err), Err: err}
}

func (c *call) logNetwork(d sdk.NetworkDecision) {
	event := &sessionlog.NetworkDecision{Call: c.state.Seq, Target: sessionlog.Text(d.Target), Allowed: d.Allowed, Reason: d.Reason}
	if err := c.append(event); err != nil {
		c.notify(fmt.Sprint("a decision of the network proxy could not be logged: ", err))
	}
}
