package host

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// advice is what a result says of its denials.
type advice struct {
	// markers say what was denied and why. hint tells the model what to send next, and is empty if
	// nobody could be asked.
	markers []string
	hint    string
	grants  []sdk.Grant
	retry   sdk.Mode
}

// about says what the call is for, so that a prompt can show the denials of that command or file and no others.
func (c *call) about(command, dir, file string) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", command, dir, file))
	c.command, c.dir, c.file, c.subject = command, dir, file, hex.EncodeToString(sum[:8])
}

// advise explains the denials of the call that ran under p, and finds the narrowest way past them.
func (c *call) advise(ctx context.Context, ran *call, p plan, denials []sdk.Denial) advice {
	c.record.Subject = ran.subject
	a := advice{markers: append(render.Denied(p.Policy, denials), whys(p, denials)...), retry: c.retry(p.mode, denials)}
	repair := render.Repair(denials, escalation.Argv)
	a.markers = append(a.markers, render.HalfDone(denials, repair)...)
	retry := request{provider: ran.provider, state: c.state, dir: ran.dir, mode: p.mode, grants: p.grants[:p.own]}
	if a.grants = c.suggest(ctx, retry, p.site, site.Denied{Policy: p.Policy, Denials: denials, Command: ran.command}); len(a.grants) > 0 {
		// Grants that were allowed for this call only must be asked for again in the retry.
		a.grants = slices.Concat(ran.approved, a.grants)
	}
	if ran.final {
		a.retry = ""
	}
	if a.retry == "" {
		return a
	}
	hint := render.Retry{Subject: subjectCommand, Grants: a.grants, KeepsMode: p.mode != c.rt.mode(c.state), Repairs: repair != ""}
	hint.Own, hint.Wider = ran.own, a.retry
	if ran.provider.files {
		hint.Subject, hint.Lasts = subjectOperation, ran.own && c.couldLast(p, a.grants)
	} else if a.retry != sdk.DangerFullAccess {
		hint.Or = a.retry
	}
	if len(a.grants) == 0 && slices.ContainsFunc(denials, grants.IsLookup) {
		hint.UnknownHost = c.grantable(ctx, retry, []policy.Grant{{Grant: "connect:host.invalid"}})
	}
	if len(a.grants) > 0 || !ran.reads {
		a.hint = hint.String()
	}
	return a
}

// couldLast reports whether grants could be allowed for the session. One that lifts a protection is for a single call.
func (c *call) couldLast(p plan, suggested []sdk.Grant) bool {
	return slices.Contains(c.rt.deployment.Escalation.Scopes, sdk.ScopeSession) && !slices.ContainsFunc(suggested, func(g sdk.Grant) bool {
		_, rule := policy.Explain(p.Policy, g.Path())
		return g.Kind() == sdk.GrantWrite && rule.Source != sdk.SourceDefault
	})
}

// suggest returns those of the suggestions that could be granted on top of a request.
func (c *call) suggest(ctx context.Context, req request, at site.Site, denied site.Denied) (suggested []sdk.Grant) {
	// A site that cannot be reached has nothing to suggest.
	found, _ := at.Suggest(ctx, denied)
	candidates := make([]policy.Grant, len(found))
	for i, s := range found {
		candidates[i], candidates[i].Lifts = s.Grant, true
	}
	all := len(candidates) > 0 && c.grantable(ctx, req, candidates)
	for i, g := range candidates {
		if all || len(candidates) > 1 && c.grantable(ctx, req, []policy.Grant{g}) {
			suggested = append(suggested, found[i].Spelled)
		}
	}
	return suggested
}

func (c *call) grantable(ctx context.Context, req request, more []policy.Grant) bool {
	req.grants = slices.Concat(req.grants, more)
	_, err := c.vet(ctx, req)
	return err == nil
}

// maxWhys keeps a command that was denied in many places from filling the model's context.
const maxWhys = 6

// whys returns a line for each rule behind the denials.
func whys(p plan, denials []sdk.Denial) (lines []string) {
	for i, rule := range p.rulesOf(denials) {
		if why := whyDenied(p, denials[i], rule); why != "" && !slices.Contains(lines, render.Why(why)) && len(lines) < maxWhys {
			lines = append(lines, render.Why(why))
		}
	}
	return lines
}

// rulesOf returns the rule that governs each denied path. If the site cannot be reached, the names alone decide.
func (p plan) rulesOf(denials []sdk.Denial) []sdk.Rule {
	paths, rules := make([]string, len(denials)), make([]sdk.Rule, len(denials))
	for i, d := range denials {
		paths[i] = d.Path
	}
	explained, err := p.site.Explain(p.Policy, paths...)
	for i, path := range paths {
		if err == nil {
			rules[i] = explained[i].Rule
		} else {
			rules[i] = p.Policy.Decide(path)
		}
	}
	return rules
}

func whyDenied(p plan, d sdk.Denial, rule sdk.Rule) string {
	network := p.Policy.Network
	onDisk := len(d.Path) > 0 && d.Path[0] == '/'
	switch {
	case onDisk && rule.Access == sdk.AccessHidden:
		return reason(rule, p.mode)
	case d.Op == sdk.OpConnect && network.IsService(d.Path):
		return reason(sdk.Rule{Path: d.Path, Source: sdk.SourceSocket}, p.mode)
	case d.Op == sdk.OpConnect && !onDisk && network.Mode == sdk.NetworkProxy:
		return "only the hosts in policy.allow_hosts and in grants can be reached, and only through the proxy"
	case (d.Op == sdk.OpConnect || !onDisk) && network.Restricted():
		return "policy.network closes it"
	case !onDisk || d.Op == sdk.OpConnect || d.Op == sdk.OpRead || d.Op == sdk.OpMount:
		return ""
	case rule.Access == sdk.AccessWrite:
		return "the path is writable, but the operation would change the folder that holds it, move or create a protected path, or create a device"
	}
	return reason(rule, p.mode)
}

// retry is the narrowest mode that could be approved and would allow what was denied under ran, or "".
func (c *call) retry(ran sdk.Mode, denials []sdk.Denial) sdk.Mode {
	situation := c.situation()
	modes := slices.DeleteFunc(situation.Grantable(), func(m sdk.Mode) bool { return !m.WiderThan(ran) })
	if !situation.Advertise || len(modes) == 0 {
		return ""
	}
	widest := modes[len(modes)-1]
	if len(modes) == 1 {
		return widest
	}
	wider, err := c.plan(request{provider: c.provider, state: c.state, mode: modes[0], escalated: true})
	if err != nil || slices.ContainsFunc(denials, func(d sdk.Denial) bool { return d.Op == sdk.OpConnect }) ||
		slices.ContainsFunc(wider.rulesOf(denials), func(r sdk.Rule) bool { return !r.Access.Writable() }) {
		return widest
	}
	return modes[0]
}

// PastDenial is a denial from one of a session's earlier calls.
type PastDenial struct {
	sdk.Denial
	Time time.Time
}

// Denials returns the denials of the session's last few calls that were denied, newest call first.
func (s *Session) Denials(context.Context) ([]PastDenial, error) {
	state, err := s.log.State()
	var past []PastDenial
	for _, call := range slices.Backward(state.Denied) {
		for _, d := range call.Denials {
			past = append(past, PastDenial{d, call.Time})
		}
	}
	return past, err
}
