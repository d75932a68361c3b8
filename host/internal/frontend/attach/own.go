package attach

import (
	"context"
	"strings"

	"github.com/cordon/cordon/host"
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

// Ask begins [host.Session.Ask]. The host treats [Client.Shown] followed by [Client.Redeem] as the
// person's approval, and [Client.Settle] as their refusal.
func (c *Client) Ask(ctx context.Context, owner Owner, cmd host.Command, dialog Dialog) (Ticket, error) {
	r, err := c.exchange(ctx, request{Kind: kindPetition, Owner: owner, Command: commandOf(cmd), Dialog: dialog}, nil, nil, nil)
	return r.Ticket, err
}

// Shown says that a ticket's question is being put to a person.
func (c *Client) Shown(ctx context.Context, token string) error {
	_, err := c.exchange(ctx, request{Kind: kindShown, Token: token}, nil, nil, nil)
	return err
}

// Approved returns the command that a token can be redeemed for.
func (c *Client) Approved(ctx context.Context, token string) (string, error) {
	r, err := c.exchange(ctx, request{Kind: kindApproved, Token: token}, nil, nil, nil)
	return r.Text, err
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

// Remind leaves text for the model, which the next [Client.Settle] of all of an agent's calls returns.
func (c *Client) Remind(ctx context.Context, text string) error {
	_, err := c.exchange(ctx, request{Kind: kindRemind, Text: text}, nil, nil, nil)
	return err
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
		done.Ticket, err = v.desk.ask(ctx, req.Owner, v.command(req.Command, nil), req.Dialog)
	case kindShown, kindApproved:
		done.Text, err = v.desk.look(req.Token, req.Kind == kindShown)
	case kindOpen:
		refusal := v.desk.open(ctx, req.Owner, req.Files)
		done.Text, err = refusal.Text, refusal.Err
	case kindRemind:
		v.desk.remind(req.Text)
	case kindSettle:
		var texts []string
		texts, err = v.desk.settle(req.Owner)
		done.Text = strings.Join(texts, "\n")
	}
	return err
}
