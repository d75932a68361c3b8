package setup

import (
	"fmt"
	"slices"

	"github.com/cordon/cordon/sdk"
)

func claudeMCP() Way {
	return Way{Name: MCP, Changes: claudeMCPChanges, Check: claudeMCPCheck, Notes: []string{
		"Claude Code would cut Cordon's questions short. Answer them with `cordon approvals --watch`.", claudeStrictness, ownNetwork,
	}}
}

// claudeState is the file in which Claude Code keeps MCP servers, among much else.
func claudeState(m Machine) File { return claudeFile(m.Place("CLAUDE_CONFIG_DIR", ""), ".claude.json") }

func claudeEntry(p Pins) Change {
	entry := p.server()
	entry.Type = "stdio"
	return claudeState(p.Machine).Set(entry, "mcpServers", serverName)
}

func claudeMCPChanges(p Pins) ([]Change, error) {
	settings := claudeSettings(p.Machine)
	// Cordon would not follow the agent into a worktree.
	own := []string{"Bash", "PowerShell", "Monitor", "Edit", "Write", "NotebookEdit", "Read", "Grep", "Glob", "LSP", "EnterWorktree"}
	return append(settings.appendEach(own, "permissions", "deny"), settings.Append("mcp__"+serverName, "permissions", "allow"), claudeEntry(p)), nil
}

// claudeMCPCheck looks only at the server, since no other settings can lift a deny rule.
func claudeMCPCheck(p Pins, project string) (problems []string) {
	entry, state := claudeEntry(p), claudeState(p.Machine)
	for _, dir := range projectFolders(project) {
		problems = append(problems, claudeFile(dir, ".mcp.json").Overrides(entry)...)
		problems = append(problems, state.Overrides(state.Set(entry.Value, "projects", dir, "mcpServers", serverName))...)
		var disabled []string
		if state.Get(&disabled, "projects", dir, "disabledMcpServers") && slices.Contains(disabled, serverName) {
			problems = append(problems, fmt.Sprintf("Cordon's server is disabled for %s. Enable it with /mcp.", sdk.Visible(dir)))
		}
	}
	return problems
}
