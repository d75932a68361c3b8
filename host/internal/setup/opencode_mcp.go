package setup

import (
	"fmt"
	"path/filepath"

	"github.com/cordon/cordon/host/internal/setup/document"
)

func opencodeMCP() Way {
	return Way{Name: MCP, Changes: opencodeMCPChanges, Check: opencodeMCPCheck, Notes: []string{opencodeAsks, ownNetwork}}
}

const opencodeAsks = "opencode cannot show Cordon's questions. Answer them with `cordon approvals --watch`."

type opencodeServer struct {
	Type        string            `json:"type"`
	Command     []string          `json:"command"`
	Environment map[string]string `json:"environment"`
	Timeout     int               `json:"timeout"`
}

func opencodeEntry(p Pins) Change {
	s := p.server()
	entry := opencodeServer{"local", append([]string{s.Command}, s.Args...), s.Env, callSeconds * 1000}
	return opencodeSettings(p.Machine).Set(entry, "mcp", serverName)
}

// opencodeRefusal is a second guard behind the permissions, since a later rule, an agent or a project
// can each allow a tool again.
const opencodeRefusal = `const own = new Set(%s)

export const CordonOnly = async () => ({
  /** @param {{tool: string}} call */
  "tool.execute.before": async (call) => {
    if (own.has(call.tool)) throw new Error(%s)
  },
})
`

// OpencodePermissions returns the permissions of opencode's shell and file tools.
func OpencodePermissions() []string {
	return []string{"bash", "edit", "read", "grep", "glob", "list", "lsp"}
}

// OpencodeRefusal returns a plugin that refuses the tools of those permissions.
func OpencodeRefusal(permissions []string) string {
	// The permission "edit" stands for these tools too.
	tools := append([]string{"write", "apply_patch", "patch", "multiedit"}, permissions...)
	return fmt.Sprintf(opencodeRefusal, document.Encode(tools), document.Encode(useCordon))
}

func opencodeMCPChanges(p Pins) ([]Change, error) {
	settings := opencodeSettings(p.Machine)
	own := OpencodePermissions()
	plugin := Header("//") + OpencodeRefusal(own)
	changes := []Change{Write(filepath.Join(opencodeFolder(p.Machine), "plugins", "cordon-mcp.js"), plugin, 0o644), opencodeEntry(p)}

	// The setting may be one word that stands for all permissions, which leaves no place for Cordon's rules.
	if settings.Get(new(string), "permission") {
		return changes, nil
	}
	for _, name := range own {
		changes = append(changes, settings.Set("deny", "permission", name))
	}
	return append(changes, settings.Set("allow", "permission", serverName+"_*")), nil
}

func opencodeMCPCheck(p Pins, project string) (problems []string) {
	folders := projectFolders(project)
	for _, dir := range projectFolders(project) {
		folders = append(folders, filepath.Join(dir, ".opencode"))
	}
	if dir := p.Getenv("OPENCODE_CONFIG_DIR"); dir != "" {
		folders = append(folders, dir)
	}
	later := []string{p.Getenv("OPENCODE_CONFIG")}
	for _, dir := range folders {
		later = append(later, filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc"))
	}
	for _, path := range later {
		problems = append(problems, opencodeFile(path).Overrides(opencodeEntry(p))...)
	}
	return append(problems, opencodePure(p, project)...)
}

func opencodePure(p Pins, _ string) (problems []string) {
	if pure := p.Getenv("OPENCODE_PURE"); pure == "1" || pure == "true" {
		problems = append(problems, "OPENCODE_PURE keeps opencode from loading Cordon's plugin. Unset it.")
	}
	return problems
}
