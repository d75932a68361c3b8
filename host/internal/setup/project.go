package setup

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/cordon/cordon/host/internal/setup/document"
	"github.com/cordon/cordon/sdk"
)

// projectFolders returns the folders in which an agent looks for a project's settings: from dir up to its repository's top.
func projectFolders(dir string) []string {
	var folders []string
	for at := dir; filepath.IsAbs(at) && at != filepath.Dir(at); at = filepath.Dir(at) {
		if folders = append(folders, at); exists(filepath.Join(at, ".git")) {
			return folders
		}
	}
	return folders[:min(1, len(folders))]
}

// Overrides says which of the changes are undone by this file, which the agent reads later than the user's settings.
func (f File) Overrides(changes ...Change) (problems []string) {
	for _, c := range changes {
		var value json.RawMessage
		if (c.Op == opSet || c.Op == opReplace) && f.Get(&value, c.Key...) && !document.Equal(value, c.Value) {
			problems = append(problems, fmt.Sprintf("%s overrides %s. Take that setting out.", sdk.Visible(f.Path), sdk.Visible(c.Key.String())))
		}
	}
	return problems
}

// ownNetwork is the limitation that every agent has under the MCP set-up.
const ownNetwork = "The agent's own web tools, hooks and other MCP servers run outside the sandbox."
