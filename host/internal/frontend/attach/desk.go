package attach

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// Owner identifies the agent and the call to which a held call belongs. An agent's hooks are separate
// processes, so one process begins such a call and another ends it.
type Owner struct {
	// Agent tells the main agent, for which it is empty, from each subagent. Call is the agent's name for the call.
	Agent, Call string
}

// covers takes an empty Call to mean all of that agent's calls.
func (o Owner) covers(other Owner) bool {
	return o.Agent == other.Agent && (o.Call == "" || o.Call == other.Call)
}

// Dialog describes what an agent's own approval dialog can do.
type Dialog struct {
	// Scope is how long a yes should keep the grants, if they can be kept.
	Scope sdk.Scope
	// MaxBytes bounds the prompt that it shows whole. A longer one goes to the next answerer.
	MaxBytes int
}

// Ticket is a command's request, which waits at the host until the command comes with the token.
type Ticket struct {
	// Token is empty if the command needs no approval.
	Token string
	// Question, unless it is nil, is what the person must agree to before the token is used. Scope is what a yes is for.
	Question *sdk.ApprovalRequest
	Scope    sdk.Scope
}

// held is a call that goes on after the request that began it was answered.
type held struct {
	owner Owner
	// token and command are empty for a call of a file tool.
	token, command string
	// shown says that the agent has put the question to a person, or that someone else has answered it.
	shown bool
	// redeemed is set before release is closed. The rest is set before done is.
	redeemed      bool
	release, done chan struct{}
	permit        *host.Permit
	result        host.Result
}

// desk keeps a session's held calls. They end with the host.
type desk struct {
	session *host.Session
	mu      sync.Mutex
	calls   []*held
	// reminders wait for the end of a batch of calls.
	reminders []string
}

// begin runs a call until that calls pause, and reports whether it did. pause returns when the call is released.
// ctx bounds only the part before the pause.
func (d *desk) begin(ctx context.Context, h *held, run func(ctx context.Context, pause func(context.Context))) (paused bool) {
	h.release, h.done = make(chan struct{}), make(chan struct{})
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	waiting := make(chan struct{})
	announce := sync.OnceFunc(func() { close(waiting) })
	go func() {
		defer close(h.done)
		defer cancel()
		run(life, func(ctx context.Context) {
			announce()
			select {
			case <-h.release:
			case <-ctx.Done():
			}
		})
	}()
	select {
	case <-waiting:
		return true
	case <-h.done:
		return false
	}
}

func (d *desk) keep(h *held) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls = append(d.calls, h)
}

// finish releases the calls that match, and returns them once they are over. Each is returned only once.
func (d *desk) finish(match func(*held) bool, redeemed bool) (taken []*held) {
	d.mu.Lock()
	d.calls = slices.DeleteFunc(d.calls, func(h *held) bool {
		if match(h) {
			taken = append(taken, h)
		}
		return match(h)
	})
	d.mu.Unlock()
	for _, h := range taken {
		h.redeemed = redeemed
		close(h.release)
		<-h.done
	}
	return taken
}

// ask takes a command's request as far as the question for the person at the agent, if it comes to that.
func (d *desk) ask(ctx context.Context, owner Owner, cmd host.Command, dialog Dialog) (Ticket, error) {
	h := &held{owner: owner, token: rand.Text(), command: cmd.Own.Text}
	question := make(chan Ticket, 1)
	paused := d.begin(ctx, h, func(ctx context.Context, pause func(context.Context)) {
		cmd.Approve = func(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
			if len(req.Prompt) > dialog.MaxBytes {
				return sdk.Unavailable, nil
			}
			ticket := Ticket{Token: h.token, Question: &req, Scope: sdk.ScopeOnce}
			if slices.Contains(req.Scopes, dialog.Scope) {
				ticket.Scope = dialog.Scope
			}
			select {
			case question <- ticket:
			default:
			}
			if pause(ctx); ctx.Err() != nil {
				return sdk.Cancelled, nil
			} else if !h.redeemed {
				return sdk.Rejected, nil
			}
			return ticket.Scope.Verdict(), nil
		}
		h.permit, h.result.Err = d.session.Ask(ctx, cmd)
	})
	if !paused && (h.result.Err != nil || !h.permit.Needed()) {
		return Ticket{}, h.result.Err
	}
	h.shown = !paused
	d.keep(h)
	if paused {
		return <-question, nil
	}
	return Ticket{Token: h.token}, nil
}

// look returns a token's command. With show, it notes that a person is being asked about it.
func (d *desk) look(token string, show bool) (command string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.calls, func(h *held) bool { return token != "" && h.token == token })
	if i < 0 {
		return "", errLapsed()
	}
	h := d.calls[i]
	if h.shown = h.shown || show; !h.shown {
		return "", sdk.NewError(sdk.ErrApprovalUnavailable, "the agent allowed this request without showing it to the user, so nothing ran").
			WithFix("tell the user, who can switch to a permission mode that asks, or run `cordon grant`")
	}
	return h.command, nil
}

// redeem treats the arrival of a token as the person's approval, and returns what that allows.
func (d *desk) redeem(token string) (*host.Permit, error) {
	taken := d.finish(func(h *held) bool { return h.token == token && h.shown }, true)
	if len(taken) == 0 {
		return nil, errLapsed()
	}
	return taken[0].permit, taken[0].result.Err
}

func errLapsed() error {
	return sdk.NewError(sdk.ErrApprovalUnavailable, "this approval was refused, has been used or has lapsed, so nothing ran").WithFix("ask again")
}

// open begins a call of a file tool. It returns a result only if the call is refused.
func (d *desk) open(ctx context.Context, owner Owner, files host.OwnFiles) host.Result {
	h := &held{owner: owner}
	if !d.begin(ctx, h, func(ctx context.Context, pause func(context.Context)) {
		h.result = d.session.Supervise(ctx, files, pause)
	}) {
		return h.result
	}
	d.keep(h)
	return host.Result{}
}

func (d *desk) remind(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reminders = append(d.reminders, text)
}

// settle ends an owner's file calls and refuses its requests. It returns what the model should be told, and the first error.
func (d *desk) settle(owner Owner) (texts []string, err error) {
	if owner.Call == "" {
		d.mu.Lock()
		texts, d.reminders = d.reminders, nil
		d.mu.Unlock()
	}
	for _, h := range d.finish(func(h *held) bool { return owner.covers(h.owner) }, false) {
		switch {
		case h.token != "" && h.result.Err != nil:
			// A headless agent refuses by itself, and gives the model only the question.
			texts = append(texts, "[sandbox: the request was not approved, so that command did not run; do not work around it]")
		case h.result.Text != "":
			texts, err = append(texts, h.result.Text), cmp.Or(err, h.result.Err)
		}
	}
	return texts, err
}
