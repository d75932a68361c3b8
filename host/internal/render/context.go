package render

import (
	"fmt"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// maxListed keeps a thousand rules from filling the model's context.
const maxListed = 40

// Situation is what the policy message describes. It comes from the deployment and the state folder,
// never from what a command can write, so that no command can cause a new message to be sent.
type Situation struct {
	Root   string
	Mode   sdk.Mode
	Config policy.Config
	// Commands and Files say whether the policy is enforced on commands and on the file tools. HasFiles
	// says whether there are file tools.
	Commands, Files, HasFiles bool
	// Approval is empty without an approval plugin.
	Approval sdk.ApprovalPolicy
	// Advertised is true if some tool shows sandbox_permissions and justification.
	Advertised bool
	// Grants are those that are remembered, each with its scope.
	Grants []string
	// Stale is the notice that the deployment file has changed, if it has.
	Stale string
}

// Context is the policy message.
func Context(s Situation) string {
	lines := []string{
		"[Cordon policy. This message supersedes every earlier one.]",
		"Workspace root: " + sdk.Visible(s.Root),
	}
	lines = append(lines, s.access()...)
	if len(s.Grants) > 0 && s.Mode != sdk.DangerFullAccess && (s.Commands || s.Files) {
		lines = append(lines, "Granted on top of that, so there is no need to ask: "+list(s.Grants))
	}
	if limits := s.Config.Limits; !limits.IsZero() {
		lines = append(lines, "Limits for each command and every process that it starts, which no approval can raise: "+limits.String()+".")
	}
	if s.Stale != "" {
		lines = append(lines, "Tell the user that "+s.Stale+".")
	}
	lines = append(lines, s.approval(), "Do not assume from this message that something is denied: try the tool, and its result will say.")
	return strings.Join(lines, "\n")
}

func (s Situation) access() []string {
	if !s.Commands && !s.Files {
		return []string{"File policy: none. This deployment does not confine the tools."}
	}
	var lines []string
	switch s.Mode {
	case sdk.DangerFullAccess:
		return []string{"File policy: danger-full-access. The sandbox restricts neither files nor the network."}
	case sdk.ReadOnly:
		lines = []string{"File policy: read-only. Files can be read; the sandbox denies writes."}
		if s.Config.Scratch && s.Commands {
			lines = append(lines, "Each command can write in its own $TMPDIR, which starts empty and is removed when the command ends.")
		}
	case sdk.WorkspaceWrite:
		lines = s.writable()
	}
	if len(s.Config.Hide) > 0 {
		lines = append(lines, "Hidden, so neither readable nor writable: "+list(s.Config.Hide))
	}
	if s.Config.HideSecrets {
		lines = append(lines, "Well-known secrets are hidden: keys, logins, histories, and .env files other than examples. "+
			"ssh agents and public registries work without them.")
	}
	if s.Config.Hides() && len(s.Config.Readable) > 0 {
		lines = append(lines, "Readable despite those rules: "+list(s.Config.Readable))
	}
	if !s.Commands {
		return append(lines, "This policy applies only to the file tools; commands are not confined.")
	}
	if s.HasFiles && !s.Files {
		lines = append(lines, "This policy applies only to commands; the file tools are not confined.")
	}
	return append(lines, s.network())
}

func (s Situation) writable() []string {
	temp := "the temp folders"
	if s.Config.Tmp == policy.TmpPrivate {
		temp = "temp folders that start empty for each command and are closed to the file tools"
	}
	lines := []string{"File policy: workspace-write. Files can be read; writes are allowed in the workspace and " + temp + "."}
	if len(s.Config.Writable) > 0 {
		lines = append(lines, "Also writable: "+list(s.Config.Writable))
	}
	lines = append(lines, "Protected by default, so read-only even there: git's hooks and config (commits work), the files through which agents start servers and hooks (such as .mcp.json), and Cordon's own files.")
	if len(s.Config.Protect) > 0 {
		lines = append(lines, "Also protected: "+list(s.Config.Protect))
	}
	return lines
}

func (s Situation) network() string {
	var line string
	switch {
	case s.Config.Network == sdk.NetworkAllow:
		return "Network: allowed."
	case s.Config.Network == sdk.NetworkProxy && len(s.Config.AllowHosts) > 0:
		line = "Network: only through the proxy that the environment names, to " + list(s.Config.AllowHosts) + "."
	case len(s.Config.Credentials) > 0:
		line = "Network: only to the hosts of credentials."
	default:
		line = "Network: none."
	}
	for _, c := range s.Config.Credentials {
		line += " $" + sdk.Visible(c.Env) + " holds a placeholder, which works as the real value in request headers to " + list(c.Hosts) + "."
	}
	if len(s.Config.PublishPorts) > 0 {
		line += " The user can reach servers on these ports of localhost: " + list(s.Config.PublishPorts) + "."
	}
	if len(s.Config.AllowPorts) > 0 {
		line += " Open ports of the host's loopback: " + list(s.Config.AllowPorts) + "."
	}
	if len(s.Config.AllowSockets) > 0 {
		line += " Open sockets: " + list(s.Config.AllowSockets) + "."
	}
	return line
}

func (s Situation) approval() string {
	switch {
	case s.Approval == "":
		return "Approval policy: none. No wider access can be requested."
	case s.Approval == sdk.ApprovalNever:
		return "Approval policy: never. No wider access can be requested, so a denial is final."
	case s.Mode == sdk.DangerFullAccess:
		return "Approval policy: ask. There is no wider access to request."
	case !s.Advertised:
		return "Approval policy: ask, but the tools offer no way to request wider access. Tell the user of a denial."
	}
	return "Approval policy: ask. After a denial, the same call may be retried once with wider permissions, which the user is asked to approve."
}

func list[T string | uint16](items []T) string {
	var words []string
	for _, item := range items[:min(len(items), maxListed)] {
		words = append(words, sdk.Visible(fmt.Sprint(item)))
	}
	if len(items) > maxListed {
		words = append(words, fmt.Sprintf("and %d more", len(items)-maxListed))
	}
	return strings.Join(words, ", ")
}
