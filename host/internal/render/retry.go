package render

import (
	"encoding/json"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Why is the line that gives the rule behind a denial. The reason is safe to show.
func Why(reason string) string { return "[sandbox: why: " + reason + "]" }

// Retry is the hint that follows a denial when an escalation could be approved.
type Retry struct {
	// Subject is "command" or "operation".
	Subject string
	// Grants should let the call finish. Without any, the hint is for a wider mode.
	Grants []sdk.Grant
	// UnknownHost says that a grant would do, and that only the model can tell for which host.
	UnknownHost bool
	// Or is a confined mode that would do in place of the grants.
	Or sdk.Mode
	// KeepsMode says that the denied call had been allowed a wider mode, which it must ask for again.
	KeepsMode bool
	// Repairs says that what is to run is the repair that [HalfDone] gave, and not the same command.
	Repairs bool
	// Own says that the call was of an agent's own tool. Wider is then the mode to ask for if no grant
	// would do, and Lasts says that the grants could be allowed for the session.
	Own, Lasts bool
	Wider      sdk.Mode
}

func (r Retry) String() string {
	if r.Own {
		return r.byDirectives()
	}
	with := "sandbox_permissions (the narrowest wider mode that suffices) + justification"
	switch {
	case len(r.Grants) > 0:
		with = "sandbox_grants: " + jsonList(r.Grants) + " + justification"
	case r.UnknownHost:
		with = `sandbox_grants: ["connect:HOST:PORT"], naming the host that it needs, + justification`
	}
	switch byGrant := len(r.Grants) > 0 || r.UnknownHost; {
	case byGrant && r.KeepsMode:
		with += ", and the same sandbox_permissions"
	case byGrant && r.Or != "":
		with += `, or with sandbox_permissions: "` + string(r.Or) + `" if it has more to write in the workspace`
	}
	what := "retry this exact " + r.Subject
	if r.Repairs {
		what = "run that repair"
	}
	return "[sandbox: escalation available — " + what + " once with " + with + "; the approval prompt asks the user]"
}

// jsonList is JSON that a model can copy. A character that cannot be shown stays an escape.
func jsonList[T ~string](list []T) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(list) // strings always encode
	return sdk.Visible(strings.TrimSpace(b.String()))
}
