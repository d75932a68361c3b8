package deploy

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
)

const defaultHookTimeout = 30 * time.Second

// toolNames are what a hook can match.
var toolNames = []string{"bash", "job_output", "job_kill", "job_list", "read", "write", "edit"}

var hookSchema = &hcl.BodySchema{Attributes: append(attributes("match", "timeout"), hcl.AttributeSchema{Name: "command", Required: true})}

func (d *decoder) hook(block *hcl.Block) Hook {
	h := Hook{Event: HookEvent(block.Labels[0]), Timeout: defaultHookTimeout}
	if events := []HookEvent{PreTool, PostTool}; !slices.Contains(events, h.Event) {
		d.fail(block.LabelRanges[0], fmt.Sprintf("Unknown hook %q", h.Event), "Use "+choices(events)+".")
	}
	attrs := d.content(block.Body, hookSchema).Attributes
	if attr := attrs["command"]; attr != nil {
		h.Command, _ = d.checked(d.anchorScript)(fieldOf(attr))
	}
	if attr := attrs["timeout"]; attr != nil {
		h.Timeout, _ = d.duration(fieldOf(attr))
	}
	if attr := attrs["match"]; attr != nil {
		h.match = d.matcher(fieldOf(attr))
	}
	return h
}

// matcher returns nil for a pattern that matches every tool.
func (d *decoder) matcher(f field) *regexp.Regexp {
	pattern, ok := d.text(f)
	if !ok || pattern == "" || pattern == "*" {
		return nil
	}
	fix := "Join tool names with |, as in \"bash|write\". The tools are " + strings.Join(toolNames, ", ") + "."
	match, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		d.invalid(f, fmt.Sprintf("%q is not a regular expression. %s", pattern, fix))
		return nil
	}
	// A guard that never fires looks just like one that always passes.
	for part := range strings.SplitSeq(pattern, "|") {
		if !strings.ContainsAny(pattern, "()[]") && regexp.QuoteMeta(part) == part && !slices.Contains(toolNames, part) {
			d.invalid(f, fmt.Sprintf("There is no tool %q. %s", part, fix))
			return nil
		}
	}
	if !slices.ContainsFunc(toolNames, match.MatchString) {
		d.invalid(f, fmt.Sprintf("%q matches no tool. %s", pattern, fix))
	}
	return match
}

// anchorScript makes the path of a command's first script absolute. A hook runs in
// the workspace, where a relative path would name a file that the model can write.
func (s *source) anchorScript(command string) (string, error) {
	if strings.TrimSpace(command) == "" {
		return "", errors.New("the command is empty; write one, or remove the hook")
	}
	commands := simpleCommands(command)
	if len(commands) == 0 {
		return command, nil
	}
	run := invoked(commands[0])
	w := run.script
	if w.text == "" && strings.Contains(run.program.text, "/") {
		w = run.program
	}
	if w.text == "" || filepath.IsAbs(w.text) || w.text[0] == '~' || strings.ContainsAny(w.text, expansions) {
		return command, nil
	}
	script := join(s.dir(), w.text)
	if _, err := os.Stat(script); err != nil {
		return "", fmt.Errorf(`there is no script %s; a relative path starts from this file's folder, so correct it, or write "$CLAUDE_PROJECT_DIR/..." to run the workspace's own copy`, script)
	}
	return command[:w.start] + "'" + strings.ReplaceAll(script, "'", `'\''`) + "'" + command[w.end:], nil
}

// expansions are the characters that make a word's value the shell's to decide.
const expansions = "$`*?"

var scriptExtensions = []string{".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua"}

// hookPrograms returns the files that a command plainly runs, absolute or relative
// to the workspace: its programs, interpreters' scripts, and any script or executable
// named by its full path. Other files are left alone, since a hook may well write to them.
func hookPrograms(command string) (programs []string) {
	for _, words := range simpleCommands(command) {
		run := invoked(words)
		programs = append(programs, hookPrograms(run.inline)...)
		for _, w := range words {
			if _, inner, ok := strings.Cut(w.text, "$("); ok {
				inner, _, _ = strings.Cut(inner, ")")
				programs = append(programs, hookPrograms(inner)...)
			}
			path, full := hookPath(w.text)
			runs := w == run.program || w == run.script
			if w == run.program && !strings.Contains(w.text, "/") {
				path, _ = exec.LookPath(w.text)
			}
			isScript := slices.Contains(scriptExtensions, filepath.Ext(path)) || filepath.IsAbs(path) && checkExecutable(path) == nil
			if filepath.Clean(path) != "." && !strings.ContainsAny(path, expansions) && (runs || full && isScript) {
				programs = append(programs, path)
			}
		}
	}
	return programs
}

// hookPath expands the start of a word. The path is relative if it lies in the
// workspace, and full says that the word gave the folder to start from.
func hookPath(text string) (path string, full bool) {
	for variable, value := range map[string]string{"HOME": "~/", "CLAUDE_PROJECT_DIR": "./", "PWD": "./"} {
		for _, prefix := range []string{"$" + variable + "/", "${" + variable + "}/"} {
			if rest, ok := strings.CutPrefix(text, prefix); ok && rest != "" {
				text, full = value+rest, true
			}
		}
	}
	path, _ = expandHome(text)
	return path, full || filepath.IsAbs(path)
}
