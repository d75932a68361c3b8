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
	// body is the script up to its last &&, and cwdFile the FILE. Claude Code starts the next command in the folder that it reads there.
	body, cwdFile string
	zsh           bool
}

// parseScript takes a script of any other form to be its own command. That one is confined like the rest, and only shown less well.
func parseScript(text string) script {
	whole := script{command: text, body: text}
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
	if len(argv) != 2 || argv[0] != "eval" {
		return whole
	}
	zsh := strings.Contains(text[:eval.Pos().Offset()], "/snapshot-zsh-")
	return script{command: argv[1], body: text[:last.OpPos.Offset()], cwdFile: cwdFile, zsh: zsh}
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

// The hook adds a line with a token to a command that a person is asked about. Claude Code runs that command only after a yes.
const tokenLine = "# cordon-approval: "

func withToken(command, token string) string { return tokenLine + token + "\n" + command }

// cutToken returns the command as it was before [withToken].
func cutToken(command string) (_, token string) {
	rest, ok := strings.CutPrefix(command, tokenLine)
	if !ok {
		return command, ""
	}
	token, command, _ = strings.Cut(rest, "\n")
	return command, token
}

// holdsToken reports whether a model's command has a line that could pass for the hook's, even if Claude Code drops what is before it.
func holdsToken(command string) bool { return tokenPattern().MatchString(command) }

var tokenPattern = lazyre.New(tokenLine + `[A-Z2-7]{26}`)
