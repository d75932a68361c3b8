package sdk

import (
	"context"
	"slices"
)

// Approval is the seam that decides whether one call may run with wider permissions.
type Approval interface {
	// DefaultPolicy returns the approval policy of a session that has not set its own.
	DefaultPolicy(ctx context.Context) (ApprovalPolicy, error)
	// Decide answers one request, and must return when ctx is cancelled. It may put the request to the front
	// end's user through ask, which is never nil. An error or an unknown verdict counts as [Unavailable].
	Decide(ctx context.Context, req ApprovalRequest, ask Asker) (Decision, error)
}

// Asker puts a request to the person at the front end. It returns
// [Unavailable], with no error, when the front end has no way to ask.
type Asker func(ctx context.Context, req ApprovalRequest) (Verdict, error)

// ApprovalPolicy says whether a session may ask for wider permissions.
type ApprovalPolicy string

// The approval policies.
const (
	ApprovalAsk   ApprovalPolicy = "ask"
	ApprovalNever ApprovalPolicy = "never"
)

// ParseApprovalPolicy returns the policy named s, or an [ErrInvalidArgs] error that lists them.
func ParseApprovalPolicy(s string) (ApprovalPolicy, error) {
	if p := ApprovalPolicy(s); p == ApprovalAsk || p == ApprovalNever {
		return p, nil
	}
	return "", NewError(ErrInvalidArgs, "unknown approval policy %q", s).
		WithFix("use %s or %s", ApprovalAsk, ApprovalNever)
}

// ApprovalRequest holds everything that a person needs to decide a request. Its fields hold a model's text
// unchanged, control characters included. Show Prompt to the person, or pass the other fields through [Visible].
type ApprovalRequest struct {
	// ID is random, and used once.
	ID      string
	Session string
	// Tool is "bash", "read", "write" or "edit".
	Tool string
	// Command is the whole command, for bash.
	Command string
	// Path and Change are the file and what would happen to it, for the file tools.
	Path, Change string
	Workdir      string
	// From is the mode in force, and To is the mode that the call asks for. They are equal if the call
	// asks only for grants.
	From, To      Mode
	Justification string
	// Denials are the denials that this same command or file most recently got in the session.
	Denials []Denial
	// Prompt describes the whole request, as text that is safe to show.
	Prompt string
	// Grants are what the call asks for, with links resolved.
	Grants []Grant
	// Scopes lists the scopes for which the grants may be allowed, shortest first. An empty list means
	// only [ScopeOnce].
	Scopes []Scope
}

// Offers reports whether the request may be allowed with that scope.
func (r ApprovalRequest) Offers(s Scope) bool { return s == ScopeOnce || slices.Contains(r.Scopes, s) }

// Verdict is the answer to an [ApprovalRequest].
type Verdict string

// The verdicts. Only those that have a [Verdict.Scope] let anything run.
const (
	AllowedOnce Verdict = "allowed-once"
	Rejected    Verdict = "rejected"
	Cancelled   Verdict = "cancelled"
	Unavailable Verdict = "unavailable"
	// AllowedSession and AllowedWorkspace also remember the request's grants. Each is valid only if the
	// request offers its scope.
	AllowedSession   Verdict = "allowed-session"
	AllowedWorkspace Verdict = "allowed-workspace"
)

// Decision is a verdict and where it came from.
type Decision struct {
	Verdict Verdict
	// Answerer names who decided, such as "inbox".
	Answerer string
	// Detail is shown to the model: a rule's reason, or how a person can answer next time.
	Detail string
}
