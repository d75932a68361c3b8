package host

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// wish is what a call wants beyond the session's own policy.
type wish struct {
	escalation.Pair
	// asked are the grants that need a person's answer. It is empty but not nil if the call came with an empty list.
	asked []sdk.Grant
	// given are the grants that the caller gives on its own authority, which need no answer.
	given []sdk.Grant
}

// describer returns the parts of an approval request that differ from tool to tool. wider is the call
// as it would run once approved. An error means that the call would fail even then, so nobody is asked.
type describer func(wider request) (sdk.ApprovalRequest, error)

func (r *Runtime) situation(state sessionlog.State, confines bool) escalation.Situation {
	e := r.deployment.Escalation
	return escalation.Situation{
		Mode: r.mode(state), Confines: confines, Composed: r.approval != nil, Policy: r.approvalPolicy(state),
		Advertise: e.Advertise, RunRedundant: e.Redundant == deploy.RedundantRun, Grants: len(e.Scopes) > 0,
	}
}

func (c *call) situation() escalation.Situation {
	s := c.rt.situation(c.state, c.provider.Confines)
	s.Reachable = c.stored() || c.asker != nil
	return s
}

// ownRequest is the call under the session's own policy.
func (c *call) ownRequest() request {
	return request{provider: c.provider, state: c.state, mode: c.rt.mode(c.state), environ: c.environ, dir: c.dir, limits: c.limits}
}

// authorise returns the plan that the call may run under. That is the session's plan or, once a person
// has approved it, the plan that the call wishes for.
func (c *call) authorise(ctx context.Context, w wish, describe describer) (plan, error) {
	req, err := c.decide(ctx, w, describe)
	if err != nil {
		return plan{}, err
	}
	return c.admitDecided(req)
}

// admitDecided resolves the policy only after the person's answer, because the disk may have changed in
// the minutes that the answer took.
func (c *call) admitDecided(req request) (plan, error) {
	p, err := c.admit(req)
	if c.provider.Confines {
		c.record.Mode, c.record.Grants = req.mode, sessionlog.Grants(p.inForce())
	}
	return p, err
}

// decide returns the request that the call may run as, and asks a person if it has to.
func (c *call) decide(ctx context.Context, w wish, describe describer) (request, error) {
	if !c.provider.Confines {
		if err := c.unenforceable(c.state); err != nil {
			return request{}, err
		}
	}
	situation := c.situation()
	own := c.ownRequest()
	var err error
	if own.grants, err = c.given(ctx, own, w.given); err != nil {
		return request{}, err
	}
	wider := own
	if w.Mode.WiderThan(own.mode) {
		wider.mode, wider.escalated = w.Mode, true
	}
	lacking, err := c.lacking(wider, w.asked)
	if err != nil {
		return request{}, err
	}
	situation.LacksGrants = len(lacking) > 0
	if len(w.asked) > 0 && w.Mode == own.mode {
		// Models often repeat the current mode beside their grants, which is not a request for a wider mode.
		w.Mode = ""
	}
	if w.asked != nil && !situation.LacksGrants && w.Mode == "" {
		w.Justification = ""
	}

	ask, refusal := situation.Check(w.Pair)
	if ask || errors.Is(refusal, sdk.ErrApprovalDisabled) && (wider.escalated || situation.LacksGrants) {
		return c.escalate(ctx, petition{wider, lacking, w.Justification, refusal}, describe)
	}
	return own, refusal
}

// given resolves and vets the caller's own grants, and drops those that the call already has.
func (c *call) given(ctx context.Context, req request, list []sdk.Grant) ([]policy.Grant, error) {
	if len(list) == 0 {
		return nil, nil
	}
	base, err := c.plan(req)
	if err != nil {
		return nil, err
	}
	parsed, err := c.parse(site.GrantRequest{Grants: list, Clues: c.clues(), Vouched: true, Base: &base.Policy})
	if err != nil {
		return nil, err
	}
	for _, g := range parsed {
		g.Lifts = true
		if !c.provider.Confines || !g.Held {
			req.grants = append(req.grants, g.Grant)
		}
	}
	if len(req.grants) > 0 {
		_, err = c.vet(ctx, req)
	}
	return req.grants, err
}

// lacking resolves the grants that a call asks for, and returns those that it would not have under req.
func (c *call) lacking(req request, asked []sdk.Grant) (lacking []grants.Parsed, err error) {
	if len(asked) == 0 {
		return nil, nil
	}
	if len(asked) > grants.MaxAsked {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, "the call asks for %d grants, and the limit is %d", len(asked), grants.MaxAsked).
			WithFix("ask for one folder instead of each file in it")
	}
	base, err := c.plan(req)
	if err != nil {
		return nil, err
	}
	parsed, err := c.parse(site.GrantRequest{Grants: asked, Clues: c.clues(), Base: &base.Policy})
	for _, g := range parsed {
		repeated := slices.ContainsFunc(lacking, func(other grants.Parsed) bool { return other.Grant.Grant == g.Grant.Grant })
		if !repeated && (!c.provider.Confines || !g.Held) {
			lacking = append(lacking, g.Parsed)
		}
	}
	return lacking, err
}

func (c *call) clues() grants.Clues {
	return grants.Clues{Command: c.command, File: c.file, Denials: slices.Concat(c.state.DenialsOf(c.subject), c.state.Denials)}
}

// petition is a call that needs a person's answer.
type petition struct {
	// wider is the call with the mode that it asks for, and as yet without the grants.
	wider         request
	lacking       []grants.Parsed
	justification string
	// disabled is set if the session's approval policy is never. It is the error to return instead of asking.
	disabled error
}

// escalate puts a petition to a person, and returns the request that they allowed.
func (c *call) escalate(ctx context.Context, pt petition, describe describer) (request, error) {
	if pt.disabled == nil && c.rt.exposesCredentials(c.provider, pt.wider.mode) {
		// Nobody is asked to allow a call that would then be refused.
		if err := c.rt.refuseGaps([]sdk.Gap{sdk.GapCredentials}); err != nil {
			return request{}, err
		}
	}
	asked := make([]policy.Grant, len(pt.lacking))
	for i, g := range pt.lacking {
		asked[i], asked[i].Lifts = g.Grant, true
	}
	given, wider := pt.wider.grants, pt.wider
	wider.grants = slices.Concat(asked, given)
	extras := escalation.Extras{Background: c.background, Credentials: c.rt.exposedCredentials()}
	var scopes []sdk.Scope
	if len(asked) > 0 && pt.disabled == nil {
		p, err := c.vet(ctx, wider)
		if err != nil {
			return request{}, err
		}
		for i := range asked {
			// A grant overrides a protection only if the prompt told the person about that protection.
			asked[i].Lifts = asked[i].Kind() == sdk.GrantWrite && p.Standings[i].Guarded()
			note := grantNote(pt.lacking[i], p.Standings[i], p)
			if note.Warning, err = p.warning(asked[i].Grant); err != nil {
				return request{}, err
			}
			extras.Grants = append(extras.Grants, note)
		}
		wider.grants, scopes = slices.Concat(asked, given), c.scopesFor(ctx, wider, asked, p)
	}

	req, err := describe(wider)
	if err != nil && pt.disabled == nil {
		return request{}, err
	}
	req.ID, req.Session, req.Denials = strings.ToLower(rand.Text()[:16]), c.ID(), c.state.DenialsOf(c.subject)
	req.From, req.To, req.Justification, req.Scopes = c.rt.mode(c.state), wider.mode, pt.justification, scopes
	for _, g := range asked {
		req.Grants = append(req.Grants, g.Grant)
	}
	req.Prompt = escalation.Prompt(req, extras)
	if pt.disabled != nil {
		if _, err := c.log.Append(c.asked(req), decided(req, sdk.Decision{Verdict: sdk.Rejected, Answerer: "policy"})); err != nil {
			return request{}, err
		}
		return request{}, pt.disabled
	}

	decision, err := c.ask(ctx, req)
	if err != nil {
		return request{}, err
	}
	c.approved = req.Grants
	if scope := decision.Verdict.Scope(); scope != sdk.ScopeOnce {
		if _, err := c.remember(asked, scope, decision.Answerer, req.Justification); err != nil {
			c.notify(fmt.Sprintf("the grants were allowed for the %s, but hold for one call only: %v", scope, err))
		} else {
			c.approved = nil
		}
	}
	// Read the log again, because a grant may have been revoked while the request waited.
	state, err := c.log.State()
	c.state.Grants, wider.state.Grants = state.Grants, state.Grants
	return wider, err
}

func grantNote(g grants.Parsed, standing policy.Standing, p plan) (note escalation.GrantNote) {
	if len(g.At.Links) > 0 {
		note.Facts = append(note.Facts, "it was asked for as "+g.Literal.Path()+", which leads here")
	}
	switch missing := g.At.Kind == sdk.KindMissing; {
	case g.Kind() != sdk.GrantWrite:
	case missing && g.Folder:
		note.Facts = append(note.Facts, "it does not exist, and will be a new folder")
	case missing:
		note.Facts = append(note.Facts, "it does not exist, and will be a new file")
	}
	if standing.Guarded() {
		note.Facts = append(note.Facts, ruleReason(standing.Guard, p.mode))
	}
	return note
}

// scopesFor returns how long a request's grants may be allowed for.
func (c *call) scopesFor(ctx context.Context, wider request, asked []policy.Grant, p plan) []sdk.Scope {
	lasting := !wider.escalated && !slices.ContainsFunc(asked, func(g policy.Grant) bool { return g.Lifts })
	// The file tools need no runner, but a grant that is remembered goes to commands too.
	if lasting && c.rt.readsGrants(ctx) && (!c.provider.files || p.checkEnforceable(ctx) == nil) {
		return c.rt.deployment.Escalation.Scopes
	}
	return []sdk.Scope{sdk.ScopeOnce}
}

// readsGrants reports whether the approval plugin has declared [sdk.FeatureGrants].
func (r *Runtime) readsGrants(ctx context.Context) bool {
	declarer, ok := r.approval.(sdk.Declarer)
	if !ok {
		return false
	}
	features, err := declarer.Features(ctx)
	return err == nil && features.Has(sdk.FeatureGrants)
}

// ErrDismissedUnseen is for an [sdk.Asker] whose front end dismissed a request that no person can have read.
// The next answerer is tried, and the request counts as cancelled only if none answers.
var ErrDismissedUnseen = errors.New("the request was dismissed before anyone could read it")

// ask returns no error only for an allowing decision that is on the disk.
func (c *call) ask(ctx context.Context, req sdk.ApprovalRequest) (sdk.Decision, error) {
	if _, err := c.log.Append(c.asked(req)); err != nil {
		return sdk.Decision{}, err
	}
	if c.asking != nil {
		defer c.asking(req)()
	}
	sent := req
	if len(req.Grants) > 0 && !c.rt.readsGrants(ctx) {
		sent = escalation.WithoutGrants(req)
	}
	var unseen atomic.Bool
	// The person is shown the host's own request, whatever the plugin passes back.
	decision, err := c.rt.approval.Decide(ctx, sent, func(ctx context.Context, _ sdk.ApprovalRequest) (verdict sdk.Verdict, err error) {
		if c.asker == nil {
			return sdk.Unavailable, nil
		}
		defer c.rt.recover(func(panicked error) { verdict, err = sdk.Unavailable, panicked })
		if verdict, err = c.asker(ctx, req); errors.Is(err, ErrDismissedUnseen) {
			unseen.Store(true)
			return sdk.Unavailable, nil
		}
		return verdict, err
	})
	if unseen.Load() && decision.Verdict == sdk.Unavailable {
		decision.Verdict = sdk.Cancelled
	}
	decision = escalation.Normalise(req, decision, err, ctx.Err() != nil)
	state, err := c.log.Append(decided(req, decision))
	if err != nil {
		return decision, err
	}
	subject := subjectCommand
	if req.Path != "" {
		subject = subjectOperation
	}
	if decision.Verdict.Scope() != "" && c.rt.approvalPolicy(state) != sdk.ApprovalAsk {
		return decision, escalation.Withdrawn(subject)
	}
	return decision, escalation.Refusal(decision, subject, req)
}

// These are the nouns that messages use for a call.
const (
	subjectCommand   = "command"
	subjectOperation = "operation"
)

func (c *call) asked(req sdk.ApprovalRequest) *sessionlog.ApprovalAsked {
	return &sessionlog.ApprovalAsked{
		ID: req.ID, Call: c.state.Seq, Tool: req.Tool, From: req.From, To: req.To,
		Justification: req.Justification, Prompt: req.Prompt, Grants: sessionlog.Grants(req.Grants),
	}
}

func decided(req sdk.ApprovalRequest, d sdk.Decision) *sessionlog.ApprovalDecided {
	return &sessionlog.ApprovalDecided{ID: req.ID, Verdict: d.Verdict, Answerer: d.Answerer, Detail: d.Detail}
}
