package shellscript

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Literal returns a word without its quotes, whatever its length. It is false if the shell would expand any of the word.
func Literal(node *syntax.Word) (string, bool) {
	var text strings.Builder
	for _, part := range node.Parts {
		if lit, bare := part.(*syntax.Lit); bare {
			text.WriteString(unescape(lit.Value, ""))
			continue
		}
		parts := []syntax.WordPart{part}
		if quoted, ok := part.(*syntax.DblQuoted); ok {
			parts = quoted.Parts
		}
		for _, inner := range parts {
			switch inner.(type) {
			case *syntax.Lit, *syntax.SglQuoted:
				text.WriteString(variables{}.expand(inner))
			default:
				return "", false
			}
		}
	}
	return text.String(), !strings.Contains(text.String(), unknownMark)
}
