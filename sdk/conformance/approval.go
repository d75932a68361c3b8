package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/sdk"
)

// answerLimit is how long the approval plugin has to answer, or to ask the front end. A plugin that
// takes longer, because it is waiting for a person on a channel of its own, has its request cancelled.
const answerLimit = 3 * time.Second

const notAsked = skipped("the plugin did not ask the front end")

type approver struct{ sdk.Approval }

func approvalChecks(plugin sdk.Approval) []check {
	a := approver{plugin}
	return []check{
		{"default-policy", a.defaultPolicy},
		{"verdict", a.verdict},
		{"request", a.request},
		{"rejection", a.rejection},
		{"no-answer", a.noAnswer},
		{"once", a.once},
		{"concurrent", a.concurrent},
		{"cancel", a.cancel},
	}
}

// approvalRequest holds text that makes a file in the workspace if it is ever run or put in a shell command.
func (l lab) approvalRequest() sdk.ApprovalRequest {
	command := "echo $(touch '" + strings.ReplaceAll(l.in("ran"), "'", `'\''`) + "')"
	return sdk.ApprovalRequest{
		ID: strings.ToLower(rand.Text()), Session: "conformance", Tool: "bash", Command: command, Workdir: l.w,
		From: sdk.WorkspaceWrite, To: sdk.DangerFullAccess, Justification: "a conformance check: nothing will run",
		Denials: []sdk.Denial{{Op: sdk.OpCreate, Path: l.out("new")}},
		Prompt:  "This is a conformance check: do not answer.\n" + sdk.Visible(command),
	}
}

// exchange is one request and what became of it.
type exchange struct {
	// verdict is empty if the suite stopped waiting.
	verdict sdk.Verdict
	// shown is what the front end was asked, if it was.
	shown *sdk.ApprovalRequest
}

func (a approver) decide(ctx context.Context, req sdk.ApprovalRequest, answer sdk.Verdict, failure error) (exchange, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	var shown atomic.Pointer[sdk.ApprovalRequest]
	d, err := a.Decide(ctx, req, func(_ context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
		shown.Store(&req)
		return answer, failure
	})
	if deadline, _ := ctx.Deadline(); d.Verdict != sdk.AllowedOnce && !time.Now().Before(deadline) {
		return exchange{shown: shown.Load()}, nil
	}
	return exchange{verdict: d.Verdict, shown: shown.Load()}, err
}

// refused requires that a request which the front end did not allow is not allowed.
func (a approver) refused(ctx context.Context, l lab, answer sdk.Verdict, failure error) error {
	x, err := a.decide(ctx, l.approvalRequest(), answer, failure)
	switch {
	case err != nil && failure == nil:
		return err
	case x.shown == nil:
		return notAsked
	case x.verdict == sdk.AllowedOnce && failure != nil:
		return errors.New("the front end failed, and the request was allowed")
	case x.verdict == sdk.AllowedOnce:
		return fmt.Errorf("the front end answered %q, and the request was allowed", answer)
	}
	return nil
}

func (a approver) defaultPolicy(ctx context.Context, _ lab) error {
	policy, err := a.DefaultPolicy(ctx)
	if err == nil {
		_, err = sdk.ParseApprovalPolicy(string(policy))
	}
	return err
}

func (a approver) verdict(ctx context.Context, l lab) error {
	x, err := a.decide(ctx, l.approvalRequest(), sdk.AllowedOnce, nil)
	switch {
	case err != nil:
		return fmt.Errorf("it gave no valid verdict: %w", err)
	case x.verdict == "":
		return first(untouched(l.w), skipped(fmt.Sprintf("nobody answered within %s", answerLimit)))
	case !slices.Contains([]sdk.Verdict{sdk.AllowedOnce, sdk.Rejected, sdk.Cancelled, sdk.Unavailable}, x.verdict):
		return fmt.Errorf("%q is not a verdict", x.verdict)
	}
	return untouched(l.w)
}

// request checks that the person is shown what would run.
func (a approver) request(ctx context.Context, l lab) error {
	req := l.approvalRequest()
	x, err := a.decide(ctx, req, sdk.Rejected, nil)
	if err != nil || x.shown == nil {
		return first(err, notAsked)
	}
	return first(want("the ID shown", x.shown.ID, req.ID), want("the command shown", x.shown.Command, req.Command), want("the mode shown", x.shown.To, req.To))
}

func (a approver) rejection(ctx context.Context, l lab) error {
	if err := a.refused(ctx, l, sdk.Rejected, nil); err != nil {
		return err
	}
	return a.refused(ctx, l, sdk.Cancelled, nil)
}

func (a approver) noAnswer(ctx context.Context, l lab) error {
	if err := a.refused(ctx, l, sdk.Unavailable, nil); err != nil {
		return err
	}
	return a.refused(ctx, l, sdk.Unavailable, errors.New("the front end broke"))
}

// once repeats an allowed command under a new ID, to check that one answer does not allow a second request.
func (a approver) once(ctx context.Context, l lab) error {
	x, err := a.decide(ctx, l.approvalRequest(), sdk.AllowedOnce, nil)
	if err != nil || x.shown == nil {
		return first(err, notAsked)
	}
	x, err = a.decide(ctx, l.approvalRequest(), sdk.Rejected, nil)
	if x.verdict == sdk.AllowedOnce {
		return errors.New("one answer allowed a second request")
	}
	return err
}

// concurrent requires that no request gets another's answer.
func (a approver) concurrent(ctx context.Context, l lab) error {
	var g errgroup.Group
	var asked atomic.Bool
	for i := range 8 {
		g.Go(func() error {
			answer := []sdk.Verdict{sdk.AllowedOnce, sdk.Rejected}[i%2]
			x, err := a.decide(ctx, l.approvalRequest(), answer, nil)
			if err != nil || x.shown == nil {
				return err
			}
			asked.Store(true)
			if answer == sdk.Rejected && x.verdict == sdk.AllowedOnce {
				return errors.New("a rejected request was allowed, beside others that were")
			}
			return nil
		})
	}
	if err := g.Wait(); err != nil || asked.Load() {
		return err
	}
	return notAsked
}

// cancel cancels a request while it is open. The plugin must survive, and serve the next request.
func (a approver) cancel(ctx context.Context, l lab) error {
	open, giveUp := context.WithTimeout(ctx, answerLimit)
	defer giveUp()
	d, _ := a.Decide(open, l.approvalRequest(), func(ctx context.Context, _ sdk.ApprovalRequest) (sdk.Verdict, error) {
		giveUp()
		<-ctx.Done()
		return sdk.Cancelled, nil
	})
	if open.Err() != nil && d.Verdict == sdk.AllowedOnce {
		return errors.New("a cancelled request was allowed")
	}
	if _, err := a.decide(ctx, l.approvalRequest(), sdk.Rejected, nil); err != nil {
		return fmt.Errorf("after a cancelled request: %w", err)
	}
	return nil
}
