package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/cordon/cordon/sdk"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// canPrompt reports whether a person would see a question, and could answer it.
// Piped input rules that out too: it is spent, and a retry would run without it.
func canPrompt() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) && inForeground(os.Stdin) }

// lendStdin returns the input for one command. Once it is released nothing
// reads a terminal, so the next line that is typed goes to whoever asks for it.
func lendStdin() (stdin io.Reader, release func(), err error) {
	if isTerminal(os.Stdin) {
		return readTerminal(os.Stdin)
	}
	return os.Stdin, func() {}, nil
}

// askOnTerminal is the terminal's [sdk.Asker]. Only a typed yes allows.
func askOnTerminal(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
	// What was typed ahead, for the command or the shell, is no answer to a question not yet asked.
	if err := discardInput(os.Stdin); err != nil {
		return sdk.Unavailable, err
	}
	input, release, err := readTerminal(os.Stdin)
	if err != nil {
		return sdk.Unavailable, err
	}
	defer release()
	defer context.AfterFunc(ctx, release)()

	fmt.Fprintf(os.Stderr, "%s\n%s\nRun it once more, under %s? [y/N] ", plainText(), strings.TrimRight(req.Prompt, "\n"), req.To)
	line, err := bufio.NewReader(input).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
		return sdk.Cancelled, nil
	}
	if answer := strings.ToLower(strings.TrimSpace(line)); answer == "y" || answer == "yes" {
		return sdk.AllowedOnce, nil
	}
	return sdk.Rejected, nil
}

// plainText undoes what the command's output may have left the terminal in, and
// that would hide the question: an unfinished sequence, another character set, concealed text.
func plainText() string {
	if name := os.Getenv("TERM"); name == "" || name == "dumb" {
		return ""
	}
	return "\x18\x0f\x1b(B\x1b[0m"
}
