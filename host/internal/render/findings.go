package render

import (
	"fmt"

	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/sdk"
)

// maxFindings keeps a command that makes a thousand repositories from filling the model's context.
const maxFindings = 16

// Findings is the lines that say what an audit found.
func Findings(findings []audit.Finding) []string {
	var lines []string
	for _, f := range findings[:min(len(findings), maxFindings)] {
		path, detail := sdk.Visible(f.Path), sdk.Visible(f.Detail)
		var line string
		switch f.Kind {
		case audit.Disarmed:
			line = fmt.Sprintf("disarmed %s (%s), which could make git run a program outside the sandbox; the file as it was left is %s",
				path, detail, sdk.Visible(f.Copy))
		case audit.Unchecked:
			line = fmt.Sprintf("could not check %s for what git would run (%s); tell the user to look before running git there", path, detail)
		case audit.Appeared:
			line = fmt.Sprintf("the protected name %s appeared while the call ran; tell the user to look at it, unless they made it", path)
		case audit.Replaced:
			line = fmt.Sprintf("the protected path %s was replaced or removed while the call ran, after which the kernel no longer guarded it", path)
		case audit.Exposed:
			line = fmt.Sprintf("a secret was put in %s while the call ran, and the call could read it; later calls cannot", path)
		}
		lines = append(lines, "[sandbox: "+line+"]")
	}
	if more := len(findings) - maxFindings; more > 0 {
		lines = append(lines, fmt.Sprintf("[sandbox: and %d more such findings]", more))
	}
	return lines
}
