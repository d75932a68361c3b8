package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

func (c *call) read(ctx context.Context, args tools.Args, images bool) Result {
	path := c.absolute(args.FilePath)
	c.about("", "", path)
	c.reads = true
	p, err := c.authorise(ctx, wishOf(args), func(request) (sdk.ApprovalRequest, error) {
		// A link on the way could lead only to what the grants, which are shown resolved, uncover.
		shown, err := c.rt.fs.Locate(ctx, path, c.unfenced())
		return sdk.ApprovalRequest{Tool: tools.Read, Path: cmp.Or(shown, path), Workdir: c.Root()}, err
	})
	if err != nil {
		return failure(err)
	}
	offset, limit := args.Window()
	images = images && c.rt.fsTraits.Features.Has(sdk.FeatureImages)
	window, err := c.rt.fs.Read(ctx, sdk.ReadRequest{Path: path, Offset: offset, Limit: limit, Policy: p.Policy, Images: images})
	if errors.Is(err, sdk.ErrFSNotFound) {
		// The session now knows that the file is gone, and so may create it.
		if canonical, err := c.rt.fs.Locate(ctx, path, p.Policy); err == nil && c.log.Observed(canonical) != "" {
			c.observe(canonical, "")
		}
	}
	if err != nil {
		return c.fileFailure(ctx, p, err)
	}
	c.observe(window.Path, window.Version)
	return Result{Text: c.fittedWindow(window, offset), image: window.Image}
}

// Image returns the image that a read found, if [ToolCall.Images] allowed one. The text then only describes it.
func (r Result) Image() *sdk.Image { return r.image }

func (c *call) write(ctx context.Context, args tools.Args) Result {
	keeps := c.rt.fsTraits.Features.Has(sdk.FeatureKeepFormat)
	return c.change(ctx, args, change{
		tool: tools.Write,
		describe: func(file escalation.Before) (string, error) {
			return escalation.WriteChange(file, args.Content, keeps && !args.Exact), nil
		},
		apply: func(t target, p sdk.Policy) (sdk.WriteResult, error) {
			if !keeps && !args.Exact && t.observed != "" {
				c.notify(fmt.Sprintf("the fs plugin does not declare the feature %q, so a write drops a file's CRLF line endings "+
					"and byte order mark; upgrade it", sdk.FeatureKeepFormat))
			}
			return c.rt.fs.Write(ctx, sdk.WriteRequest{
				Path: t.path, Expected: t.expected, Content: []byte(args.Content), Observed: t.observed, Policy: p,
				KeepFormat: keeps && !args.Exact, Rehearse: t.rehearse,
			})
		},
		report: func(r sdk.WriteResult) string { return render.Written(r, len(args.Content)) },
	})
}

func (c *call) edit(ctx context.Context, args tools.Args) Result {
	return c.change(ctx, args, change{
		tool: tools.Edit,
		describe: func(file escalation.Before) (string, error) {
			return escalation.EditChange(file, args.OldString, args.NewString, args.ReplaceAll)
		},
		apply: func(t target, p sdk.Policy) (sdk.WriteResult, error) {
			return c.rt.fs.Edit(ctx, sdk.EditRequest{
				Path: t.path, Expected: t.expected, Old: args.OldString, New: args.NewString, All: args.ReplaceAll,
				Observed: t.observed, Policy: p, Rehearse: t.rehearse,
			})
		},
		report: render.Edited,
	})
}

// change is what tells a write from an edit.
type change struct {
	tool     string
	describe func(escalation.Before) (string, error)
	apply    func(target, sdk.Policy) (sdk.WriteResult, error)
	report   func(sdk.WriteResult) string
}

// target is the file that a change is for.
type target struct {
	path string
	// expected is the canonical path that a person approved, if one was asked.
	expected string
	observed sdk.Version
	// pinned says that a person was shown the whole change, either against the observed version or as a
	// new file. The change must then not be applied to any other version.
	pinned bool
	// rehearse asks only whether the change would fail.
	rehearse bool
}

func (c *call) change(ctx context.Context, args tools.Args, ch change) Result {
	t := target{path: c.absolute(args.FilePath)}
	c.about("", "", t.path)
	p, err := c.authorise(ctx, wishOf(args), func(wider request) (sdk.ApprovalRequest, error) { return c.propose(ctx, args, ch, wider, &t) })
	if errors.Is(err, sdk.ErrFSSandboxDenied) {
		if own, planErr := c.ownPlan(); planErr == nil {
			return c.fileFailure(ctx, own, err)
		}
	}
	if err == nil {
		c.release, err = c.takeTurn(ctx)
	}
	if err != nil {
		return failure(err)
	}
	var written sdk.WriteResult
	_, err = c.execution(p).run(func() (_ sdk.Outcome, err error) {
		written, err = c.applyTo(ctx, t, ch, p)
		return sdk.Outcome{}, err
	})
	if err != nil {
		return c.fileFailure(ctx, p, err)
	}
	c.observe(written.Path, written.Version)
	return Result{Text: ch.report(written)}
}

// takeTurn waits for the session's other changes, and returns the end of the turn.
func (s *Session) takeTurn(ctx context.Context) (func(), error) {
	if err := s.changing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return func() { s.changing.Release(1) }, nil
}

func (c *call) applyTo(ctx context.Context, t target, ch change, p plan) (sdk.WriteResult, error) {
	canonical, err := c.rt.fs.Locate(ctx, t.path, p.Policy)
	if err != nil {
		return sdk.WriteResult{}, err
	}
	if t.expected != "" && canonical != t.expected {
		return sdk.WriteResult{}, sdk.Errorf(sdk.ErrFSStaleVersion, "the user approved a change to %s, but the path now leads to %s; nothing was written", sdk.Visible(t.expected), sdk.Visible(canonical))
	}
	// With no version to match, a grant to create a file cannot replace one.
	if !t.pinned {
		t.observed = c.log.Observed(canonical)
	}
	// Sessions that each have a place share no file, and must not queue for each other.
	if c.place == nil {
		unlock, err := c.rt.store.lockFile(ctx, canonical)
		if err != nil {
			return sdk.WriteResult{}, err
		}
		defer unlock()
	}
	if ch.tool == tools.Write {
		// A denial by the policy takes precedence over any other error.
		if t.observed != "" && (!c.provider.Confines || p.Policy.Decide(canonical).Access == sdk.AccessWrite) {
			if _, err := c.peek(ctx, t.path, p.Policy); errors.Is(err, sdk.ErrFSNotFound) {
				return sdk.WriteResult{}, errDeleted(canonical)
			}
		}
		if err := p.makeParents(canonical); err != nil {
			return sdk.WriteResult{}, err
		}
	}
	written, err := ch.apply(t, p.Policy)
	if err == nil && t.expected != "" && written.Path != t.expected {
		err = sdk.NewError(sdk.ErrPluginFailed,
			"the user approved a change to %s, but the fs plugin changed %s instead", sdk.Visible(t.expected), sdk.Visible(written.Path)).
			WithFix("stop, and tell the user")
		c.notify(err.Error())
	}
	return written, err
}

// peek returns a file's version, and little else.
func (c *call) peek(ctx context.Context, path string, p sdk.Policy) (sdk.ReadResult, error) {
	images := c.rt.fsTraits.Features.Has(sdk.FeatureImages)
	return c.rt.fs.Read(ctx, sdk.ReadRequest{Path: path, Offset: 1, Limit: 1, Policy: p, Images: images})
}

func errDeleted(path string) error {
	return sdk.NewError(sdk.ErrFSStaleVersion, "%s has been deleted or moved since it was last read", sdk.Visible(path)).
		WithFix("if it should exist, read it once more to confirm that it is gone, then write it")
}

func (c *call) observe(path string, version sdk.Version) {
	c.record.Observed = &sessionlog.Observation{Path: sessionlog.Text(path), Version: sessionlog.Text(version)}
}

// fileFailure reports an fs plugin's denial with the same markers as a command's denial.
func (c *call) fileFailure(ctx context.Context, p plan, err error) Result {
	result := failure(err)
	if !errors.Is(err, sdk.ErrFSSandboxDenied) {
		return result
	}
	var denials []sdk.Denial
	if e, ok := errors.AsType[*sdk.Error](err); ok && e.Denial != nil {
		denials = []sdk.Denial{*e.Denial}
	}
	c.record.Denied, c.record.Denials = true, sessionlog.Denials(denials)
	a := c.advise(ctx, c, p, denials)
	result.fenced = &fenced{p.mode, denials, a.grants}
	if result.Text = render.Lines(result.Text, a.markers...); a.hint != "" {
		result.Text = render.Lines(result.Text, a.hint)
	}
	return result
}
