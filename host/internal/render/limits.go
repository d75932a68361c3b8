package render

import (
	"fmt"

	"github.com/cordon/cordon/sdk"
)

// LimitHit is the line that says which limit a command ran into, if any.
func LimitHit(hit sdk.Limit, limits sdk.Limits) []string {
	switch hit {
	case "":
		return nil
	case sdk.LimitMemory:
		// A place may have a limit that the policy does not know of.
		if limits.Memory == 0 {
			return []string{"[sandbox: killed for using more memory than the session's place has]"}
		}
		return []string{fmt.Sprintf("[sandbox: killed for using more than %s of memory]", sdk.FormatSize(limits.Memory))}
	case sdk.LimitProcesses:
		return []string{fmt.Sprintf("[sandbox: a fork was refused at the limit of %s, threads included, so the command counts as failed]",
			sdk.Limits{Processes: limits.Processes})}
	}
	return []string{fmt.Sprintf("[sandbox: the command hit its limit on %s]", sdk.Visible(string(hit)))}
}
