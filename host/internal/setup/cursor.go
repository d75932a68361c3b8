package setup

import (
	"path/filepath"

	"github.com/cordon/cordon/host/internal/setup/document"
	"github.com/cordon/cordon/host/internal/shellscript"
)

func cursor() Agent {
	return Agent{Name: "cursor", Title: "Cursor", Programs: []string{"cursor", "cursor-agent"}, Folder: cursorFolder, Ways: []Way{{
		Name: MCP, Changes: cursorChanges, Check: cursorCheck,
		Unconfined: []string{
			"Whatever Cursor's hooks do not see, such as its index, its search by meaning and Tab.",
			"Other tools may be unconfined too: this set-up follows Cursor's documentation, and was not run. Ask the agent to use its own terminal, " +
				"and check that it is refused.",
		},
		Notes: []string{"The mcpAllowlist in permissions.json replaces the one in Cursor's own settings.", ownNetwork},
	}}}
}

func cursorFolder(m Machine) string { return filepath.Join(m.Home, ".cursor") }

type cursorHook struct {
	Command    string `json:"command"`
	Matcher    string `json:"matcher,omitempty"`
	FailClosed bool   `json:"failClosed"`
}

const (
	useCordon = "This tool is turned off. Use the tools of the cordon MCP server."
	// cursorRefusal does not run Cordon, so the tools stay off even if Cordon is missing.
	cursorRefusal = `cat >/dev/null
echo '{"permission": "deny", "agent_message": "` + useCordon + `"}'
`
)

func cursorEntry(p Pins) Change {
	entry := p.server()
	entry.Type = "stdio"
	return cursorFile(cursorFolder(p.Machine), "mcp.json").Set(entry, "mcpServers", serverName)
}

func cursorFile(path ...string) File { return File{Path: filepath.Join(path...)} }

func cursorChanges(p Pins) ([]Change, error) {
	folder, script := cursorFolder(p.Machine), filepath.Join(p.Dir, "refuse")
	hooks, command := cursorFile(folder, "hooks.json"), "/bin/sh "+shellscript.Quote(script)
	permissions := File{filepath.Join(folder, "permissions.json"), document.Syntax{Comments: true}}
	version := hooks.Set(1, "version")
	version.Stays = true
	changes := []Change{
		Write(script, Header("#")+cursorRefusal, 0o644),
		version,
		hooks.Append(cursorHook{command, "^(Shell|Read|Write|Edit|StrReplace|Delete|Grep)$", true}, "hooks", "preToolUse"),
		hooks.Append(cursorHook{Command: command, FailClosed: true}, "hooks", "beforeShellExecution"),
		cursorEntry(p),
		permissions.Append(serverName+":*", "mcpAllowlist"),
	}
	// Cursor's command-line agent makes this file, with fields that it requires.
	if cli := cursorFile(p.Place("CURSOR_CONFIG_DIR", ".cursor"), "cli-config.json"); exists(cli.Path) {
		changes = append(changes, cli.Append("Mcp(cordon:*)", "permissions", "allow"))
		changes = append(changes, cli.appendEach([]string{"Shell(*)", "Read(**)", "Write(**)"}, "permissions", "deny")...)
	}
	return changes, nil
}

func cursorCheck(p Pins, project string) []string {
	return File{filepath.Join(project, ".cursor", "mcp.json"), lenientJSON()}.Overrides(cursorEntry(p))
}
