package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

// RecordsOptions choose what [Session.Records] returns.
type RecordsOptions struct {
	// Call chooses one call. Zero chooses all.
	Call int64
	// Changes asks for each record's paths, and Diffs for those with their diffs.
	Changes, Diffs bool
}

// Records returns what the session's calls changed in the workspace, oldest first, as `cordon changes` does.
// A call that could not be recorded is among them, with [sdk.Record.Unrecorded].
func (s *Session) Records(ctx context.Context, opts RecordsOptions) ([]sdk.Record, error) {
	if err := s.needRecords(); err != nil {
		return nil, err
	}
	scope, err := s.snapshotScope(nil)
	if err != nil {
		return nil, err
	}
	records, err := s.rt.snapshot.Records(ctx, sdk.RecordsRequest{Scope: scope, Call: opts.Call, Changes: opts.Changes, Diffs: opts.Diffs})
	if err != nil {
		return nil, err
	}
	state, err := s.log.State()
	for _, m := range state.Unrecorded {
		// A call whose end alone could not be recorded gets its record later.
		i, found := slices.BinarySearchFunc(records, m.Call, func(r sdk.Record, call int64) int { return cmp.Compare(r.Call, call) })
		if !found && (opts.Call == 0 || opts.Call == m.Call) {
			records = slices.Insert(records, i, sdk.Record{Call: m.Call, Label: string(m.Label), Time: m.Time, Ended: m.Time, Unrecorded: string(m.Reason)})
		}
	}
	return records, err
}

func (s *Session) needRecords() error {
	state, err := s.log.State()
	if err != nil {
		return err
	}
	switch d := s.rt.deployment; {
	// A runtime that did not start the shell plugin knows of the place only from the log.
	case s.place != nil || state.Place.Key != "":
		return sdk.NewError(sdk.ErrUndoUnavailable, "the session's workspace is in %s, and only calls on this machine's files are recorded",
			sdk.Visible(cmp.Or(state.Place.World, s.rt.placeWorld()))).WithFix("use git in the workspace to see and reverse changes")
	case d.Plugin(sdk.SeamSnapshot) == nil:
		return sdk.Errorf(sdk.ErrUndoUnavailable, "the deployment has no snapshot plugin, so it records no call. %s", d.HowToAdd(sdk.SeamSnapshot))
	case s.rt.snapshot == nil:
		return errNotStarted(sdk.SeamSnapshot)
	case !s.stored():
		return sdk.NewError(sdk.ErrUndoUnavailable, "this session is not stored, so its calls are not recorded").WithFix("use a stored session")
	}
	return nil
}

// UndoOptions choose what [Session.Undo] does.
type UndoOptions struct {
	// Call is the call to undo. Zero is the last that changed something, which may itself be an undo.
	Call int64 `json:"call,omitzero"`
	// Force restores even what has changed again since the call. What it overwrites is recorded, so the
	// undo can itself be undone.
	Force bool `json:"force,omitzero"`
	// DryRun changes nothing, and returns what would happen.
	DryRun bool `json:"dry_run,omitzero"`
}

// Undone is what an undo did, or would do.
type Undone struct {
	// Target is the call that was undone.
	Target sdk.Record
	sdk.UndoResult
	// Call is the undo's own number. It is zero for a dry run.
	Call int64
	// Earlier is the last call before the target that changed something and has not been undone, or zero.
	Earlier int64
	// Findings are as in [Result.Findings].
	Findings []Finding
}

// Undo puts back what one call changed, as `cordon undo` does. It acts on the caller's own authority,
// so no policy restricts it. Never call it at a model's request. With the errors [sdk.ErrUndoConflict]
// and [sdk.ErrUndoIncomplete] it also returns what it found.
func (s *Session) Undo(ctx context.Context, opts UndoOptions) (*Undone, error) {
	if opts.Call < 0 {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, "there is no call %d", opts.Call).WithFix("calls count from 1")
	}
	undone, err := s.chooseUndo(ctx, opts.Call)
	if err != nil {
		return nil, err
	}
	if opts.DryRun {
		return undone, s.restore(ctx, undone, opts, s.unfenced(), true)
	}
	// Numbers and booleans always encode.
	args, _ := json.Marshal(UndoOptions{Call: undone.Target.Call, Force: opts.Force})
	result := s.logged(ctx, &sessionlog.ToolCall{Tool: "cordon undo", Arguments: args}, nil, func(ctx context.Context, c *call) Result {
		c.provider, c.recording.byPerson, c.recording.tool = restorer, true, tools.Undo
		req := request{provider: restorer, state: c.state, mode: sdk.DangerFullAccess, bare: true}
		if s.rt.deployment.Plugin(sdk.SeamSandbox) != nil {
			req.mode = sdk.WorkspaceWrite
		}
		p, err := c.admit(req)
		if err != nil {
			return failure(err)
		}
		return c.undoUnder(ctx, p, s.unfenced(), undone, opts)
	})
	undone.Findings = result.Findings()
	return undone, result.Err
}

// restorer is the provider of an undo: the snapshot plugin, which enforces the policy as the fs plugin does.
var restorer = provider{files: true, Traits: sdk.Traits{
	Confines: true, World: sdk.HostWorld, Features: sdk.NewFeatureSet(sdk.FeatureCaseFolding, sdk.FeaturePatterns),
}}

// undo is the model's tool. It runs under the session's policy, like any call that writes.
func (c *call) undo(ctx context.Context, args tools.Args) Result {
	opts := UndoOptions{Call: int64(args.Call), DryRun: args.DryRun}
	c.provider.Confines = c.rt.confined()
	p, err := c.admit(request{provider: c.provider, state: c.state})
	if err != nil {
		return failure(err)
	}
	if c.provider.Confines {
		c.record.Mode, c.record.Grants = p.mode, sessionlog.Grants(p.inForce())
	}
	if p.Policy.Mode == sdk.ReadOnly && !opts.DryRun {
		return failure(sdk.NewError(sdk.ErrFSSandboxDenied, "the sandbox denied the undo under %s mode: nothing is writable", p.mode).
			WithFix("the user can run `cordon undo`"))
	}
	if c.release, err = c.takeTurn(ctx); err != nil {
		return failure(err)
	}
	undone, err := c.chooseUndo(ctx, opts.Call)
	if err != nil {
		return failure(err)
	}
	if opts.DryRun {
		return undoResult(undone, opts, c.restore(ctx, undone, opts, p.Policy, false))
	}
	return c.undoUnder(ctx, p, p.Policy, undone, opts)
}

// undoUnder carries out an undo as a call that is audited under p, and recorded.
func (c *call) undoUnder(ctx context.Context, p plan, fence sdk.Policy, undone *Undone, opts UndoOptions) Result {
	c.about(fmt.Sprint("of call ", undone.Target.Call), "", "")
	e := c.execution(p)
	_, err := e.run(func() (sdk.Outcome, error) {
		if err := c.recording.err; err != nil {
			return sdk.Outcome{}, sdk.NewError(sdk.ErrSnapshotFailed, "nothing was changed, because the undo could not be recorded").WithCause(err)
		}
		undone.Call = c.state.Seq
		err := c.restore(ctx, undone, opts, fence, c.recording.byPerson)
		if c.recording.byPerson && p.audited {
			e.watch.(site.LocalWatch).Restored()
		}
		return sdk.Outcome{}, err
	})
	return undoResult(undone, opts, err)
}

func undoResult(u *Undone, opts UndoOptions, err error) Result {
	if err != nil && sdk.CodeOf(err) != sdk.ErrUndoIncomplete {
		return failure(err)
	}
	text := render.Undone(u.Target, u.UndoResult, opts.DryRun, u.Earlier)
	if err != nil {
		text = render.Lines(text, render.Error(err))
	}
	return Result{Text: text, Err: err}
}

// restore has the plugin undo u's target, and fills in the rest of u.
func (s *Session) restore(ctx context.Context, u *Undone, opts UndoOptions, fence sdk.Policy, byPerson bool) error {
	scope, err := s.snapshotScope(nil)
	if err != nil {
		return err
	}
	// The plugin carries on even if the call is cancelled, and the audit must wait until it has
	// finished. So the request is never cancelled.
	u.UndoResult, err = s.rt.snapshot.Undo(context.WithoutCancel(ctx), sdk.UndoRequest{
		Scope: scope, Call: u.Call, Target: u.Target.Call, Policy: fence, Force: opts.Force, DryRun: opts.DryRun,
	})
	switch {
	case sdk.CodeOf(err) == sdk.ErrPluginFailed:
		return sdk.NewError(sdk.ErrUndoIncomplete, "the undo of call %d was cut off", u.Target.Call).WithCause(err).WithFix("run it again")
	case err != nil:
		return err
	case len(u.Conflicts) > 0 && !opts.Force:
		cause := "something other than call %d has changed %s"
		if u.Target.Interrupted {
			cause = "the recording of call %d was interrupted, and later work may have changed %s"
		}
		conflict := sdk.NewError(sdk.ErrUndoConflict, "nothing was changed, because "+cause, u.Target.Call, render.Paths(u.Conflicts))
		u.Changes, u.Left = nil, nil
		if byPerson {
			return conflict.WithFix("undo the later calls first, or add --force, which can itself be undone")
		}
		return conflict.WithFix("undo the later calls first, or leave it to the user, who has `cordon undo --force`")
	case !opts.DryRun && slices.ContainsFunc(u.Left, func(o sdk.Omission) bool { return o.Reason == sdk.OmittedFailed }):
		return sdk.NewError(sdk.ErrUndoIncomplete, "some of call %d could not be undone", u.Target.Call).
			WithFix("remove the cause, and run the undo again")
	}
	return nil
}

// chooseUndo finds the record of a call, or for zero the one that an undo is most likely meant for.
func (s *Session) chooseUndo(ctx context.Context, call int64) (*Undone, error) {
	records, err := s.Records(ctx, RecordsOptions{})
	if err != nil {
		return nil, err
	}
	// A job may end long after calls with higher numbers.
	ended := func(r sdk.Record) time.Time { return cmp.Or(r.Ended, r.Time) }
	slices.SortStableFunc(records, func(a, b sdk.Record) int { return ended(a).Compare(ended(b)) })
	if call == 0 {
		if call = lastChanging(records); call == 0 {
			return nil, sdk.Errorf(sdk.ErrUndoUnavailable, "no call of the session %s has a record of a change to the workspace", s.ID())
		}
	}
	u := &Undone{Target: sdk.Record{Call: call}}
	undone, passed := map[int64]bool{}, false
	for _, r := range slices.Backward(records) {
		switch {
		case r.Call == call:
			u.Target, passed = r, true
		case undone[r.Call]:
		case r.Undoes != 0:
			undone[r.Undoes] = true
		case passed && u.Earlier == 0 && changedAny(r):
			u.Earlier = r.Call
		}
	}
	if why := u.Target.Unrecorded; why != "" {
		missing := sdk.NewError(sdk.ErrUndoUnavailable, "call %d (%s) was not recorded, so it cannot be undone: %s", call, sdk.Visible(u.Target.Label), sdk.Visible(why))
		if u.Earlier != 0 {
			return nil, missing.WithFix("to undo an earlier call, name it, as in `cordon undo --call %d`", u.Earlier)
		}
		return nil, missing.WithFix("`cordon changes` lists the calls that --call can name")
	}
	return u, nil
}

func changedAny(r sdk.Record) bool { return r.Created+r.Modified+r.Deleted > 0 }

// lastChanging returns the last call that changed something, or may have. An undo that was cut off stands for the call that it was undoing.
func lastChanging(records []sdk.Record) int64 {
	finished := map[int64]bool{}
	for _, r := range slices.Backward(records) {
		switch {
		case r.Unfinished && !finished[r.Undoes]:
			return r.Undoes
		case changedAny(r), r.Unrecorded != "":
			return r.Call
		}
		finished[r.Undoes] = true
	}
	return 0
}
