package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// maxLeftovers bounds the processes that one line names.
const maxLeftovers = 8

// Processes is the lines that say what a command left running, and what it could not share with the session's jobs.
// With toolless, they suggest no tool.
func Processes(o sdk.Outcome, toolless bool) (lines []string) {
	keep, others := "run it as a job with the bash tool's run_in_background", "running jobs; stop a job with job_kill, and"
	if toolless {
		keep, others = "run it as a command of its own, and leave that running", "other running commands;"
	}
	if left := o.Left; left != nil {
		var names []string
		for _, command := range left.Commands[:min(len(left.Commands), maxLeftovers)] {
			names = append(names, sdk.Visible(command))
		}
		if more := left.Count - len(names); more > 0 {
			names = append(names, fmt.Sprintf("%d more", more))
		}
		lines = append(lines, fmt.Sprintf("[sandbox: ended what the command left running (%s); "+
			"to keep a process, %s]", strings.Join(names, ", "), keep))
	}
	if o.Sandbox == nil || len(o.Sandbox.Unshared) == 0 {
		return lines
	}
	var parts []string
	for _, resource := range o.Sandbox.Unshared {
		parts = append(parts, sdk.Visible(string(resource)))
	}
	where := "under the " + sdk.Visible(o.Sandbox.Backend) + " runner"
	if o.Sandbox.Mode == sdk.DangerFullAccess {
		where = "outside the sandbox"
	}
	servers := "run a server and its client in one call"
	if o.Sandbox.Backend == "landlock" && slices.Contains(o.Sandbox.Unshared, sdk.ResourcePorts) {
		servers = "use a Unix socket within one call, since this runner allows no port while the network is closed"
	}
	return append(lines, fmt.Sprintf("[sandbox: %s this call cannot reach the %s of the session's %s %s]", where, strings.Join(parts, " or "), others, servers))
}
