package setup

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/host/internal/setup/document"
	"github.com/cordon/cordon/sdk"
)

// Gemini CLI cannot keep its own tools, because it runs them when a hook fails.
func gemini() Agent {
	return Agent{Name: "gemini", Title: "Gemini CLI", Programs: []string{"gemini"}, Folder: geminiFolder, Ways: []Way{{
		Name: MCP, Changes: geminiChanges, Check: geminiCheck,
		Notes: []string{"Gemini CLI cannot show Cordon's questions. Answer them with `cordon approvals --watch`.", ownNetwork},
	}}}
}

func geminiFolder(m Machine) string { return filepath.Join(m.Place("GEMINI_CLI_HOME", ""), ".gemini") }

func geminiSettings(folder string) File {
	return File{filepath.Join(folder, "settings.json"), document.Syntax{Comments: true}}
}

type geminiServer struct {
	server
	Trust   bool `json:"trust"`
	Timeout int  `json:"timeout"`
}

func geminiEntry(p Pins) Change {
	s := p.server()
	// Gemini CLI withholds what looks like a credential, unless the entry names it.
	for _, name := range p.Forward {
		if _, pinned := s.Env[name]; !pinned {
			s.Env[name] = "${" + name + "}"
		}
	}
	return geminiSettings(geminiFolder(p.Machine)).Set(geminiServer{s, true, callSeconds * 1000}, "mcpServers", serverName)
}

const geminiPolicy = `
[[rule]]
toolName = %s
decision = "deny"
priority = 999
denyMessage = "Use the tools of the cordon MCP server."
`

func geminiChanges(p Pins) ([]Change, error) {
	folder := geminiFolder(p.Machine)
	own := []string{"run_shell_command", "write_file", "replace", "read_file", "read_many_files", "list_directory", "glob", "grep_search"}
	policy := filepath.Join(folder, "policies", "cordon.toml")
	return []Change{
		Write(policy, Header("#")+fmt.Sprintf(geminiPolicy, document.Encode(own)), 0o644),
		// Named here, the policy outranks the user's others, and still loads when --policy or policyPaths replaces its folder.
		geminiSettings(folder).Append(policy, "adminPolicyPaths"),
		geminiEntry(p),
	}, nil
}

func geminiCheck(p Pins, project string) []string {
	local := geminiSettings(filepath.Join(project, ".gemini"))
	problems := local.Overrides(geminiEntry(p))
	for _, file := range slices.Compact([]File{geminiSettings(geminiFolder(p.Machine)), local}) {
		var allowed, excluded []string
		file.Get(&allowed, "mcp", "allowed")
		file.Get(&excluded, "mcp", "excluded")
		if len(allowed) > 0 && !slices.Contains(allowed, serverName) || slices.Contains(excluded, serverName) {
			problems = append(problems, fmt.Sprintf(`%s keeps Cordon's server from starting. Put "cordon" in mcp.allowed, and not in mcp.excluded.`,
				sdk.Visible(file.Path)))
		}
	}
	return problems
}
