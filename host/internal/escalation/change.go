package escalation

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/cordon/cordon/sdk"
)

// maxChange bounds the text of a change. Nothing is approved unseen, so a larger one is refused.
const maxChange = 1 << 20

// CheckChange refuses a change with more bytes of text than a prompt shows.
func CheckChange(size int) error {
	if size <= maxChange {
		return nil
	}
	return sdk.NewError(sdk.ErrFSTooLarge,
		"the change is %d bytes long, and the user can be shown at most %d MiB to approve; nobody was asked", size, maxChange>>20).
		WithFix("make it in smaller edits, or write the file in a writable folder and ask to copy it with a command")
}

// Before is a file as the fs seam shows it: every line ends in a bare newline, and there is no byte order mark.
type Before struct {
	Path string
	// Text is meaningful if Known is set.
	Text           string
	Known, Missing bool
}

const (
	byteOrderMark = "\uFEFF"
	contextLines  = 3
)

// diff is a unified diff, without its two lines of file names.
func diff(before, after string) string {
	text, err := udiff.ToUnified("", "", before, udiff.Lines(before, after), contextLines)
	if _, hunks, found := strings.Cut(text, "\n@@"); err == nil && found {
		return "@@" + hunks
	}
	if before == after {
		return "no line differs\n"
	}
	return marked("-", before) + marked("+", after)
}

func marked(mark, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(mark + strings.TrimSuffix(line, "\n") + "\n")
	}
	return b.String()
}

// WriteChange describes a write, which keeps the file's line endings and byte order mark or does not.
func WriteChange(file Before, content string, keepsFormat bool) string {
	heading := fmt.Sprintf("replace the whole of the existing file with %d bytes\n", len(content))
	if !keepsFormat {
		heading += "its line endings and any byte order mark are not kept\n"
	}
	switch {
	case file.Missing:
		return fmt.Sprintf("create the file with %d bytes\n", len(content)) + diff("", content)
	case !file.Known:
		return heading + "the old text cannot be shown\n" + marked("+", content)
	}
	if n := strings.Count(content, "\r\n"); n > 0 && n == strings.Count(content, "\n") {
		heading, content = heading+"every line will end in CRLF\n", toLF(content)
	}
	if shown := diff(file.Text, content); len(shown) <= 2*maxChange {
		return heading + shown
	}
	return heading + "the old text is too long to show\n" + marked("+", content)
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// EditChange describes an edit. It fails if the edit surely would.
func EditChange(file Before, from, to string, all bool) (string, error) {
	// Before does not show carriage returns or a byte order mark, so an edit that spells them out cannot be foreseen.
	spelled := strings.Contains(from+to, "\r") || strings.HasPrefix(from, byteOrderMark)
	bare := toLF(strings.TrimPrefix(from, byteOrderMark))
	first := strings.Index(file.Text, strings.TrimSuffix(bare, "\r"))
	switch {
	case file.Known && first < 0:
		return "", sdk.NewError(sdk.ErrFSEditNotFound, "old_string was not found in %s, so nobody was asked", sdk.Visible(file.Path)).
			WithFix("copy it exactly from the file, with its spaces and tabs and without line numbers")
	case !file.Known || spelled:
		return blindEdit(from, to, all), nil
	case !all && strings.Contains(strings.TrimSuffix(file.Text[first+1:], "\n"), from):
		return "", sdk.NewError(sdk.ErrFSAmbiguousEdit, "old_string occurs more than once in %s, so nobody was asked", sdk.Visible(file.Path)).
			WithFix("add the text around the one that you mean, or set replace_all")
	}
	heading, count := "replace one occurrence\n", 1
	if all {
		count = strings.Count(file.Text, from)
		heading = fmt.Sprintf("replace every occurrence, of which there are %d\n", count)
	}
	if count*(len(from)+len(to)) <= maxChange {
		if shown := diff(file.Text, strings.Replace(file.Text, from, to, count)); len(shown) <= 2*maxChange {
			return heading + shown, nil
		}
	}
	return blindEdit(from, to, all), nil
}

// blindEdit describes an edit by its two strings alone.
func blindEdit(from, to string, all bool) string {
	heading := "replace one occurrence\n"
	if all {
		heading = "replace every occurrence\n"
	}
	// Joining or splitting lines would otherwise not show.
	ending := ""
	if before, after := strings.HasSuffix(from, "\n"), strings.HasSuffix(to, "\n"); before && !after {
		ending = "only the old text ends with a newline\n"
	} else if after && !before {
		ending = "only the new text ends with a newline\n"
	}
	return heading + marked("-", from) + marked("+", to) + ending
}
