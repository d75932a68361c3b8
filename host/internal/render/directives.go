package render

import (
	"strings"

	"github.com/cordon/cordon/sdk"
)

// An agent's own shell tool has no parameters for a request, so the model puts it in comment lines that open the command.
const (
	DirectiveGrant = "# cordon-grant: "
	DirectiveMode  = "# cordon-mode: "
	DirectiveFor   = "# cordon-for: "
	DirectiveWhy   = "# cordon-why: "
)

// OwnTools tells a model how to work in the sandbox with its agent's own tools.
const OwnTools = "Your shell commands and file tools run under Cordon's sandbox. After a denial you can ask the user for more, " +
	"in comment lines at the very top of a shell command: `" + DirectiveGrant + "write:PATH` (or `read:PATH`, `connect:HOST:PORT`; one line for each), `" +
	DirectiveWhy + "REASON`, and `" + DirectiveFor + "session` (or `workspace`) if the grants should outlast that command, as the file tools need. `" +
	DirectiveMode + "danger-full-access` asks to run one command with no sandbox, and is only for what no grant can do. " +
	"Prefer the grants that a denial suggests. Do not ask again for what the user has refused."

// byDirectives is the hint for an agent's own tool.
func (r Retry) byDirectives() string {
	var lines []string
	for _, g := range r.Grants {
		lines = append(lines, DirectiveGrant+string(g))
	}
	if len(lines) == 0 && r.UnknownHost {
		lines = append(lines, DirectiveGrant+"connect:HOST:PORT")
	}
	byGrant := len(lines) > 0
	if !byGrant {
		lines = append(lines, DirectiveMode+string(r.Wider))
	}
	what, then := "retry this exact command once", ""
	switch {
	case r.Subject != "command" && byGrant && r.Lasts:
		what, then = "run the shell command `true`", "then repeat this call; "
		lines = append(lines, DirectiveFor+string(sdk.ScopeSession))
	case r.Subject != "command":
		what = "do this with a shell command instead"
	case r.Repairs:
		what = "run that repair once"
	}
	switch {
	case byGrant && r.KeepsMode:
		then += "keep its " + strings.TrimSpace(DirectiveMode) + " line; "
	case byGrant && r.Or != "":
		then += "or ask with `" + DirectiveMode + string(r.Or) + "` if it has more to write in the workspace; "
	}
	return "[sandbox: escalation available — " + what + ", with these comment lines at its top: " +
		jsonList(append(lines, DirectiveWhy+"YOUR REASON")) + "; " + then + "the user is asked]"
}
