package setup

import "slices"

func claudeMCP() Way {
	return Way{Name: MCP, Changes: func(p Pins) ([]Change, error) {
		entry, settings := p.server(), claudeSettings(p.Machine)
		entry.Type = "stdio"
		return slices.Concat(
			[]Change{claudeFile(p.Place("CLAUDE_CONFIG_DIR", ""), ".claude.json").Set(entry, "mcpServers", serverName)},
			settings.appendEach([]string{"Bash", "Edit", "Write", "NotebookEdit", "Read", "Grep", "Glob"}, "permissions", "deny"),
			settings.appendEach([]string{"mcp__cordon"}, "permissions", "allow"),
		), nil
	}}
}
