// Package shellscript reads shell commands without running them. It is the only package that works out
// what a command's text names and runs.
//
// A path that it returns is absolute, starts with "~/" for the home folder, or is relative to the
// folder in which the command starts.
package shellscript

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The limits on the work that one command can cause. The parser recurses on each
// bracket, and running out of stack cannot be recovered from.
const (
	// maxNesting bounds shell text inside shell text.
	maxNesting = 8
	// maxText bounds one piece of text or one word, and maxTotal all the pieces of a command.
	maxText  = 64 << 10
	maxTotal = 4 * maxText
	// maxValue bounds a variable's value, and the folder that a command is in.
	maxValue = 1024
)

// parser counts the text that it has been given.
type parser struct{ total int }

func (p *parser) parse(text string) (*syntax.File, bool) {
	p.total += len(text)
	if len(text) > maxText || p.total > maxTotal {
		return nil, false
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	return file, err == nil
}

// Expansions to a known folder are written as these marks while a word is read. No path holds a NUL.
const (
	homeMark    = "\x00~"
	projectMark = "\x00."
	currentMark = "\x00,"
	// unknownMark stands for a part that only the running shell can know.
	unknownMark = "\x00!"
)

// folderVariables are the variables that hold a known folder. Agents name the project's by their own.
var folderVariables = map[string]string{
	"HOME": homeMark, "PWD": currentMark,
	"CLAUDE_PROJECT_DIR": projectMark, "GEMINI_PROJECT_DIR": projectMark, "CURSOR_PROJECT_DIR": projectMark,
	"workspaceFolder": projectMark, "workspaceRoot": projectMark,
}

// folderCommands are the commands that print a known folder.
var folderCommands = map[string]string{"pwd": currentMark, "git rev-parse --show-toplevel": projectMark}

// word is one word of a command after quote removal.
type word struct {
	text string
	// pattern says that the word may become several: it has an unquoted glob, brace expansion or list.
	pattern bool
	// node is nil for a word that is only a part of one.
	node *syntax.Word
}

// known reports whether the word has one value, which its text gives.
func (w word) known() bool { return !w.pattern && !strings.Contains(w.text, unknownMark) }

// rooted reports whether the word gives the folder to start from.
func (w word) rooted() bool {
	return strings.HasPrefix(w.text, "/") || strings.HasPrefix(w.text, "\x00") && !strings.HasPrefix(w.text, unknownMark)
}

// path returns the word as a path in the package's form, if it is known and can be one.
func (w word) path() (string, bool) {
	prefix, rest := "", w.text
	for mark, folder := range map[string]string{homeMark: "~", projectMark: ".", currentMark: "."} {
		if after, ok := strings.CutPrefix(w.text, mark); ok && (after == "" || after[0] == '/') {
			prefix, rest = folder, after
		}
	}
	if prefix == "" && strings.HasPrefix(rest, "~") {
		prefix = "./"
	}
	return prefix + rest, w.known() && w.text != "" && !strings.Contains(rest, "\x00")
}

// value returns what follows the first "=", as in --flag=value and NAME=value.
func (w word) value() (word, bool) {
	_, value, ok := strings.Cut(w.text, "=")
	if strings.HasPrefix(value, "~/") {
		value = homeMark + value[1:]
	}
	return word{text: value, pattern: w.pattern}, ok
}

// code returns the word as the text that an inner shell would be given.
func (w word) code() string {
	return strings.NewReplacer(homeMark, "${HOME}", projectMark, "${CLAUDE_PROJECT_DIR}", currentMark, "${PWD}",
		unknownMark, "${unknown}").Replace(w.text)
}

// Quote returns text as one word of a shell command.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// variables are the values that a script has given to its own variables.
type variables map[string]string

func (v variables) read(node *syntax.Word) word {
	w := word{node: node}
	if node == nil {
		return w
	}
	for i, part := range node.Parts {
		if len(w.text) > maxText {
			return word{text: unknownMark, node: node}
		}
		lit, bare := part.(*syntax.Lit)
		if !bare {
			value := v.expand(part)
			_, unquoted := part.(*syntax.ParamExp)
			w.text += value
			w.pattern = w.pattern || unquoted && strings.ContainsAny(value, " \t\n*?[")
			continue
		}
		text := lit.Value
		if i == 0 && (text == "~" && len(node.Parts) == 1 || strings.HasPrefix(text, "~/")) {
			w.text, text = homeMark, text[1:]
		} else if i == 0 && strings.HasPrefix(text, "~") {
			w.text = unknownMark
		}
		w.pattern = w.pattern || isPattern(text)
		w.text += unescape(text, "")
	}
	return w
}

// expand returns the value of any part of a word but unquoted text.
func (v variables) expand(part syntax.WordPart) string {
	switch part := part.(type) {
	case *syntax.Lit:
		return unescape(part.Value, "$`\"\\")
	case *syntax.SglQuoted:
		if !part.Dollar || !strings.Contains(part.Value, `\`) {
			return part.Value
		}
	case *syntax.DblQuoted:
		var text strings.Builder
		for _, inner := range part.Parts {
			text.WriteString(v.expand(inner))
			if text.Len() > maxText {
				return unknownMark
			}
		}
		return text.String()
	case *syntax.ParamExp:
		if value := v.parameter(part); len(value) <= maxValue {
			return value
		}
	case *syntax.CmdSubst:
		if mark, ok := folderCommands[plainCommand(part.Stmts)]; ok {
			return mark
		}
	}
	return unknownMark
}

func (v variables) parameter(p *syntax.ParamExp) string {
	if p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil {
		return unknownMark
	}
	value, set := v[p.Param.Value]
	if !set {
		value, set = folderVariables[p.Param.Value]
	}
	// A default or an error for an empty variable changes nothing for one that has a value.
	harmless := p.Exp == nil
	if !harmless && value != "" {
		switch p.Exp.Op {
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
			harmless = true
		default:
		}
	}
	if !set || !harmless {
		return unknownMark
	}
	return value
}

// plainCommand returns the words of a lone simple command, joined by spaces, or "".
func plainCommand(stmts []*syntax.Stmt) string {
	if len(stmts) != 1 {
		return ""
	}
	call, ok := stmts[0].Cmd.(*syntax.CallExpr)
	if !ok {
		return ""
	}
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		words[i] = arg.Lit()
	}
	return strings.Join(words, " ")
}

// unescape removes each backslash that comes before one of the special characters, or before any if none is given.
func unescape(text, special string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (special == "" || strings.IndexByte(special, text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// isPattern reports whether the shell would expand unquoted text to file names or to several words.
func isPattern(text string) bool {
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; text[i] {
		case '\\':
			i++
		case '*', '?':
			return true
		case '[':
			if strings.Contains(rest, "]") {
				return true
			}
		case '{':
			if inner, _, closed := strings.Cut(rest, "}"); closed && (strings.Contains(inner, ",") || strings.Contains(inner, "..")) {
				return true
			}
		}
	}
	return false
}
