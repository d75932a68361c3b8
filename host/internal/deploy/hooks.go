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

	"github.com/google/shlex"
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

// anchorScript makes the path of a command's script absolute. A hook runs in the
// workspace, where a relative path would name a file that the model can write.
func (s *source) anchorScript(command string) (string, error) {
	if strings.TrimSpace(command) == "" {
		return "", errors.New("the command is empty; write one, or remove the hook")
	}
	before, word, after := cutWord(command)
	if isInterpreter(word) {
		head := command[:len(command)-len(after)]
		before, word, after = cutWord(after)
		before = head + before
	} else if !strings.Contains(word, "/") {
		return command, nil
	}
	if word == "" || filepath.IsAbs(word) || word[0] == '-' || word[0] == '~' || strings.ContainsAny(word, "$`=\\'\"*?") {
		return command, nil
	}
	script := join(s.dir(), word)
	if _, err := os.Stat(script); err != nil {
		return "", fmt.Errorf(`there is no script %s; a relative path starts from this file's folder, so correct it, or write "$PWD/..." to run the workspace's own, unprotected copy`, script)
	}
	return before + "'" + strings.ReplaceAll(script, "'", `'\''`) + "'" + after, nil
}

// cutWord splits off the first word of a command, without its quotes if it is wholly in them.
func cutWord(command string) (before, word, after string) {
	rest := strings.TrimLeft(command, " \t\n")
	before = command[:len(command)-len(rest)]
	if rest != "" && (rest[0] == '"' || rest[0] == '\'') {
		if word, after, closed := strings.Cut(rest[1:], rest[:1]); closed && (after == "" || strings.ContainsAny(after[:1], wordEnds)) {
			return before, word, after
		}
	}
	end := strings.IndexAny(rest, wordEnds)
	if end < 0 {
		end = len(rest)
	}
	return before, rest[:end], rest[end:]
}

const wordEnds = " \t\n;&|<>()"

func isInterpreter(word string) bool {
	name := strings.TrimRight(filepath.Base(word), "0123456789.")
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "source", "python", "node", "ruby", "perl", "php", "lua"}, name) || word == "."
}

// hookPrograms returns the files that a command plainly runs: its program, an
// interpreter's script, and any executable named by its path. Other files are
// left alone, since a hook may well write to them.
func hookPrograms(command string) []string {
	words, _ := shlex.Split(command)
	var programs []string
	runs := true
	for i, word := range words {
		if strings.HasPrefix(word, "-") {
			continue
		}
		word = strings.Trim(word, ";&|()")
		for _, home := range []string{"$HOME/", "${HOME}/"} {
			if rest, ok := strings.CutPrefix(word, home); ok {
				word = "~/" + rest
			}
		}
		path, _ := expandHome(word)
		if i == 0 && !strings.Contains(word, "/") {
			path, _ = exec.LookPath(word)
		}
		if filepath.IsAbs(path) && (runs || checkExecutable(path) == nil) {
			programs = append(programs, path)
		}
		runs = isInterpreter(word)
	}
	return programs
}
