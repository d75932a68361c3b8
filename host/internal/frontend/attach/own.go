package attach

import (
	"context"
	"strings"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// These requests are for an agent that keeps its own tools.

// Standing is the session as it is now.
type Standing struct {
	host.Status
	// Fresh says that the model has not yet been given the policy message in Context.
	Fresh bool
}

// Standing describes the session. With tell, the policy message counts as given from then on.
func (c *Client) Standing(ctx context.Context, tell bool) (Standing, error) {
	r, err := c.exchange(ctx, request{Kind: kindStanding, Tell: tell}, nil, nil, nil)
	return r.Standing, err
}

// Ask begins [host.Session.Ask]. The host takes [Client.Redeem] for the person's yes, and [Client.Settle] for their no.
// scope is how long the command wants its grants to last.
func (c *Client) Ask(ctx context.Context, owner Owner, cmd host.Command, scope sdk.Scope) (Ticket, error) {
	r, err := c.exchange(ctx, request{Kind: kindPetition, Owner: owner, Command: commandOf(cmd), Scope: scope}, nil, nil, nil)
	return r.Ticket, err
}

// Open begins [host.Session.Supervise], which lasts until [Client.Settle]. With an error comes its text for the model.
func (c *Client) Open(ctx context.Context, owner Owner, files host.OwnFiles) (string, error) {
	r, err := c.exchange(ctx, request{Kind: kindOpen, Owner: owner, Files: files}, nil, nil, nil)
	return r.Text, err
}

// Settle ends what the host holds for an owner, and returns what the model should be told, which includes any error.
func (c *Client) Settle(ctx context.Context, owner Owner) (string, error) {
	r, err := c.exchange(ctx, request{Kind: kindSettle, Owner: owner}, nil, nil, nil)
	return r.Text, err
}

// serveOwn does one of those requests.
func (v *visit) serveOwn(ctx context.Context, req request, done *reply) (err error) {
	switch req.Kind {
	case kindStanding:
		var fresh string
		if req.Tell {
			fresh, err = v.session.PolicyContext(ctx)
		}
		if err == nil {
			done.Standing.Status, err = v.session.Status(ctx)
		}
		done.Standing.Fresh = fresh != ""
	case kindPetition:
		done.Ticket, err = v.desk.ask(ctx, req.Owner, v.command(req.Command, nil), req.Scope)
	case kindOpen:
		refusal := v.desk.open(ctx, req.Owner, req.Files)
		done.Text, err = refusal.Text, refusal.Err
	case kindSettle:
		var texts []string
		texts, err = v.desk.settle(req.Owner)
		done.Text = strings.Join(texts, "\n")
	}
	return err
}
