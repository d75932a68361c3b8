package sdk

import (
	"context"
	"slices"
	"strings"
)

// Grant adds one rule to a policy: "write:PATH", "read:PATH", or "connect:" and
// a HOST, a HOST:PORT or a socket's path. Everything else stays confined.
type Grant string

// GrantKind is the part of a [Grant] before its first colon.
type GrantKind string

// The kinds of grant.
const (
	GrantWrite   GrantKind = "write"
	GrantRead    GrantKind = "read"
	GrantConnect GrantKind = "connect"
)

// NewGrant joins a kind and a target.
func NewGrant(kind GrantKind, target string) Grant { return Grant(string(kind) + ":" + target) }

// ParseGrant checks the form of a grant. Only the host can tell whether its target can be granted.
func ParseGrant(s string) (Grant, error) {
	g := Grant(s)
	if !slices.Contains([]GrantKind{GrantWrite, GrantRead, GrantConnect}, g.Kind()) || strings.TrimSpace(g.Target()) == "" {
		return "", NewError(ErrInvalidArgs, "%.200q is not a grant", s).
			WithFix("use write:PATH, read:PATH, connect:HOST, connect:HOST:PORT or connect:SOCKET")
	}
	if target := g.Target(); target != strings.TrimLeft(target, " \t") {
		return "", NewError(ErrInvalidArgs, "the grant %.200q has a space after its colon", s).
			WithFix("remove the space, or start the path with ./ if the name really begins with one")
	}
	return g, nil
}

// Kind says what the grant allows.
func (g Grant) Kind() GrantKind {
	kind, _, _ := strings.Cut(string(g), ":")
	return GrantKind(kind)
}

// Target is the path or the host.
func (g Grant) Target() string {
	_, target, _ := strings.Cut(string(g), ":")
	return target
}

// Path is the file, folder or socket that the grant names, or "" for a host.
func (g Grant) Path() string {
	if target := g.Target(); g.Kind() != GrantConnect || strings.Contains(target, "/") {
		return target
	}
	return ""
}

// Scope says how long a grant lasts.
type Scope string

// The scopes.
const (
	// ScopeOnce lasts for one call.
	ScopeOnce Scope = "once"
	// ScopeSession lasts for every later call of one session.
	ScopeSession Scope = "session"
	// ScopeWorkspace lasts for every later call of every session that has the same workspace root.
	ScopeWorkspace Scope = "workspace"
)

// Scopes returns the scopes, shortest first.
func Scopes() []Scope { return []Scope{ScopeOnce, ScopeSession, ScopeWorkspace} }

// ParseScope returns the scope named s, or an [ErrInvalidArgs] error that lists them.
func ParseScope(s string) (Scope, error) {
	if slices.Contains(Scopes(), Scope(s)) {
		return Scope(s), nil
	}
	return "", NewError(ErrInvalidArgs, "unknown scope %q", s).WithFix("use %s, %s or %s", ScopeOnce, ScopeSession, ScopeWorkspace)
}

// Verdict returns the verdict that allows a request for this long.
func (s Scope) Verdict() Verdict { return Verdict("allowed-" + s) }

// Scope returns how long a verdict allows a request, or "" if it allows nothing.
func (v Verdict) Scope() Scope {
	for _, s := range Scopes() {
		if v == s.Verdict() {
			return s
		}
	}
	return ""
}

// FeatureGrants declares that an [Approval] reads [ApprovalRequest.Grants] and [ApprovalRequest.Scopes].
//
// Without it, the host presents a request for grants as a request for [DangerFullAccess], which is the
// most that the grants could amount to, and lists the grants at the start of the justification. Such a
// request can only be allowed once.
const FeatureGrants Feature = "grants"

// Declarer is an optional interface through which an [Approval] declares features.
type Declarer interface {
	Features(ctx context.Context) (FeatureSet, error)
}

// BaseMode returns the mode that the policy had before grants were added. A [ReadOnly] policy cannot have a
// writable rule, so one that gains such a rule becomes [WorkspaceWrite]. BaseMode returns ReadOnly for a
// WorkspaceWrite policy in which only grants, a [SourceScratch] folder and an agent's home are writable.
func (p Policy) BaseMode() Mode {
	granted := false
	for _, r := range p.Rules {
		switch {
		case r.Source == SourceGrant, r.Source == SourceScratch, r.Source == SourceAgentHome:
			granted = granted || r.Access.Writable()
		case r.Access.Writable():
			return p.Mode
		}
	}
	if granted && p.Mode == WorkspaceWrite {
		return ReadOnly
	}
	return p.Mode
}
