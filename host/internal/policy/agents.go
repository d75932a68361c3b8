package policy

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host/internal/agentconfig"
	"github.com/cordon/cordon/host/internal/shellscript"
	"github.com/cordon/cordon/sdk"
)

// agentFiles are the project files and folders from which an agent starts a program unasked, or
// learns that it need not ask. docs/paths.md says what is left out, and why.
var agentFiles = [...]string{
	// Claude Code. Agents, skills and commands can have hooks and servers in their front matter.
	".mcp.json", ".claude/hooks", ".claude/agents", ".claude/skills", ".claude/commands",
	".claude/workflows", ".claude/launch.json", ".claude/scheduled_tasks.json",
	// Codex and Gemini CLI. Several agents share .agents.
	".codex", ".agents", ".gemini",
	// opencode.
	"opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc", ".opencode",
	// Cursor.
	".cursor/mcp.json", ".cursor/hooks.json", ".cursor/hooks", ".cursor/worktrees.json", ".cursor/environment.json",
	".cursor/cli.json", ".cursor/permissions.json", ".cursor/sandbox.json",
	// VS Code and Copilot.
	".vscode/mcp.json", ".vscode/tasks.json", ".vscode/settings.json",
	".github/hooks", ".github/agents", ".github/extensions", ".github/copilot", ".github/mcp.json", ".github/lsp.json",
}

// agentSettingsDirs are the folders among them that hold settings files, and not only code and prompts.
var agentSettingsDirs = map[string]bool{
	".codex": true, ".gemini": true, ".opencode": true, ".github/hooks": true, ".github/copilot": true,
}

const (
	claudeDir      = ".claude"
	claudeSettings = "settings*.json"
	// maxAgentScripts bounds the rules that one settings file can add.
	maxAgentScripts = 128
)

func (s *survey) protectAgentFiles(project string) {
	for _, name := range agentFiles {
		path := child(project, filepath.FromSlash(name))
		switch r := s.byDefault(path, sdk.SourceAgent); {
		case s.lifted(path):
		case r.kind == sdk.KindFile:
			s.protectAgentScripts(project, path)
		case r.kind == sdk.KindDir:
			s.protectAgentDir(project, name, path)
		}
	}
	dir, names := s.children(child(project, claudeDir), sdk.SourceAgent)
	if dir.kind != sdk.KindSymlink {
		s.claim(child(dir.path, claudeSettings), sdk.KindPattern, sdk.AccessRead, sdk.SourceAgent, rankDefault)
	}
	for _, name := range names {
		if matched, _ := filepath.Match(claudeSettings, name); matched {
			s.byDefault(child(dir.path, name), sdk.SourceAgent)
			s.protectAgentScripts(project, child(dir.path, name))
		}
	}
}

// protectAgentDir protects what lies outside one of [agentFiles], and is run because of something in it.
func (s *survey) protectAgentDir(project, name, path string) {
	entries, _ := list(path)
	for _, entry := range entries {
		inner := child(path, entry.Name())
		if agentSettingsDirs[name] {
			s.protectAgentScripts(project, inner)
		}
		// An agent's whole folder has its instructions at the top, and its skills and plugins one folder down.
		switch whole := !strings.Contains(name, "/"); {
		case whole && (entry.Name() == "node_modules" || filepath.Ext(inner) == ".md"):
		case entry.Type() == fs.ModeSymlink:
			s.protectAgentLink(project, inner)
		case whole && entry.IsDir() && !s.lifted(inner):
			s.protectAgentDir(project, name+"/"+entry.Name(), inner)
		}
	}
}

// protectAgentLink protects the skill, plugin or hook that a link leads to.
func (s *survey) protectAgentLink(project, link string) {
	if sdk.Within(project, s.trace(link).path) {
		s.note("%s leads to the whole project, so the agent loads what commands write; move what it needs to a folder", link)
		return
	}
	s.byDefault(link, sdk.SourceAgent)
}

// completions are what interpreters add to a name that is not a file, as in `node server` and `python3 tool`.
var completions = []string{".js", ".ts", "/index.js", "/index.ts", "/__main__.py"}

// protectAgentScripts protects the scripts and plugins that an agent's settings file has it run.
// The files and folders that such a command only reads or writes stay writable.
func (s *survey) protectAgentScripts(project, settings string) {
	if !agentconfig.IsSettings(settings) || s.lifted(settings) {
		return
	}
	// A link among the settings is protected with its folder, but its target is not.
	if s.byDefault(settings, sdk.SourceAgent).kind != sdk.KindFile {
		return
	}
	count := 0
	claim := func(path string) {
		if count++; count <= maxAgentScripts {
			s.byDefault(path, sdk.SourceAgent)
		}
	}
	protect := func(f shellscript.File) string {
		if !f.Role.Runs() && f.Role != shellscript.Argument {
			return ""
		}
		path := from(project, f.Path)
		if rest, inHome := strings.CutPrefix(f.Path, "~/"); inHome {
			path = s.env.home(rest)
		}
		if !filepath.IsAbs(path) || CheckPath(path) != nil {
			return ""
		}
		// An unknown program may be a wrapper, so an executable that it is given by its path counts too.
		r := s.trace(path)
		executable := r.kind == sdk.KindFile && r.mode&0o111 != 0 && strings.Contains(f.Path, "/")
		if r.kind != sdk.KindDir && f.Role.Runs() || executable {
			claim(path)
		}
		for _, ending := range completions {
			if f.Role.Runs() && r.kind != sdk.KindFile && s.trace(path+ending).kind == sdk.KindFile {
				claim(path + ending)
			}
		}
		return ""
	}
	code, parsed := agentconfig.Read(settings, s.read(settings))
	for _, command := range code.Commands {
		shellscript.Read(command, protect)
	}
	for _, plugin := range code.Plugins {
		switch path := from(filepath.Dir(settings), plugin); {
		case CheckPath(path) != nil:
		case sdk.Within(project, s.trace(path).path):
			s.note("%s loads the whole project as a plugin, so the agent runs what commands write; move the plugin to a folder", settings)
		default:
			claim(path)
		}
	}
	if !parsed || count > maxAgentScripts {
		s.note("%s cannot be parsed or names too many scripts, so some may be writable; correct it, or list them in policy.protect", settings)
	}
}
