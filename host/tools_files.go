package host

import (
	"context"
	"errors"

	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

func (c *call) read(ctx context.Context, args tools.Args) Result {
	resolved, err := c.authorise(ctx, escalation.Pair{}, nil)
	if err != nil {
		return failure(err)
	}
	offset, limit := args.Window()
	window, err := c.rt.fs.Read(ctx, sdk.ReadRequest{Path: c.absolute(args.FilePath), Offset: offset, Limit: limit, Policy: resolved.Policy})
	if err != nil {
		// No hint: read takes no escalation pair.
		result, _ := c.fileFailure(resolved.Policy, err)
		return result
	}
	c.observe(window.Path, window.Version)
	return Result{Text: render.Window(window, offset)}
}

func (c *call) write(ctx context.Context, args tools.Args) Result {
	return c.change(ctx, args, change{
		tool:     tools.Write,
		describe: func() string { return escalation.WriteChange(args.Content) },
		apply: func(path string, observed sdk.Version, p sdk.Policy) (sdk.WriteResult, error) {
			return c.rt.fs.Write(ctx, sdk.WriteRequest{Path: path, Content: []byte(args.Content), Observed: observed, Policy: p})
		},
		report: func(r sdk.WriteResult) string { return render.Written(r, len(args.Content)) },
	})
}

func (c *call) edit(ctx context.Context, args tools.Args) Result {
	return c.change(ctx, args, change{
		tool:     tools.Edit,
		describe: func() string { return escalation.EditChange(args.OldString, args.NewString, args.ReplaceAll) },
		apply: func(path string, observed sdk.Version, p sdk.Policy) (sdk.WriteResult, error) {
			return c.rt.fs.Edit(ctx, sdk.EditRequest{Path: path, Old: args.OldString, New: args.NewString, All: args.ReplaceAll, Observed: observed, Policy: p})
		},
		report: render.Edited,
	})
}

// change is what tells a write from an edit.
type change struct {
	tool     string
	describe func() string
	apply    func(path string, observed sdk.Version, p sdk.Policy) (sdk.WriteResult, error)
	report   func(sdk.WriteResult) string
}

func (c *call) change(ctx context.Context, args tools.Args, ch change) Result {
	path := c.absolute(args.FilePath)
	// The person is shown where the path leads, since a link in the workspace may lead anywhere.
	var shown string
	resolved, err := c.authorise(ctx, pairOf(args), func() (req sdk.ApprovalRequest, err error) {
		shown, err = c.rt.fs.Locate(ctx, path, sdk.Policy{Mode: sdk.DangerFullAccess, Root: c.Root()})
		return sdk.ApprovalRequest{Tool: ch.tool, Path: shown, Change: ch.describe(), Workdir: c.Root()}, err
	})
	if err != nil {
		return failure(err)
	}
	select {
	case c.changing <- struct{}{}:
		c.release = func() { <-c.changing }
	case <-ctx.Done():
		return failure(ctx.Err())
	}

	canonical, err := c.rt.fs.Locate(ctx, path, resolved.Policy)
	if err == nil && shown != "" {
		if path = shown; canonical != shown {
			err = sdk.Errorf(sdk.ErrFSStaleVersion, "the user approved a change to %s, but the path now leads to %s; nothing was written", sdk.Visible(shown), sdk.Visible(canonical))
		}
	}
	var written sdk.WriteResult
	if err == nil {
		written, err = ch.apply(path, c.log.Observed(canonical), resolved.Policy)
	}
	if err != nil {
		result, denials := c.fileFailure(resolved.Policy, err)
		if c.record.Denied && c.retry(resolved.Policy.Mode, denials) != "" {
			result.Text = render.Lines(result.Text, render.Hint(subjectOperation))
		}
		return result
	}
	c.observe(written.Path, written.Version)
	return Result{Text: ch.report(written)}
}

func (c *call) observe(path string, version sdk.Version) {
	c.record.Observed = &sessionlog.Observation{Path: sessionlog.Text(path), Version: sessionlog.Text(version)}
}

// fileFailure shows a refusal by the fence with the markers of a command's.
func (c *call) fileFailure(p sdk.Policy, err error) (Result, []sdk.Denial) {
	result := failure(err)
	if !errors.Is(err, sdk.ErrFSSandboxDenied) {
		return result, nil
	}
	var denials []sdk.Denial
	if e, ok := errors.AsType[*sdk.Error](err); ok && e.Denial != nil {
		denials = []sdk.Denial{*e.Denial}
	}
	c.record.Denied, c.record.Denials = true, sessionlog.Denials(denials)
	result.Text = render.Lines(result.Text, render.Denied(p, denials)...)
	return result, denials
}
