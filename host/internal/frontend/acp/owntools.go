package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"
	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/host/internal/frontend/own"
	"github.com/cordon/cordon/host/internal/setup"
	"github.com/cordon/cordon/sdk"
)

// These are the names by which agents identify themselves, for the agents whose own tools can be turned off.
const (
	claudeAgent   = "@agentclientprotocol/claude-agent-acp"
	geminiAgent   = "gemini-cli"
	opencodeAgent = "OpenCode"
)

// withoutClaudeTools leaves Claude's adapter the tools that touch neither files nor the network. It lists the tools
// to keep, so that any tool that a later release adds is turned off too. Other agents ignore the member.
func withoutClaudeTools(line []byte) ([]byte, error) {
	option := func(name string) []string { return []string{"params", "_meta", "claudeCode", "options", name} }
	line, err := edit(line, option("tools"), func(chosen json.RawMessage) []string {
		harmless := []string{
			"Agent", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskStop", "TodoWrite",
			"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ToolSearch",
		}
		var names []string
		if json.Unmarshal(chosen, &names) != nil || names == nil {
			return harmless
		}
		return slices.DeleteFunc(harmless, func(name string) bool { return !slices.Contains(names, name) })
	})
	if err != nil {
		return nil, err
	}
	return edit(line, option("allowedTools"), func(allowed []string) []string { return append(allowed, "mcp__"+serverName) })
}

const geminiPolicy = `[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "read_file", "read_many_files", "list_directory", "glob", "grep_search", "web_fetch"]
decision = "deny"
priority = 999

[[rule]]
mcpName = "` + serverName + `"
toolName = "*"
decision = "allow"
priority = 998
`

// restrict turns off the tools of the agents that take that setting only as they start.
func (p *proxy) restrict(cmd *exec.Cmd) error {
	cmd.Env, p.restricted = append(os.Environ(), own.ACPVariable+"=1"), []string{claudeAgent}
	if err := p.restrictOpencode(cmd); err != nil {
		return err
	}

	isGemini := func(word string) bool {
		return filepath.Base(word) == "gemini" || strings.Contains(word, "@google/gemini-cli")
	}
	// Gemini CLI splits the flag's value at commas.
	if slices.ContainsFunc(cmd.Args, isGemini) && !strings.Contains(p.Desk.Dir(), ",") {
		file, err := p.leave("gemini.toml", geminiPolicy)
		if err != nil {
			return err
		}
		cmd.Args, p.restricted = append(cmd.Args, "--admin-policy", file), append(p.restricted, geminiAgent)
	}
	return nil
}

// restrictOpencode denies the tools, and adds a plugin that refuses them, since a later rule or an agent's own can allow one again.
func (p *proxy) restrictOpencode(cmd *exec.Cmd) error {
	denied := append(setup.OpencodePermissions(), "webfetch")
	file, err := p.leave("opencode.js", setup.OpencodeRefusal(denied))
	if err != nil {
		return err
	}
	plugin := url.URL{Scheme: "file", Path: file}
	err = editVariable(cmd, "OPENCODE_CONFIG_CONTENT", []string{"plugin"}, func(theirs []json.RawMessage) []json.RawMessage {
		return append(theirs, encode(plugin.String()))
	})
	if err != nil {
		return err
	}
	if err := editVariable(cmd, "OPENCODE_PERMISSION", denied, func(json.RawMessage) string { return "deny" }); err != nil {
		return err
	}
	isPure := func(word string) bool { return strings.HasPrefix(word, "--pure") }
	if slices.Contains([]string{"", "0", "false"}, os.Getenv("OPENCODE_PURE")) && !slices.ContainsFunc(cmd.Args, isPure) {
		p.restricted = append(p.restricted, opencodeAgent)
	}
	return nil
}

// editVariable gives the agent the user's variable, which holds a JSON object, with each of those members changed.
func editVariable[Old, New any](cmd *exec.Cmd, variable string, members []string, change func(Old) New) error {
	document, err := hujson.Standardize([]byte(cmp.Or(os.Getenv(variable), "{}")))
	for _, member := range members {
		if err == nil {
			document, err = edit(document, []string{member}, change)
		}
	}
	if err != nil {
		return sdk.NewError(sdk.ErrInvalidArgs, "$%s is not a JSON object of opencode's settings", variable).WithCause(err).WithFix("correct it, or unset it")
	}
	cmd.Env = append(cmd.Env, variable+"="+string(document))
	return nil
}

// leave writes a file for the agent where no confined command can change it, and returns its path.
func (p *proxy) leave(name, content string) (string, error) {
	if err := os.MkdirAll(p.Desk.Dir(), 0o700); err != nil {
		return "", err
	}
	file := filepath.Join(p.Desk.Dir(), name)
	return file, os.WriteFile(file, []byte(content), 0o600)
}

// coverage tells the person what Cordon confines in a session, and what it does not.
func (p *proxy) coverage(s *session) string {
	text := fmt.Sprintf("Cordon session `%s`: the tools named `%s` follow Cordon's policy. ", s.cordon, serverName)
	if slices.Contains(p.restricted, p.agentName) {
		text += "The agent was told to turn off its own shell and file tools. The agent itself, its hooks and other MCP servers are not confined."
	} else {
		text += "**This agent's own shell and file tools are still on, and Cordon does not confine them.** Turn them off in the agent's settings."
	}
	if slices.ContainsFunc(append([]string{p.program}, p.Agent[1:]...), func(word string) bool { return isFileIn(word, s.root) }) {
		text += " **The agent's command line names a file in the workspace, which a confined command could change before the agent next starts.**"
	}
	return text + "\n\n"
}

func isFileIn(path, root string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	path, _ = filepath.Abs(path)
	folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
	target, _ := filepath.EvalSymlinks(path)
	return sdk.Within(folder, root) || sdk.Within(target, root)
}

const unconfinedLabel = "[not confined by Cordon] "

// labelled marks the title of each call in which the agent itself runs a command or changes a file.
// It goes by the kind alone, since the model can put any name in a title.
func (p *proxy) labelled(m message, line []byte) []byte {
	if !bytes.Contains(m.Params, []byte(`"toolCallId"`)) {
		return line
	}
	type toolCall struct {
		ToolCallID, Title string
		Kind              acp.ToolKind
		Status            acp.ToolCallStatus
	}
	var params struct {
		SessionID        acp.SessionId
		Update, ToolCall toolCall
	}
	_ = json.Unmarshal(m.Params, &params)
	call, member := params.Update, "update"
	if m.Method == acp.ClientMethodSessionRequestPermission {
		call, member = params.ToolCall, "toolCall"
	}
	s := p.sessions[params.SessionID]
	if s == nil {
		return line
	}
	changes := slices.Contains([]acp.ToolKind{acp.ToolKindExecute, acp.ToolKindEdit, acp.ToolKindDelete, acp.ToolKindMove}, call.Kind)
	if !changes && !s.unconfined[call.ToolCallID] {
		return line
	}
	s.unconfined[call.ToolCallID] = true
	if call.Status == acp.ToolCallStatusCompleted || call.Status == acp.ToolCallStatusFailed {
		delete(s.unconfined, call.ToolCallID)
	}
	if call.Title == "" {
		return line
	}
	marked, err := edit(line, []string{"params", member, "title"}, func(title string) string { return unconfinedLabel + title })
	if err != nil {
		return line
	}
	return marked
}
