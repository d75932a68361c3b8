package mcp

import (
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host"
)

// traits are what the protocol does not say of a client. The zero value is a client that shows all that it is
// sent. They are chosen by the client's name, which is not verified, so none of them may let a call do more.
type traits struct {
	// result is the most text that reaches the model uncut.
	result host.TextLimit
	// formRows is how many rows of a form's message are sure to be shown. Zero is any number, and noRows none.
	formRows int
	// declinesUnseen is true if the client can be set to decline forms without showing them.
	declinesUnseen bool
	// hidesProgress is true if the person sees nothing of a call's progress.
	hidesProgress bool
}

const (
	noRows = -1
	// formColumns is the width of a form in a terminal of 80 columns.
	formColumns = 76
)

// traitsOf holds what itest/agents checks with the real programs. docs/mcp.md has their own limits and versions.
func traitsOf(client *mcp.Implementation) traits {
	if client == nil {
		return traits{}
	}
	switch client.Name {
	case "claude-code":
		// It also refuses over 25,000 tokens, and dense text comes near one token to a byte.
		// Its form has four rows, each cut at a width that no server is told, and every prompt is longer.
		return traits{result: host.TextLimit{Bytes: 25_000}, formRows: noRows}
	case "codex-mcp-client":
		// Its limit counts the result as JSON. Its form ends at the terminal's last row, taken to be the 24th.
		return traits{result: host.TextLimit{Bytes: 32_000}, formRows: 17, declinesUnseen: true, hidesProgress: true}
	case "gemini-cli-mcp-client":
		return traits{result: host.TextLimit{Bytes: 39_000}}
	case "opencode":
		return traits{result: host.TextLimit{Bytes: 50_000, Lines: 1_990}, hidesProgress: true}
	}
	return traits{}
}

// shows reports whether a form would show the whole message.
func (t traits) shows(message string) bool { return t.formRows == 0 || rows(message) <= t.formRows }

// rows is at least the height of a text that is wrapped between words. Any character outside ASCII counts as wide.
func rows(text string) (count int) {
	for line := range strings.SplitSeq(text, "\n") {
		count++
		column := 0
		for word := range strings.SplitAfterSeq(line, " ") {
			width := min(len(word), 2*utf8.RuneCountInString(word))
			if column > 0 && column+width > formColumns {
				count, column = count+1, 0
			}
			for column += width; column > formColumns; column -= formColumns {
				count++
			}
		}
	}
	return count
}
