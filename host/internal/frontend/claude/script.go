package claude

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon/cordon/host/internal/shellscript"
	"github.com/cordon/cordon/internal/lazyre"
)

// script is what Claude Code gives its shell: some set-up, `eval COMMAND`, and `pwd -P >| FILE`, all joined by &&.
type script struct {
	// command is what the model wrote.
	command string
	// setUp is the script up to its eval, and cwdFile the FILE. Claude Code starts the next command in the folder that it reads there.
	setUp, cwdFile string
	zsh            bool
}

// body is the script without its last step.
func (s script) body() string {
	if s.cwdFile == "" {
		return s.command
	}
	return s.setUp + "eval " + shellscript.Quote(s.command)
}

// parseScript takes a script of any other form to be its own command. Such a script is confined like
// any other, but is shown to the person less clearly.
func parseScript(text string) script {
	whole := script{command: text}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil || len(file.Stmts) == 0 {
		return whole
	}
	last, ok := file.Stmts[len(file.Stmts)-1].Cmd.(*syntax.BinaryCmd)
	if !ok || last.Op != syntax.AndStmt || !slices.Equal(words(last.Y), []string{"pwd", "-P"}) || len(last.Y.Redirs) != 1 {
		return whole
	}
	eval := last.X
	if chain, ok := eval.Cmd.(*syntax.BinaryCmd); ok {
		eval = chain.Y
	}
	argv := words(eval)
	cwdFile, _ := shellscript.Literal(last.Y.Redirs[0].Word)
	if len(argv) != 2 || argv[0] != "eval" || cwdFile == "" {
		return whole
	}
	setUp := text[:eval.Pos().Offset()]
	return script{command: argv[1], setUp: setUp, cwdFile: cwdFile, zsh: strings.Contains(setUp, "/snapshot-zsh-")}
}

// words returns the words of a simple command, unless the shell would expand one.
func words(stmt *syntax.Stmt) (argv []string) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	for _, word := range call.Args {
		text, ok := shellscript.Literal(word)
		if !ok {
			return nil
		}
		argv = append(argv, text)
	}
	return argv
}

// While a person is asked about a command, the hook puts a token in its place, and the shell puts the
// command back. Claude Code drops a hook's question if its own checks find the command doubtful, and
// may then allow the command by itself. Those checks never object to a token.
const tokenCommand = "true cordon-approval-"

// standIn is the command that stands for another. It has the question as comments, because
// Claude Code's dialog shows a command whole, and only ten lines of a hook's reason.
func standIn(token, question string) string {
	var text strings.Builder
	text.WriteString(tokenCommand + token)
	for line := range strings.SplitSeq(question, "\n") {
		start := "\n# "
		for part := range slices.Chunk([]rune(line), maxLine) {
			text.WriteString(start + string(part))
			start = "\n#   … "
		}
	}
	return text.String()
}

// tokenIn returns the token of a [standIn], or "".
func tokenIn(command string) string {
	first, _, _ := strings.Cut(command, "\n")
	if token, ok := strings.CutPrefix(first, tokenCommand); ok {
		return token
	}
	return ""
}

// holdsToken reports whether a model's command could pass for the hook's, even if Claude Code drops a part of it.
func holdsToken(command string) bool { return tokenPattern().MatchString(command) }

var tokenPattern = lazyre.New(tokenCommand + `[A-Z2-7]{26}`)
