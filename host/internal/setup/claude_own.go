package setup

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host/internal/shellscript"
	"github.com/cordon/cordon/sdk"
)

func claudeOwn() Way {
	return Way{Name: OwnTools, Changes: claudeOwnChanges, Check: claudeOwnCheck, Notes: []string{fileRaces, claudeStrictness, ownNetwork}}
}

// claudePrefix is the start of Claude Code's shell prefix, which it also puts before hooks, MCP servers
// and the status line. Those run as they would without Cordon. There are three signs that a command
// comes from the model, and a command with any one of them is confined.
const claudePrefix = `case $1 in
*'pwd -P >| '*) ;;
*) case ${CLAUDE_PROJECT_DIR:+hook}:$AI_AGENT in
  *_agent) ;;
  hook:*) exec /bin/sh -c "$1" ;;
  esac ;;
esac
`

type claudeHook struct {
	Type      string `json:"type"`
	Command   string `json:"command"`
	OnFailure string `json:"onFailure,omitempty"`
}

type claudeHooks struct {
	Matcher string       `json:"matcher,omitempty"`
	Hooks   []claudeHook `json:"hooks"`
}

func claudeOwnChanges(p Pins) ([]Change, error) {
	shell, hook := filepath.Join(p.Dir, "shell"), filepath.Join(p.Dir, "hook")
	if strings.Contains(shell, " -") {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, `Claude Code would split the path %s at " -"`, sdk.Visible(shell)).
			WithFix("point XDG_CONFIG_HOME at another folder, or use --mcp")
	}
	settings := claudeSettings(p.Machine)
	changes := []Change{
		p.launcher(shell, claudePrefix, "claude-shell", `"$@"`),
		p.launcher(hook, "", "claude-hook", shellscript.Quote(shell)),
	}
	changes = append(changes, claudeSwitches(p)...)
	run := shellscript.Quote(hook)
	for _, event := range []string{"SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "PostToolBatch", "SessionEnd"} {
		entry := claudeHooks{Hooks: []claudeHook{{Type: "command", Command: run}}}
		switch event {
		case "PreToolUse":
			// Claude Code lets a tool run after any failure of its hook except these.
			entry.Hooks[0].Command, entry.Hooks[0].OnFailure = run+" || exit 2", "block"
		case "PermissionRequest":
			entry.Matcher = "Bash|Monitor"
		case "PostToolUse":
			entry.Matcher = "Write|Edit|MultiEdit|NotebookEdit"
		}
		changes = append(changes, settings.Append(entry, "hooks", event))
	}
	return changes, nil
}

// claudeSwitches are the settings that a project's own could override.
func claudeSwitches(p Pins) []Change {
	settings := claudeSettings(p.Machine)
	return []Change{
		settings.Set(filepath.Join(p.Dir, "shell"), "env", "CLAUDE_CODE_SHELL_PREFIX"),
		settings.SetIfPresent(false, "disableAllHooks"),
		// From inside Claude Code's own sandbox, no command could reach the session's host.
		settings.SetIfPresent(false, "sandbox", "enabled"),
	}
}

func claudeOwnCheck(p Pins, project string) (problems []string) {
	files := []File{claudeFile("/etc/claude-code/managed-settings.json"), claudeFile("/Library/Application Support/ClaudeCode/managed-settings.json")}
	for _, managed := range files {
		if managed.Is(true, "allowManagedHooksOnly") {
			problems = append(problems, fmt.Sprintf("%s allows no hooks of yours. Use `cordon setup claude --mcp`.", managed.Path))
		}
	}
	for _, dir := range projectFolders(project) {
		files = append(files, claudeFile(dir, ".claude", "settings.json"), claudeFile(dir, ".claude", "settings.local.json"))
	}
	for _, file := range files {
		for _, change := range claudeSwitches(p) {
			if file.Path != change.File.Path {
				problems = append(problems, file.Overrides(change)...)
			}
		}
	}
	if p.Getenv("CLAUDE_CODE_SIMPLE") != "" {
		problems = append(problems, "CLAUDE_CODE_SIMPLE keeps Claude Code from running hooks. Unset it.")
	}
	return problems
}
