package host

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

// propose describes a write or an edit for a person, and records in t what they are told.
func (c *call) propose(ctx context.Context, args tools.Args, ch change, wider request, t *target) (sdk.ApprovalRequest, error) {
	req := sdk.ApprovalRequest{Tool: ch.tool, Path: t.path, Workdir: c.Root()}
	err := escalation.CheckChange(len(args.Content) + len(args.OldString) + len(args.NewString))
	if err != nil {
		return req, err
	}
	// The person is shown where the path leads, since a link in the workspace may lead anywhere.
	if t.expected, err = c.rt.fs.Locate(ctx, t.path, c.unfenced()); err != nil {
		return req, err
	}
	wider.trial = true
	p, err := c.plan(wider)
	if err != nil {
		return req, err
	}
	// The file is looked at under the session's own policy, so that merely asking reveals nothing about a hidden file.
	own, err := c.ownPlan()
	if err != nil {
		return req, err
	}
	before, foreseen := c.foresee(ctx, t, ch, own.Policy)
	req.Path, t.pinned = t.expected, ch.tool == tools.Write || before.Missing
	req.Change, err = ch.describe(before)
	if identity.WithMatches(p.Policy, t.expected, false).Decide(t.expected).Access != sdk.AccessWrite {
		// A denial by the policy takes precedence over any other error.
		return req, errStillDenied(t.expected, before.Missing && own.Policy.Decide(t.expected).Access != sdk.AccessHidden)
	}
	return req, cmp.Or(foreseen, err)
}

func (c *call) ownPlan() (plan, error) { return c.plan(request{provider: c.provider, state: c.state}) }

func errStillDenied(path string, missing bool) error {
	denial := &sdk.Denial{Op: sdk.OpWrite, Path: path}
	if missing {
		denial.Op = sdk.OpCreate
	}
	err := sdk.NewError(sdk.ErrFSSandboxDenied,
		"the sandbox would deny %s %s even with what the call asks for, so nobody was asked", denial.Op, sdk.Visible(path))
	err.Denial = denial
	return err
}

// foresee returns a change's file as it is now, and how the change would fail if that is already plain.
// It sets the version that t starts from.
func (c *call) foresee(ctx context.Context, t *target, ch change, own sdk.Policy) (escalation.Before, error) {
	before := escalation.Before{Path: t.path}
	release, err := c.takeTurn(ctx)
	if err != nil {
		return before, err
	}
	defer release()
	t.observed = c.log.Observed(t.expected)
	name := sdk.Visible(t.path)
	found, err := c.peek(ctx, t.path, own)
	exists, missing := err == nil || errors.Is(err, sdk.ErrFSNotText), errors.Is(err, sdk.ErrFSNotFound)
	// A file that cannot be looked at, and was never read, can only be created.
	before.Missing = missing || !exists && t.observed == ""
	switch {
	case missing && ch.tool == tools.Edit, errors.Is(err, sdk.ErrFSNotRegularFile):
		return before, err
	case missing && t.observed != "":
		return before, errDeleted(t.path)
	case t.observed == "" && (exists || ch.tool == tools.Edit):
		return before, sdk.NewError(sdk.ErrFSNotObserved, "%s has not been read in this session, so nobody was asked", name).
			WithFix("read it first, or remove it with a command if it is not text")
	// Without a rehearsal, a file that is no longer text is taken to have changed.
	case err == nil && found.Version != t.observed, err != nil && exists && !c.rt.fsTraits.Features.Has(sdk.FeatureRehearse):
		return before, sdk.NewError(sdk.ErrFSStaleVersion, "%s has changed since it was last read, so nobody was asked", name).
			WithFix("read it again, then redo the change")
	case err == nil:
		before.Text, before.Known = c.wholeText(ctx, t.path, t.observed, own)
	}
	return before, c.rehearse(ctx, *t, ch, own)
}

// rehearse asks the fs plugin how a change would fail. The session's own policy goes with the request,
// so a hidden file is not looked at, and safety does not depend on the plugin really changing nothing.
func (c *call) rehearse(ctx context.Context, t target, ch change, own sdk.Policy) error {
	if !c.rt.fsTraits.Features.Has(sdk.FeatureRehearse) {
		return nil
	}
	t.rehearse = true
	_, err := ch.apply(t, own)
	failed, coded := errors.AsType[*sdk.Error](err)
	switch {
	case !coded:
		return err
	case failed.Code == sdk.ErrFSSandboxDenied:
		return nil
	}
	return sdk.NewError(failed.Code, "the change would fail, so nobody was asked").WithCause(failed)
}

// maxCompared bounds the size of the file that a change is compared with. For each range of lines that
// the host asks for, the plugin reads the whole file.
const maxCompared = 4 << 20

// wholeText returns one version of a file, unless it is too long or the plugin cuts one of its lines.
func (c *call) wholeText(ctx context.Context, path string, version sdk.Version, p sdk.Policy) (string, bool) {
	var text strings.Builder
	for offset := 1; text.Len() <= maxCompared; {
		window, err := c.rt.fs.Read(ctx, sdk.ReadRequest{Path: path, Offset: offset, Limit: maxCompared, Policy: p})
		if err != nil || window.Version != version || window.More && len(window.Lines) == 0 {
			break
		}
		for _, line := range window.Lines {
			if line.Omitted > 0 {
				return "", false
			}
			text.WriteString(line.Text + "\n")
		}
		if offset += len(window.Lines); !window.More {
			return text.String(), true
		}
	}
	return "", false
}
