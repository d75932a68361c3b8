// Package escalation decides what happens to a call that asks for a wider mode or for grants, and words
// each refusal so that a model knows what to send next.
package escalation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Pair is the two parameters with which a call asks for a wider mode, sandbox_permissions and
// justification, as the model sent them.
type Pair struct {
	Mode          sdk.Mode
	Justification string
}

// Situation is everything about a call that bears on its escalation.
type Situation struct {
	// Mode is what the call would run under without asking.
	Mode sdk.Mode
	// Confines is true if the tool's provider does.
	Confines bool
	// Composed is true if an approval plugin is loaded.
	Composed bool
	// Reachable is true if there is a stored session or a front end to ask through.
	Reachable bool
	Policy    sdk.ApprovalPolicy
	// Advertise and RunRedundant are the deployment's escalation block.
	Advertise, RunRedundant bool
	// Grants is true if the deployment allows any, and LacksGrants if the call asks for some that it does not have.
	Grants, LacksGrants bool
}

const omit = "omit both sandbox_permissions and justification"

// omit is how to send the call with no request.
func (s Situation) omit() string {
	if s.LacksGrants {
		return "omit sandbox_grants, sandbox_permissions and justification"
	}
	return omit
}

// Advertised reports whether the tool shows the pair. The mode has no part in it, so that changing the
// mode does not invalidate the model's prompt cache.
func (s Situation) Advertised() bool {
	return s.Advertise && s.Confines && s.Composed && s.Policy == sdk.ApprovalAsk
}

// Grantable returns the modes that a person could approve, narrowest first.
func (s Situation) Grantable() []sdk.Mode {
	if !s.Confines || s.obstacle() != nil {
		return nil
	}
	return slices.DeleteFunc(sdk.Modes(), func(m sdk.Mode) bool { return !m.WiderThan(s.Mode) })
}

// Check reports whether a call with this pair must ask before it runs, or why it cannot run.
func (s Situation) Check(p Pair) (ask bool, err error) {
	justified := strings.TrimSpace(p.Justification) != ""
	switch {
	case p.Mode == "" && !justified && !s.LacksGrants:
		return false, nil
	case !s.Confines:
		return false, sdk.NewError(sdk.ErrEscalationUnsupported, "this tool is not sandboxed here, so there is nothing to escalate").WithFix("%s", s.omit())
	case s.LacksGrants && !s.Grants:
		return false, sdk.NewError(sdk.ErrGrantRefused, "this deployment allows no grants").WithFix("omit sandbox_grants")
	case s.LacksGrants && p.Mode == "":
		if err := s.obstacle(); err != nil || justified {
			return err == nil, err
		}
		return false, sdk.NewError(sdk.ErrInvalidArgs, "sandbox_grants came without a justification").WithFix("send both or omit both")
	case p.Mode == s.Mode && s.RunRedundant:
		return false, nil
	}

	// An error about a missing or invalid parameter invites another try, so it is given only when a
	// corrected call could succeed.
	if !p.Mode.Valid() || !justified {
		switch {
		case len(s.Grantable()) > 0:
			return false, s.malformed(p)
		case s.Mode == sdk.DangerFullAccess:
			return false, s.notWider()
		}
		return false, s.obstacle()
	}
	if !p.Mode.WiderThan(s.Mode) {
		return false, s.notWider()
	}
	if err := s.obstacle(); err != nil {
		return false, err
	}
	return true, nil
}

// obstacle is why nobody can be asked.
func (s Situation) obstacle() error {
	switch {
	case !s.Composed:
		return sdk.NewError(sdk.ErrApprovalNotComposed, "this deployment has no approval plugin, so no escalation can be granted").
			WithFix("%s, and tell the user what the sandbox denied", s.omit())
	case !s.Reachable:
		return sdk.NewError(sdk.ErrApprovalNoSession, "this call has no stored session and no front end to ask through, so no escalation can be granted").
			WithFix("%s, or have the user run it in a session", s.omit())
	case s.Policy != sdk.ApprovalAsk:
		return sdk.NewError(sdk.ErrApprovalDisabled,
			"approval prompts are disabled in this session (its approval policy is %q), so every escalation is rejected", sdk.ApprovalNever).
			WithFix("%s, and work within %q mode", s.omit(), s.Mode)
	}
	return nil
}

func (s Situation) malformed(p Pair) error {
	problem := "sandbox_permissions came without a justification"
	if p.Mode == "" {
		problem = "justification came without sandbox_permissions"
	} else if !p.Mode.Valid() {
		problem = fmt.Sprintf("sandbox_permissions has the unknown mode %.64q", p.Mode)
	}
	return sdk.NewError(sdk.ErrInvalidArgs, "%s", problem).
		WithFix("send both or omit both (grantable: %s)", quoted(s.Grantable()))
}

func (s Situation) notWider() error {
	grantable := "no wider mode can be granted"
	if modes := s.Grantable(); len(modes) > 0 {
		grantable = "only " + quoted(modes) + " can be granted, after a denial"
	}
	return sdk.NewError(sdk.ErrEscalationNotWider,
		"sandbox_permissions must be strictly wider than %q, the mode in force, and %s", s.Mode, grantable).
		WithFix("to run under the mode in force, %s", omit)
}

func quoted(modes []sdk.Mode) string {
	words := make([]string, len(modes))
	for i, m := range modes {
		words[i] = fmt.Sprintf("%q", m)
	}
	return strings.Join(words, " or ")
}

// Normalise turns whatever the approval plugin returned into a verdict that the request can have.
func Normalise(req sdk.ApprovalRequest, d sdk.Decision, err error, cancelled bool) sdk.Decision {
	switch {
	case cancelled:
		return sdk.Decision{Verdict: sdk.Cancelled, Answerer: d.Answerer}
	case err != nil:
		return sdk.Decision{Verdict: sdk.Unavailable, Detail: err.Error()}
	case d.Verdict.Scope() != "" && !req.Offers(d.Verdict.Scope()):
		return sdk.Decision{Verdict: sdk.Unavailable, Answerer: d.Answerer, Detail: fmt.Sprintf("the answer was %s, which this request does not offer", d.Verdict)}
	case d.Verdict.Scope() == "" && !slices.Contains([]sdk.Verdict{sdk.Rejected, sdk.Cancelled, sdk.Unavailable}, d.Verdict):
		return sdk.Decision{Verdict: sdk.Unavailable, Detail: fmt.Sprintf("the approval plugin gave the unknown verdict %.64q", d.Verdict)}
	}
	return d
}

// Refusal is the error for a decision that lets nothing run, or nil. The subject is "command" or "operation".
func Refusal(d sdk.Decision, subject string, req sdk.ApprovalRequest) error {
	what := fmt.Sprintf("this %s to %q", subject, req.To)
	if req.To == req.From {
		what = fmt.Sprintf("this %s with those grants", subject)
	}
	detail := ""
	if d.Detail != "" {
		detail = " (" + sdk.Visible(d.Detail) + ")"
	}
	switch d.Verdict {
	case sdk.AllowedOnce, sdk.AllowedSession, sdk.AllowedWorkspace:
		return nil
	case sdk.Rejected:
		return sdk.NewError(sdk.ErrApprovalRejected, "the user rejected escalating %s%s; nothing ran", what, detail).
			WithFix("do not ask again, and do not work around it: go on without it, or tell the user what is blocked")
	case sdk.Cancelled:
		return sdk.NewError(sdk.ErrApprovalCancelled,
			"the request to escalate %s was cancelled before it was decided%s; nothing ran", what, detail).
			WithFix("check with the user before sending it again")
	}
	return sdk.NewError(sdk.ErrApprovalUnavailable, "nobody answered the request to escalate %s%s; nothing ran", what, detail).
		WithFix("tell the user what you need, and send it again only once they can answer")
}

// WithoutGrants words a request for a plugin that does not know of grants. Such a plugin may allow a
// narrow mode by rule, or show only the fields that it knows, so the request asks it for full access,
// the most that the grants could amount to.
func WithoutGrants(req sdk.ApprovalRequest) sdk.ApprovalRequest {
	req.Justification = fmt.Sprintf("[it stays under %s mode, and gains only the grants %q] %s", req.To, req.Grants, req.Justification)
	req.To = sdk.DangerFullAccess
	return req
}

// Withdrawn is the error for an approval that came after the session's approval policy became never.
func Withdrawn(subject string) error {
	return sdk.NewError(sdk.ErrApprovalDisabled,
		"the session's approval policy became %q while the request to escalate this %s waited, so the answer does not count; nothing ran",
		sdk.ApprovalNever, subject).WithFix("from now on, %s", omit)
}
