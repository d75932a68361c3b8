package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/attach"
	"github.com/cordon/cordon/host/internal/frontend/own"
	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

func (h *hook) beforeTool(ctx context.Context) (answer, error) {
	if strings.HasPrefix(h.Tool, "mcp__") {
		return answer{}, nil
	}
	var args own.Members
	if err := json.Unmarshal(h.Arguments, &args); err != nil {
		return answer{}, sdk.NewError(sdk.ErrInvalidArgs, "Cordon cannot read this call's arguments").WithCause(err)
	}
	named := args.Texts("file_path", "file_paths", "notebook_path", "filePath", "scriptPath")
	switch h.Tool {
	case "PowerShell":
		return answer{}, sdk.NewError(sdk.ErrSandboxUnavailable, "Cordon cannot confine this tool").WithFix("use Bash")
	case "Bash", "Monitor":
		// A monitor may watch a WebSocket instead.
		if args["command"] != nil {
			return h.command(ctx, args)
		}
	case "Read":
		return h.files(ctx, host.UseRead, named)
	case "Write":
		return h.files(ctx, host.UseWrite, named)
	case "Edit", "MultiEdit", "NotebookEdit":
		return h.files(ctx, host.UseEdit, named)
	case "Grep":
		return h.files(ctx, host.UseSearch, []string{args.Text("path")})
	case "Glob":
		if pattern := args.Text("pattern"); filepath.IsAbs(pattern) {
			base, _ := doublestar.SplitPattern(pattern)
			return h.files(ctx, host.UseList, []string{base})
		}
		return h.files(ctx, host.UseList, []string{args.Text("path")})
	}
	use := host.UseRead
	if written := args.Texts("out_dir"); len(written) > 0 {
		use, named = host.UseWrite, append(named, written...)
	}
	if len(named) == 0 {
		return answer{}, nil
	}
	// Such a tool does more than use files, and Cordon has no say over the rest. So it only checks the paths.
	a, err := h.files(ctx, use, named)
	if a.Decision == allow {
		a.Decision = ""
	}
	return a, err
}

// spared is the answer for a call that the sandbox confines, and that therefore needs no question. Plan
// mode keeps its own rules.
func (h *hook) spared(s attach.Standing) answer {
	if !own.Confines(s) || h.Mode == "plan" {
		return answer{}
	}
	return answer{Decision: allow}
}

func (h *hook) command(ctx context.Context, args own.Members) (answer, error) {
	command := args.Text("command")
	if os.Getenv("CLAUDE_CODE_SHELL_PREFIX") != h.prefix {
		return answer{}, sdk.NewError(sdk.ErrSandboxUnavailable, "CLAUDE_CODE_SHELL_PREFIX is not Cordon's, so this command would run unconfined").
			WithFix("tell the user to run `cordon doctor` in this project, which finds the setting that replaces it")
	}
	if holdsToken(command) {
		return answer{}, sdk.NewError(sdk.ErrInvalidArgs, "only Cordon may put an approval's token in a command").WithFix("send the command itself")
	}
	request, err := own.ParseRequest(command)
	if err == nil {
		err = h.attach(ctx)
	}
	if err != nil {
		return answer{}, err
	}
	standing, err := h.client.Standing(ctx, false)
	if err != nil {
		return answer{}, err
	}
	request.Why = cmp.Or(request.Why, args.Text("description"))
	byFlag := args.Is("dangerouslyDisableSandbox") && !request.Asks()
	if byFlag {
		request.Mode = sdk.DangerFullAccess
	}
	described := &host.OwnCommand{ID: h.Call, Text: command, Background: args.Is("run_in_background") || h.Tool == "Monitor"}
	cmd := request.For(host.Command{Dir: h.Cwd, Own: described}, standing.Mode)
	if cmd.Justification == "" {
		return h.spared(standing), nil
	}

	if !hasDialog(command) {
		// Let the command through. Cordon's shell then sends its request to the inbox.
		a := h.spared(standing)
		if byFlag {
			lines := render.DirectiveMode + string(cmd.Escalate) + "\n" + render.DirectiveWhy + sdk.Visible(cmd.Justification) + "\n"
			args.SetText("command", lines+command)
			a.Input = args
		}
		return a, nil
	}
	ticket, err := h.client.Ask(ctx, h.owner(), cmd, attach.Dialog{Scope: request.Scope, MaxBytes: maxQuestion})
	if err != nil || ticket.Token == "" {
		return h.spared(standing), err
	}
	if ticket.Question == nil {
		args.SetText("command", standIn(ticket.Token, "This stands for a command that was approved outside Claude Code."))
		return answer{Decision: cmp.Or(h.spared(standing).Decision, ask), Input: args}, nil
	}
	text := question(ticket)
	args.SetText("command", standIn(ticket.Token, text))
	headline, _, _ := strings.Cut(text, "\n")
	return answer{Decision: ask, Reason: "Cordon asks: " + headline, Input: args}, nil
}

// Claude Code's dialog scrolls, but it shows nothing at all of a command that is very long or has a very long line.
const (
	maxCommand      = 2000
	maxCommandLines = 25
	maxQuestion     = 8000
	maxLine         = 400
)

// hasDialog reports whether a person is there, and could see all of a command at a glance.
// Only Claude Code's own terminal counts: a program that embeds it shows what it likes, and may answer by itself.
func hasDialog(command string) bool {
	return os.Getenv("CLAUDE_CODE_ENTRYPOINT") == "cli" && len(command) <= maxCommand && strings.Count(command, "\n") < maxCommandLines
}

// shown tells the host that Claude Code is about to ask a person, if the call is one that has a token.
func (h *hook) shown(ctx context.Context) error {
	var args own.Members
	_ = json.Unmarshal(h.Arguments, &args)
	token := tokenIn(args.Text("command"))
	if token == "" {
		return nil
	}
	if err := h.attach(ctx); err != nil {
		return err
	}
	return h.client.Shown(ctx, token)
}

// question is the text of Claude Code's dialog, which takes only a yes or a no.
func question(t attach.Ticket) string {
	if t.Scope == sdk.ScopeOnce {
		return t.Question.Prompt + "\nYes allows it for this command only."
	}
	return fmt.Sprintf("%s\nYes also keeps the grants for every later call of this %s.", t.Question.Prompt, t.Scope)
}

func (h *hook) files(ctx context.Context, use host.FileUse, named []string) (answer, error) {
	paths := make([]string, len(named))
	writes := use == host.UseWrite || use == host.UseEdit
	var loads []string
	for i, path := range named {
		paths[i] = h.absolute(path)
		loads = append(loads, activeSkills(os.Getenv(projectVariable), paths[i], writes)...)
	}
	// Reading a note needs no exception, unless the policy hides it.
	if writes && len(paths) == 1 && h.isNote(paths[0]) {
		return answer{}, nil
	}
	if err := h.attach(ctx); err != nil {
		return answer{}, err
	}
	standing, err := h.client.Standing(ctx, false)
	if err != nil {
		return answer{}, err
	}
	refusal, err := h.client.Open(ctx, h.owner(), host.OwnFiles{ID: h.Call, Use: use, Paths: paths, Loads: loads, Arguments: h.Arguments})
	if refusal != "" {
		return answer{Decision: deny, Reason: refusal}, nil
	}
	return h.spared(standing), err
}

// absolute reads a path as Claude Code does: it drops the spaces around it, and resolves ".." without looking at the disk.
func (h *hook) absolute(path string) string {
	path = own.Trim(path)
	if path == "~" || strings.HasPrefix(path, "~/") {
		if dir, err := home.Dir(); err == nil {
			return filepath.Join(dir, path[1:])
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(h.Cwd, path)
}

// isNote reports whether a path is one of Claude Code's own plans or memories. They lie beside its transcripts, where no command can write.
func (h *hook) isNote(path string) bool {
	project := filepath.Dir(h.Transcript)
	if !filepath.IsAbs(h.Transcript) || filepath.Base(filepath.Dir(project)) != "projects" || filepath.Ext(path) != ".md" {
		return false
	}
	folder := filepath.Dir(filepath.Dir(project))
	inside, err := filepath.Rel(folder, path)
	note, _ := doublestar.Match("{plans,projects/*/memory}/**", filepath.ToSlash(inside))
	return err == nil && note && len(policy.Locate(policy.Locate("/", folder).Path, inside).Links) == 0
}
