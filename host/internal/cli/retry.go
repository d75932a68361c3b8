package cli

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

// retryOffer is the one wider run that a terminal is offered after a denial.
type retryOffer struct {
	// underway is set once there is something to see: the question, or the retry itself.
	underway atomic.Bool
	// ephemeral says that the session ends with this command, so a grant for the session would mean nothing.
	ephemeral bool
}

// make returns the retry's outcome if it is granted, and otherwise the denied one.
func (o *retryOffer) make(ctx context.Context, session runner, command host.Command, denied *host.Outcome) (*host.Outcome, error) {
	command.Justification = "the sandbox denied this command; a retry runs all of it again"
	if stopped(denied) {
		return denied, nil
	}
	if repair := render.Repair(denied.Sandbox.Denials, escalation.Argv); repair != "" {
		command.Script, command.Argv, command.Justification = repair, nil, "this finishes the checkout that a denial left half done"
	}
	how := "with grants"
	// A command that read-only stopped in the workspace is likely to need the temp folders and the caches next.
	if len(denied.SuggestedGrants) > 0 && denied.Retry == sdk.DangerFullAccess {
		command.AskFor = denied.SuggestedGrants
	} else {
		command.Escalate, how = denied.Retry, "under "+string(denied.Retry)
	}
	command.Started = func(*sdk.Report) { o.underway.Store(true) }
	// The deployment may send the request somewhere other than the terminal. Say so after a second, or
	// the wait would look like a hang.
	defer time.AfterFunc(time.Second, func() {
		if !o.underway.Load() {
			notef("waiting for a retry %s to be approved; see `cordon approvals`, or press Ctrl-C", how)
		}
	}).Stop()

	outcome, err := attempt(ctx, session, command, false)
	if errors.Is(err, sdk.ErrApprovalRejected) || errors.Is(err, sdk.ErrApprovalCancelled) || errors.Is(err, sdk.ErrApprovalUnavailable) {
		notef("not retried (%s)", sdk.CodeOf(err))
		return denied, nil
	}
	return outcome, err
}

// stopped reports whether git stopped part way through a checkout, which must be cleared up before a retry.
func stopped(denied *host.Outcome) bool {
	return slices.ContainsFunc(denied.Sandbox.Denials, func(d sdk.Denial) bool { return d.HalfDone == sdk.HalfDoneStopped })
}

func (o *retryOffer) ask(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
	o.underway.Store(true)
	if o.ephemeral {
		req.Scopes = slices.DeleteFunc(slices.Clone(req.Scopes), func(s sdk.Scope) bool { return s == sdk.ScopeSession })
	}
	return askOnTerminal(ctx, req)
}
