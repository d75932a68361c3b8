package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/cordon/cordon/sdk"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// canPrompt reports whether a person would see a question, and could answer it. Piped input also rules
// that out, because the first run has consumed it, and a retry would run without it.
func canPrompt() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) && inForeground(os.Stdin) }

// lendStdin returns the input for one command. Once it is released nothing
// reads a terminal, so the next line that is typed goes to whoever asks for it.
func lendStdin() (stdin io.Reader, release func(), err error) {
	if isTerminal(os.Stdin) {
		return readTerminal(os.Stdin)
	}
	return os.Stdin, func() {}, nil
}

// askOnTerminal is the terminal's [sdk.Asker]. Only a typed answer allows.
func askOnTerminal(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
	// Discard what was typed ahead for the command or the shell, which must not count as the answer to
	// a question not yet asked.
	if err := discardInput(os.Stdin); err != nil {
		return sdk.Unavailable, err
	}
	input, release, err := readTerminal(os.Stdin)
	if err != nil {
		return sdk.Unavailable, err
	}
	defer release()
	defer context.AfterFunc(ctx, release)()

	question := fmt.Sprintf("Run it once more, under %s? [y/N] ", req.To)
	if req.To == req.From {
		question = "Run it again with these grants? [y/N] "
	}
	if len(req.Scopes) > 1 {
		question = "Type " + scopeKeys(req.Scopes) + ".\n" + question
	}
	fmt.Fprintf(os.Stderr, "%s\n%s\n%s", plainText(), strings.TrimRight(req.Prompt, "\n"), question)
	line, err := bufio.NewReader(input).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
		return sdk.Cancelled, nil
	}
	switch scope := scopeAnswers[strings.TrimPrefix(strings.ToLower(strings.TrimSpace(line)), "allow-")]; {
	case scope == "":
		return sdk.Rejected, nil
	case !req.Offers(scope):
		notef("this request cannot be allowed for the %s", scope)
		return sdk.Rejected, nil
	default:
		return scope.Verdict(), nil
	}
}

// scopeAnswers are the keys and the words that allow.
var scopeAnswers = map[string]sdk.Scope{
	"y": sdk.ScopeOnce, "yes": sdk.ScopeOnce, "o": sdk.ScopeOnce, "once": sdk.ScopeOnce,
	"s": sdk.ScopeSession, "session": sdk.ScopeSession, "w": sdk.ScopeWorkspace, "workspace": sdk.ScopeWorkspace,
}

// scopeKeys says which key stands for each scope.
func scopeKeys(scopes []sdk.Scope) string {
	text := "y to allow once"
	for _, scope := range []sdk.Scope{sdk.ScopeSession, sdk.ScopeWorkspace} {
		if slices.Contains(scopes, scope) {
			text += fmt.Sprintf(", %c for the %s", scope[0], scope)
		}
	}
	return text
}

// plainText resets any terminal state that the command's output may have left and that would hide the
// question: an unfinished escape sequence, another character set, or concealed text.
func plainText() string {
	if name := os.Getenv("TERM"); name == "" || name == "dumb" {
		return ""
	}
	return "\x18\x0f\x1b(B\x1b[0m"
}
