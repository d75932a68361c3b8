package userapproval

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/sdk"
)

// answerer decides a request, or passes it on with [sdk.Unavailable].
type answerer func(ctx context.Context, req sdk.ApprovalRequest, ask sdk.Asker) (sdk.Decision, error)

type link struct {
	name   string
	answer answerer
}

type chain struct {
	policy sdk.ApprovalPolicy
	links  []link
}

func (c *chain) DefaultPolicy(context.Context) (sdk.ApprovalPolicy, error) { return c.policy, nil }

func (c *chain) Features(context.Context) (sdk.FeatureSet, error) {
	return sdk.NewFeatureSet(sdk.FeatureGrants), nil
}

// Decide ignores the default policy: the host applies the session's own before it asks.
func (c *chain) Decide(ctx context.Context, req sdk.ApprovalRequest, ask sdk.Asker) (sdk.Decision, error) {
	unanswered := sdk.Decision{Verdict: sdk.Unavailable, Detail: "no answerer could reach a person; the deployer can add \"inbox\" to the approval plugin's answerers"}
	for _, l := range c.links {
		d, err := l.answer(ctx, req, ask)
		d.Answerer = l.name
		switch {
		case ctx.Err() != nil:
			return sdk.Decision{Verdict: sdk.Cancelled, Answerer: l.name}, nil
		case err != nil:
			// The person may have seen the request and meant to refuse it, so no other answerer is asked.
			return failed(l.name, err.Error()), nil
		case d.Verdict.Scope() != "", d.Verdict == sdk.Rejected, d.Verdict == sdk.Cancelled:
			return d, nil
		case d.Verdict != sdk.Unavailable:
			return failed(l.name, fmt.Sprintf("it gave the unknown verdict %q", d.Verdict)), nil
		case d.Detail != "":
			unanswered = d
		}
	}
	return unanswered, nil
}

func failed(name, why string) sdk.Decision {
	return sdk.Decision{Verdict: sdk.Unavailable, Answerer: name, Detail: fmt.Sprintf("the %s answerer failed: %s", name, sdk.Visible(why))}
}

func askClient(ctx context.Context, req sdk.ApprovalRequest, ask sdk.Asker) (sdk.Decision, error) {
	verdict, err := ask(ctx, req)
	return sdk.Decision{Verdict: verdict}, err
}

func askInbox(box approvalinbox.Inbox, timeout time.Duration) answerer {
	return func(ctx context.Context, req sdk.ApprovalRequest, _ sdk.Asker) (sdk.Decision, error) {
		hclog.Default().Info("a request waits for `cordon approve` or `cordon reject`", "id", req.ID, "timeout", timeout)
		verdict, err := box.Wait(ctx, req, timeout)
		d := sdk.Decision{Verdict: verdict}
		if verdict == sdk.Unavailable {
			d.Detail = fmt.Sprintf("nobody answered within %s, and the request was withdrawn. "+
				"Tell the user to run `cordon approvals --watch` in a terminal of their own, and to answer with "+
				"`cordon approve ID` or `cordon reject ID`; ask again only once they are ready", timeout)
		}
		return d, err
	}
}
