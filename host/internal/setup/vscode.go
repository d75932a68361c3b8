package setup

import (
	"path/filepath"
	"runtime"

	"github.com/cordon/cordon/host/internal/setup/document"
	"github.com/cordon/cordon/host/internal/shellscript"
)

func vscode() Agent {
	return Agent{Name: "vscode", Title: "VS Code", Programs: []string{"code"}, Folder: vscodeFolder, Ways: []Way{{
		Name: MCP, Changes: vscodeChanges, Check: vscodeCheck,
		Unconfined: []string{
			"Tools that extensions add, other VS Code profiles, and everything if your organisation has turned hooks off.",
			"Other tools may be unconfined too: this set-up follows VS Code's documentation, and was not run. Ask the agent to use its own terminal, " +
				"and check that it is refused.",
		},
		Notes: []string{ownNetwork},
	}}}
}

func vscodeFolder(m Machine) string {
	if runtime.GOOS == "darwin" {
		return filepath.Join(m.Home, "Library", "Application Support", "Code", "User")
	}
	return filepath.Join(m.Place("XDG_CONFIG_HOME", ".config"), "Code", "User")
}

func lenientJSON() document.Syntax {
	return document.Syntax{Comments: true, TrailingCommas: true, BOM: true}
}

func vscodeFile(path ...string) File { return File{filepath.Join(path...), lenientJSON()} }

// vscodeGate sees every call, since VS Code has no matchers. It does not run Cordon, so the tools stay
// off even if Cordon is missing. A call's own arguments may have a key "tool_name" too: so any
// occurrence of that key can refuse the call, and it can allow the call only if it occurs once.
const vscodeGate = `call=$(tr -d ' \t\r\n') || exit 2
for tool in run_in_terminal send_to_terminal runTerminalCommand create_and_run_task run_task runTests run_notebook_cell \
  run_vscode_command install_extension create_new_workspace \
  apply_patch create_file createFile create_directory editFiles edit_files insert_edit_into_file replace_string_in_file \
  multi_replace_string_in_file edit_notebook_file create_new_jupyter_notebook \
  read_file view_image list_dir file_search grep_search semantic_search; do
  case $call in *"\"tool_name\":\"$tool\""*)
    echo '` + useCordon + `' >&2
    exit 2
  esac
done
for tool in bash read write edit job_output job_list job_kill undo; do
  case $call in
  *'"tool_name":'*'"tool_name":'*) ;;
  *"\"tool_name\":\"mcp_cordon_$tool\""*)
    echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}'
  esac
done
`

type vscodeHook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
}

func vscodeEntry(p Pins) Change {
	entry := p.server()
	entry.Type = "stdio"
	return vscodeFile(vscodeFolder(p.Machine), "mcp.json").Set(entry, "servers", serverName)
}

func vscodeSwitches(settings File) []Change {
	return []Change{settings.SetIfPresent(true, "chat.useHooks"), settings.SetIfPresent(true, "chat.hookFilesLocations", "~/.copilot/hooks")}
}

func vscodeChanges(p Pins) ([]Change, error) {
	script := filepath.Join(p.Dir, "gate")
	// VS Code refuses a call only on exit status 2, so every failure is turned into that.
	hook := vscodeHook{"command", "/bin/sh " + shellscript.Quote(script) + " || exit 2"}
	return append(vscodeSwitches(vscodeFile(vscodeFolder(p.Machine), "settings.json")),
		Write(script, Header("#")+vscodeGate, 0o644),
		vscodeFile(p.Home, ".copilot", "hooks", "cordon.json").Append(hook, "hooks", "PreToolUse"),
		vscodeEntry(p)), nil
}

func vscodeCheck(p Pins, project string) []string {
	settings := vscodeFile(project, ".vscode", "settings.json")
	return append(settings.Overrides(vscodeSwitches(settings)...), vscodeFile(project, ".vscode", "mcp.json").Overrides(vscodeEntry(p))...)
}
