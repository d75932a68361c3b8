package setup

import "path/filepath"

// loaded returns the user's other files and folders from which an agent starts a program, or takes settings that outrank
// a set-up. They need not exist. A command that could write one would get out of the sandbox at the agent's next start.
func (a Agent) loaded(m Machine) (paths []string) {
	var names []string
	switch a.Name {
	case "claude":
		names = []string{"hooks", "agents", "skills", "commands", "workflows", "plugins", "shell-snapshots", "session-env"}
		paths = []string{claudeState(m).Path}
	case "codex":
		names = []string{".env", "hooks.json", "hooks", "agents", "rules", "plugins"}
	case "gemini":
		names = []string{".env", "policies", "extensions", "agents", "commands", "hooks", "trustedFolders.json"}
	case "opencode":
		return []string{a.Folder(m)}
	case "cursor":
		names = []string{"hooks", "extensions", "plugins"}
	case "vscode":
		names = []string{"tasks.json"}
		paths = []string{filepath.Join(m.Home, ".copilot", "hooks")}
	}
	for _, name := range names {
		paths = append(paths, filepath.Join(a.Folder(m), name))
	}
	return paths
}
