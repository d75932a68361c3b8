package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/internal/stack"
	"github.com/cordon/cordon/sdk"
)

// Changes is what one call did to the workspace. docs/undo.md says what is covered.
type Changes struct {
	// Call is the call's number, for [Session.Undo].
	Call int64
	// Created, Modified and Deleted count paths: files, links and folders.
	Created, Modified, Deleted int
	// Irreversible are the first few paths that an undo cannot put back, and MoreIrreversible counts the rest.
	Irreversible     []sdk.Omission
	MoreIrreversible int
	// Pruned counts the older records that were dropped to make room for this one.
	Pruned int
	// Unrecorded, unless it is empty, says why the call could not be recorded. The counts are then unknown.
	Unrecorded string
}

// Changes returns what the call did to the workspace. It is nil if the call could change nothing, or is a job
// that has not ended. It is also nil if the session is not stored, or the runtime has no snapshot plugin.
func (r Result) Changes() *Changes {
	if r.changes == nil && r.Outcome != nil {
		return r.Outcome.Changes
	}
	return r.changes
}

type changesJSON struct {
	Call             int64          `json:"call"`
	Created          int            `json:"created"`
	Modified         int            `json:"modified"`
	Deleted          int            `json:"deleted"`
	Irreversible     []sdk.Omission `json:"irreversible,omitempty"`
	MoreIrreversible int            `json:"more_irreversible,omitzero"`
	Pruned           int            `json:"pruned,omitzero"`
	Unrecorded       string         `json:"unrecorded,omitzero"`
}

func (c *Changes) facts() *changesJSON { return (*changesJSON)(c) }

// records reports whether the session's calls are recorded.
func (s *Session) records() bool { return s.rt.snapshot != nil && s.stored() }

// snapshotScope returns the session's scope. The hidden paths come from the deployment and not from the call, which may
// have been granted more. If p is not nil and has exactly those rules, it is used, to save resolving another plan.
func (s *Session) snapshotScope(p *plan) (sdk.SnapshotScope, error) {
	own := s.rt.ownFolders()
	scope := sdk.SnapshotScope{
		Root: s.Root(), Store: workspaceSnapshots(own[0], s.Root()), Session: snapshotName(s.log.Header()), Ignored: own,
	}
	if !s.rt.deployment.Policy.Hides() {
		return scope, nil
	}
	if p == nil || p.mode != sdk.WorkspaceWrite || len(p.grants) > 0 || p.widened {
		bare, err := s.plan(request{provider: inProcess, mode: sdk.WorkspaceWrite, bare: true, trial: true})
		if err != nil {
			return scope, err
		}
		p = &bare
	}
	for _, r := range p.Policy.Rules {
		// Leave out the well-known places for secrets that do not exist, which on any one machine is most of them.
		idle := r.Source == sdk.SourceSecret && !r.Exists() && !sdk.Within(r.Path, scope.Root)
		if r.Access == sdk.AccessHidden && r.Source != sdk.SourceSnapshots && !idle {
			scope.Hidden = append(scope.Hidden, r.Path)
		}
	}
	for _, pattern := range p.Policy.Patterns {
		if pattern.Access == sdk.AccessHidden {
			scope.Patterns = append(scope.Patterns, pattern)
		}
	}
	return scope, nil
}

// findOwnFolders returns the canonical state folder, and then the folder of the caches.
func (r *Runtime) findOwnFolders() []string {
	own := []string{policy.Locate(r.root, r.store.dir).Path}
	if caches := policy.CacheDir(r.store.dir, r.environ); caches != "" {
		own = append(own, policy.Locate(r.root, caches).Path)
	}
	return own
}

// prepareSnapshots starts the first snapshot, unless the session can write nothing.
func (s *Session) prepareSnapshots(ctx context.Context) {
	if !s.records() {
		return
	}
	// The folder must exist before a policy is resolved, or no rule would hide it. The first call reports a failure.
	_ = os.MkdirAll(policy.SnapshotDir(s.rt.store.dir), 0o700)
	state, err := s.log.State()
	if err != nil || s.rt.inspecting || s.rt.confined() && s.rt.mode(state) == sdk.ReadOnly {
		return
	}
	ctx, leave, err := s.enter(context.WithoutCancel(ctx))
	if err != nil {
		return
	}
	go func() {
		defer leave()
		scope, err := s.snapshotScope(nil)
		if err == nil {
			err = s.rt.snapshot.Prepare(ctx, scope)
		}
		if err != nil && ctx.Err() == nil {
			s.rt.logger.Debug("the first snapshot failed", "error", err)
		}
	}()
}

// recording is one call's record in the making. It runs from the start of the call's own work, after any prompt,
// to the end of its hooks or, for a job, to the job's end. A nil recording records nothing.
type recording struct {
	session *Session
	// ctx is the call's.
	ctx context.Context
	// byPerson says that the result is for a person, who has the command line and not the tools.
	byPerson bool
	tool     string

	starting sync.Once
	started  chan struct{}

	mu     sync.Mutex
	begun  bool
	scope  sdk.SnapshotScope
	record sdk.Record
	err    error
	ended  bool
}

func (s *Session) recording(ctx context.Context, event *sessionlog.ToolCall) *recording {
	if !s.records() {
		return nil
	}
	return &recording{session: s, ctx: ctx, tool: event.Tool, byPerson: event.Tool == "run" || event.Tool == "exec"}
}

// maxLabel bounds how much of a command's text a record keeps.
const maxLabel = 200

// start calls [recording.begin] in the background, once, and returns a channel that is closed when that is done.
func (r *recording) start(c *call, p *plan) <-chan struct{} {
	r.starting.Do(func() {
		r.started = make(chan struct{})
		go func() {
			defer close(r.started)
			defer c.rt.recover(func(err error) { r.err = err })
			stack.Grow()
			r.begin(c, p)
		}()
	})
	return r.started
}

// recordAhead starts a command's recording while its policy is still being resolved, and returns a function
// that cancels the recording if the call is refused. It does so only if the scope needs no policy, and if
// admitting the call creates nothing on the disk, since that would be recorded as the call's work.
func (c *call) recordAhead(req request) (withdraw func()) {
	r, configured := c.recording, c.rt.deployment.Policy
	mayMake := len(req.grants)+len(req.writable)+len(configured.Writable) > 0
	if r == nil || req.mode != sdk.WorkspaceWrite || c.background || configured.Hides() || mayMake || len(c.held(req.state)) > 0 {
		return func() {}
	}
	begun := r.start(c, nil)
	// Yield, or the goroutine that sends the request would wait on this processor until the policy is resolved.
	runtime.Gosched()
	return func() {
		<-begun
		_, _, _ = r.end()
		c.recording = nil
	}
}

// begin notes the workspace before the call's work. A failure does not stop the call, because the call
// may be the one that frees space on a full disk.
func (r *recording) begin(c *call, p *plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	label := r.tool + " " + c.command + c.file
	r.begun, r.record.Call, r.record.Label = true, c.state.Seq, label[:min(len(label), maxLabel)]
	if r.scope, r.err = r.session.snapshotScope(p); r.err != nil {
		return
	}
	req := sdk.BeginRequest{
		Scope: r.scope, Call: c.state.Seq, Label: r.record.Label,
		NoCommand: c.provider.files && len(c.rt.deployment.Hooks) == 0,
	}
	r.err = c.rt.snapshot.Begin(r.ctx, req)
}

// end makes the record, however the call ended, and returns it. ok is false if nothing was begun.
func (r *recording) end() (_ sdk.Record, ok bool, _ error) {
	if r == nil {
		return sdk.Record{}, false, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begun && r.err == nil && !r.ended {
		r.ended = true
		record, err := r.session.rt.snapshot.End(context.WithoutCancel(r.ctx), r.scope, r.record.Call)
		r.err = err
		if err == nil {
			r.record = record
		}
	}
	return r.record, r.begun, r.err
}

// unrecorded returns what the log must keep of a recording that has failed, or nil.
func (r *recording) unrecorded() *sessionlog.Unrecorded {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A call that was cancelled at its start did nothing, and an undo does nothing unless its record has been begun.
	if r.err == nil || errors.Is(r.err, sdk.ErrCancelled) || r.tool == tools.Undo && !r.ended {
		return nil
	}
	return &sessionlog.Unrecorded{Call: r.record.Call, Label: sessionlog.Text(r.record.Label), Reason: sessionlog.Text(r.err.Error())}
}

// recorded begins the call's recording while the audit starts. It returns do, wrapped so that it waits for the
// recording to begin, and a function that ends the recording. Defer that until after the audit, because what the
// audit disarms is part of what the call changed. A hook begins no recording, because a prompt may still follow it.
func (e *execution) recorded(do func() (sdk.Outcome, error)) (_ func() (sdk.Outcome, error), after func()) {
	c := e.call
	if c.recording == nil || e.hook || e.plan.Policy.Mode == sdk.ReadOnly {
		return do, func() {}
	}
	begun := c.recording.start(c, &e.plan)
	after = func() {
		if <-begun; c.background {
			_, _, _ = c.recording.end()
		}
	}
	return func() (sdk.Outcome, error) {
		<-begun
		return do()
	}, after
}

// withChanges ends the call's recording, and adds it to the result. For a job that has ended it adds the job's.
func (c *call) withChanges(result Result) Result {
	r := c.recording
	if i := slices.IndexFunc(c.executions, func(e *execution) bool { return e.call.background && !e.hook }); i >= 0 {
		if r = c.executions[i].call.recording; result.JobStatus == "" || result.JobStatus == "running" {
			c.record.Unrecorded = r.unrecorded()
			return result
		}
	}
	record, begun, err := r.end()
	c.record.Unrecorded = r.unrecorded()
	if !begun || errors.Is(err, sdk.ErrCancelled) {
		return result
	}
	changes := &Changes{
		Call: record.Call, Created: record.Created, Modified: record.Modified, Deleted: record.Deleted,
		Irreversible: record.Irreversible, MoreIrreversible: record.MoreIrreversible, Pruned: record.Pruned,
	}
	denied := result.Outcome != nil && result.Outcome.Sandbox != nil && result.Outcome.Sandbox.Denied
	lines := render.Changed(record, denied, r.howToUndo(record.Call))
	if err != nil {
		changes.Unrecorded, lines = err.Error(), []string{render.Unrecorded(err)}
	} else if record.Created+record.Modified+record.Deleted > 0 {
		c.record.Changes = &sessionlog.Changes{Created: record.Created, Modified: record.Modified, Deleted: record.Deleted}
	}
	result.changes, result.Text = changes, render.Lines(result.Text, lines...)
	if o := result.Outcome; o != nil {
		o.Changes, o.Markers = changes, append(o.Markers, lines...)
	} else if r.byPerson {
		// Such a call returns no text, so the lines go to the person as notices.
		c.notify(lines...)
	}
	return result
}

func (r *recording) howToUndo(call int64) string {
	if r.byPerson {
		return fmt.Sprintf("`cordon undo --session %s --call %d`", r.session.ID(), call)
	}
	return fmt.Sprintf("the undo tool with call: %d", call)
}
