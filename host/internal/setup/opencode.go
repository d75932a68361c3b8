package setup

import (
	"path/filepath"

	"github.com/cordon/cordon/host/internal/setup/document"
)

func opencode() Agent {
	return Agent{Name: "opencode", Title: "opencode", Programs: []string{"opencode"}, Folder: opencodeFolder, Ways: []Way{opencodeOwn(), opencodeMCP()}}
}

func opencodeFolder(m Machine) string {
	return filepath.Join(m.Place("XDG_CONFIG_HOME", ".config"), "opencode")
}

func opencodeFile(path ...string) File {
	return File{filepath.Join(path...), document.Syntax{Comments: true, TrailingCommas: true, BOM: true}}
}

// opencodeSettings returns the user's file that opencode reads last, and so the one that wins.
func opencodeSettings(m Machine) File {
	if file := opencodeFile(opencodeFolder(m), "opencode.jsonc"); exists(file.Path) {
		return file
	}
	return opencodeFile(opencodeFolder(m), "opencode.json")
}
