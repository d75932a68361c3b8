package setup

import (
	"path/filepath"

	"github.com/cordon/cordon/host/internal/setup/document"
)

func claude() Agent {
	return Agent{
		Name: "claude", Title: "Claude Code", Programs: []string{"claude"}, Folder: claudeFolder,
		Ways: []Way{claudeOwn(), claudeMCP()}, Objections: claudeObjections,
	}
}

func claudeFolder(m Machine) string { return m.Place("CLAUDE_CONFIG_DIR", ".claude") }

func claudeFile(path ...string) File {
	return File{filepath.Join(path...), document.Syntax{BOM: true}}
}

func claudeSettings(m Machine) File { return claudeFile(claudeFolder(m), "settings.json") }
