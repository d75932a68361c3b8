package site

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
)

// Remote is a [Site] in one instance of a place. No path in an answer is ever used on this machine.
type Remote struct {
	places sdk.Places
	place  sdk.Place
	homes  Homes
	config policy.Config
	// hooks are the hooks' scripts, under the names that they may have in the place.
	hooks []string
	facts Facts

	// sent is how much of each file of long output the place has.
	sending sync.Mutex
	sent    map[string]keptOutput
}

// Reach greets the [Server] in a place. hooks are the absolute paths of the hooks' scripts, which it is to protect.
func Reach(ctx context.Context, places sdk.Places, place sdk.Place, homes Homes, config policy.Config, hooks []string) (r *Remote, err error) {
	r = &Remote{places: places, place: place, homes: homes, config: homes.Config(config), hooks: homes.restricted(hooks), sent: map[string]keptOutput{}}
	r.facts, err = r.greet(ctx)
	return r, err
}

// Place returns the place.
func (r *Remote) Place() sdk.Place { return r.place }

func (r *Remote) greet(ctx context.Context) (Facts, error) {
	return askOnce(ctx, r, greet, greeting{version.String(), r.homes.Root, r.config, r.hooks})
}

func askOnce[Q, A any](ctx context.Context, r *Remote, about topic[Q, A], question Q) (answer A, _ error) {
	data, err := appendGob([]byte(about+"\x00"), question)
	if err == nil {
		data, err = r.places.Consult(ctx, r.place, data)
	}
	if err != nil {
		return answer, err
	}
	if answer, err = fromGob[A](data); err != nil {
		return answer, errGarbled().WithCause(err)
	}
	return answer, nil
}

// ask greets again if the plugin has made a new connection, and so reached a new server.
func ask[Q, A any](ctx context.Context, r *Remote, about topic[Q, A], question Q) (A, error) {
	answer, err := askOnce(ctx, r, about, question)
	if !errors.Is(err, errNotGreeted) {
		return answer, err
	}
	if _, err := r.greet(ctx); err != nil {
		return answer, err
	}
	return askOnce(ctx, r, about, question)
}

// brief is the context of work that cannot be cancelled on this machine either. A place that goes silent ends it.
func brief() context.Context { return context.Background() }

func errGarbled() *sdk.Error {
	return sdk.NewError(sdk.ErrPluginFailed, "cordon-inside gave an answer that does not fit the question").WithFix("remove the session, and start another")
}

// counted refuses an answer that lacks an entry for something that was asked.
func counted[T any](list []T, asked int, err error) ([]T, error) {
	if err == nil && len(list) != asked {
		return nil, errGarbled()
	}
	return list, err
}

// Facts implements [Site].
func (r *Remote) Facts() Facts { return r.facts }

// Resolve implements [Site].
func (r *Remote) Resolve(call policy.Call) (Plan, error) {
	p, err := ask(brief(), r, resolve, portable(call))
	return r.placed(p, call, err)
}

// Admit implements [Site].
func (r *Remote) Admit(a Admission) (Plan, error) {
	p, err := ask(brief(), r, admit, portableAdmission{portable(a.Call), a.Required, a.Command})
	return r.placed(p, a.Call, err)
}

func (r *Remote) placed(p Plan, call policy.Call, err error) (Plan, error) {
	if _, err := counted(p.Standings, len(call.Grants), err); err != nil {
		return Plan{}, err
	}
	p.Policy.Place = r.place
	for i, note := range p.Notes {
		p.Notes[i] = sdk.Visible(note)
	}
	for _, standing := range p.Standings {
		if why, ok := errors.AsType[*sdk.Error](standing.Refused); ok {
			why.Code, why.Message, why.Fix = sdk.Code(sdk.Visible(string(why.Code))), sdk.Visible(why.Message), sdk.Visible(why.Fix)
		}
	}
	return p, nil
}

// Lend implements [Site].
func (r *Remote) Lend(n Needs) (Loan, error) {
	if n.none() {
		return Loan{}, nil
	}
	held, err := ask(brief(), r, lend, n)
	if err != nil || held.Ticket == "" {
		return Loan{Lent: held.Lent}, err
	}
	// A server that cannot be reached gives its loans back by itself.
	return Loan{held.Lent, []func(){func() { _, _ = askOnce(brief(), r, giveBack, held.Ticket) }}}, nil
}

// Watch implements [Site].
func (r *Remote) Watch(p Plan) (Watch, error) {
	var err error
	if !p.Watched {
		_, err = ask(brief(), r, watch, p.Ticket)
	}
	return remoteWatch{r, p.Ticket}, err
}

// Drop implements [Site].
func (r *Remote) Drop(p Plan) {
	if p.Watched {
		remoteWatch{r, p.Ticket}.End(false)
	}
}

type remoteWatch struct {
	*Remote
	ticket string
}

// Check leaves a failure for End to report.
func (w remoteWatch) Check() []audit.Finding {
	findings, _ := askOnce(brief(), w.Remote, look, lookAt{Ticket: w.ticket})
	return findings
}

func (w remoteWatch) End(exposed bool) []audit.Finding {
	findings, err := askOnce(brief(), w.Remote, look, lookAt{w.ticket, true, exposed})
	if err != nil {
		return Unwatched(w.homes.Root)
	}
	return findings
}

// Unwatched is what the audit of a call in a place comes to if the connection ends before the last look.
func Unwatched(root string) []audit.Finding {
	return []audit.Finding{{Kind: audit.Unchecked, Path: root, Detail: "the connection to the session's place ended first"}}
}

// Explain implements [Site].
func (r *Remote) Explain(p sdk.Policy, paths ...string) ([]Explained, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	all, err := ask(brief(), r, explain, explanation{p, paths})
	return counted(all, len(paths), err)
}

// Parse implements [Site].
func (r *Remote) Parse(req GrantRequest) ([]Parsed, error) {
	if req.Vouched {
		req.Grants = slices.Clone(req.Grants)
		for i, g := range req.Grants {
			if !grants.IsHost(g) {
				req.Grants[i] = sdk.NewGrant(g.Kind(), r.homes.Path(g.Path()))
			}
		}
	}
	all, err := ask(brief(), r, parse, req)
	return counted(all, len(req.Grants), err)
}

// Suggest implements [Site].
func (r *Remote) Suggest(ctx context.Context, denied Denied) ([]Suggestion, error) {
	all, err := ask(ctx, r, suggest, denied)
	return all[:min(len(all), grants.MaxAsked)], err
}

// Warning implements [Site].
func (r *Remote) Warning(g Granted) (string, error) { return ask(brief(), r, warning, g) }

// StillStarts implements [Site].
func (r *Remote) StillStarts(list []sdk.Grant) error {
	_, err := ask(brief(), r, stillStarts, list)
	return err
}

// Enforced implements [Site].
func (r *Remote) Enforced(ctx context.Context, p sdk.Policy) (Enforcement, error) {
	return ask(ctx, r, enforced, p)
}

// MakeFolder implements [Site].
func (r *Remote) MakeFolder(path string) error {
	_, err := ask(brief(), r, makeFolder, path)
	return err
}
