// Package site is everything that a host does on the machine that holds a session's workspace, apart from
// the calls themselves: resolving policies and grants against its files, making what a command needs, and auditing.
//
// [Local] does that on this machine. [Remote] asks a [Server] in the session's place, which has a Local of its
// own, so a policy means the same in both. Decisions, approvals and the log stay with the host.
package site

import (
	"context"

	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// Site is one workspace, and the machine around it. It is safe for concurrent use.
type Site interface {
	// Facts never change.
	Facts() Facts
	// Resolve returns the policy of a call, from the disk as it now is. It sets [policy.Call.Untrusted] itself.
	Resolve(call policy.Call) (Plan, error)
	// Admit is Resolve for a call that is about to run. It records what the call could write before the call can.
	Admit(a Admission) (Plan, error)
	// Lend makes what a command's policy names and the disk lacks.
	Lend(n Needs) (Loan, error)
	// Watch begins the audit of a call that Admit has planned.
	Watch(p Plan) (Watch, error)
	// Drop releases a plan from Admit whose call will not run.
	Drop(p Plan)
	// Explain returns where each path leads, and the rule that governs it.
	Explain(p sdk.Policy, paths ...string) ([]Explained, error)
	// Parse resolves grants.
	Parse(r GrantRequest) ([]Parsed, error)
	// Suggest returns the fewest grants that should let a denied call finish. It does not check that they can be granted.
	Suggest(ctx context.Context, denied Denied) ([]Suggestion, error)
	// Warning says how a grant would let programs run outside the sandbox, or is "".
	Warning(g Granted) (string, error)
	// StillStarts refuses a grant that would open the only trusted copy of a program that Cordon finds on PATH.
	StillStarts(list []sdk.Grant) error
	// Enforced asks the runner what it would leave open under a policy that confines. It is zero if there is no runner to ask.
	Enforced(ctx context.Context, p sdk.Policy) (Enforcement, error)
	// MakeFolder makes a folder and its parents, through no symbolic link.
	MakeFolder(path string) error
}

// Facts describe the machine.
type Facts struct {
	// Home is the home folder, or "".
	Home string
	// RefusesRenames is true if its Landlock fails every rename between folders.
	RefusesRenames bool
}

// Plan is a resolved policy.
type Plan struct {
	policy.Resolved
	// The rest is set only by Admit. TrustedPath is for [sdk.Command].
	TrustedPath string
	// Unrecorded says why the writable folders could not be recorded, if they could not.
	Unrecorded string
	// Ticket names the plan to a [Server].
	Ticket string
	// Watched says that the server has begun the audit already, which saves a round trip.
	Watched bool
}

// Admission is a call that is about to run.
type Admission struct {
	Call policy.Call
	// Required is how many of the call's first grants it cannot do without. If one of them is refused, nothing is recorded.
	Required int
	// Command is false for a file tool, which starts no program.
	Command bool
}

// Needs are what a command's policy calls for.
type Needs struct {
	Policy       sdk.Policy
	Placeholders []policy.Placeholder
	// Writable asks for the missing entries of policy.writable, and Scratch for a temp folder.
	Writable, Scratch bool
}

// Lent is what came of [Needs]. Nothing is on loan if Unmakeable or Failed is set.
type Lent struct {
	// Scratch is the temp folder, and Made are the folders that were made for grants, which stay.
	Scratch string
	Made    []policy.Placeholder
	// Unmakeable is an entry of policy.writable that cannot be made.
	Unmakeable string
	// Failed is a grant whose path cannot be made, and Why the reason.
	Failed sdk.Grant
	Why    string
}

// Loan is the files and folders that were made for one command. Its zero value is none.
type Loan struct {
	Lent
	ends []func()
}

// GiveBack removes them, unless a command used them.
func (l *Loan) GiveBack() {
	for _, end := range l.ends {
		end()
	}
	l.ends = nil
}

// Watch is the audit of one call.
type Watch interface {
	// Check returns what has been found since the last look, while the call runs.
	Check() []audit.Finding
	// End is the last look. exposed says that nothing kept the command from protected files.
	End(exposed bool) []audit.Finding
}

// Explained is a canonical path and its rule.
type Explained struct {
	Path string
	Rule sdk.Rule
}

// GrantRequest is a list of grants as somebody wrote them.
type GrantRequest struct {
	Grants []sdk.Grant
	// Clues has the call's file as it was named, and not yet canonical.
	Clues grants.Clues
	// Vouched says that nobody will be shown where the grants' links lead. One that a confined command could have made is then refused.
	Vouched bool
	// Base, unless it is nil, is the policy that [Parsed.Held] is judged by.
	Base *sdk.Policy
}

// Parsed is one grant of a [GrantRequest].
type Parsed struct {
	grants.Parsed
	// Held says that the base policy already allows all that the grant would.
	Held bool
}

// Denied is a call that was denied. Command is empty for a file tool.
type Denied struct {
	Policy  sdk.Policy
	Denials []sdk.Denial
	Command string
}

// Suggestion is a grant, and how to write it.
type Suggestion struct {
	Grant   policy.Grant
	Spelled sdk.Grant
}

// Granted is a grant and what became of it, under a policy with that network.
type Granted struct {
	Grant    sdk.Grant
	Standing policy.Standing
	Network  sdk.Network
}

// Enforcement is a runner's name, and the gaps that it would leave although the witness runs.
type Enforcement struct {
	Backend string
	Gaps    []sdk.Gap
}
