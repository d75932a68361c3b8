package files

import (
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Edit returns what req makes of content, the whole of the file at path, and the number of
// replacements. It makes every check that comes after the policy check.
//
// No byte outside a match changes. A newline in req.Old matches either line ending, and a newline in
// req.New takes the ending of the text that it replaces. A req.Old that spells out carriage returns,
// and is found so, is replaced literally.
func Edit(path string, content []byte, req sdk.EditRequest) ([]byte, int, error) {
	// Report the errors that reading the file would not fix before the error that says to read it first.
	if err := CheckSize(path, int64(len(content))); err != nil {
		return nil, 0, err
	}
	if err := CheckText(path, content); err != nil {
		return nil, 0, err
	}
	if err := CheckObserved(path, req.Observed, VersionOf(content)); err != nil {
		return nil, 0, err
	}
	text, marked := strings.CutPrefix(string(content), bom)
	from, to := req.Old, req.New
	if rest, ok := strings.CutPrefix(from, bom); ok && marked {
		from, to = rest, strings.TrimPrefix(to, bom)
	}
	switch from {
	case "":
		return nil, 0, sdk.NewError(sdk.ErrInvalidArgs, "old_string is empty").
			WithFix("give the text to replace, or use write for a whole file")
	case to:
		return nil, 0, sdk.Errorf(sdk.ErrInvalidArgs, "old_string and new_string are the same, so there is nothing to change")
	}

	e := newEditor(text, from, to)
	count, err := e.count(path, req.All)
	if err != nil {
		return nil, 0, err
	}
	// Refuse before building a result that could be many times the limit.
	if err := CheckSize(path, int64(len(e.view))+int64(count)*int64(len(e.to)-len(e.from))); err != nil {
		return nil, 0, err
	}
	out := e.replace(append(make([]byte, 0, len(content)+len(to)), content[:len(content)-len(text)]...))
	if err := CheckSize(path, int64(len(out))); err != nil {
		return nil, 0, err
	}
	return out, count, nil
}

// editor finds from in view, which is text, perhaps with every CRLF made LF.
type editor struct {
	text, view, from, to string
	// lastCRLF says that the text's last line ending is CRLF.
	lastCRLF bool
}

func newEditor(text, from, to string) editor {
	if strings.Contains(from, "\r") {
		if strings.Contains(text, from) {
			return editor{text: text, view: text, from: from, to: to}
		}
		from, to = toLF(from), toLF(to)
	}
	last := strings.LastIndexByte(text, '\n')
	return editor{text: text, view: toLF(text), from: from, to: to, lastCRLF: last > 0 && text[last-1] == '\r'}
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func (e editor) count(path string, all bool) (int, error) {
	first := strings.Index(e.view, e.from)
	if first < 0 {
		return 0, sdk.Errorf(sdk.ErrFSEditNotFound, "old_string was not found in %s; %s", sdk.Visible(path), e.whyNotFound())
	}
	count := strings.Count(e.view, e.from)
	// Searching from the next byte also finds a second match that overlaps the first.
	if next := strings.Index(e.view[first+1:], e.from); next >= 0 && !all {
		return 0, sdk.NewError(sdk.ErrFSAmbiguousEdit,
			"old_string occurs %d times in %s, first on lines %d and %d", max(count, 2), sdk.Visible(path), e.lineAt(first), e.lineAt(first+1+next)).
			WithFix("add the text around the one that you mean, or set replace_all")
	}
	return count, nil
}

// whyNotFound names the differences that a read does not show well.
func (e editor) whyNotFound() string {
	squeeze := strings.NewReplacer(" ", "", "\t", "", "\u00a0", "").Replace
	switch bare := squeeze(e.from); {
	case e.view == "":
		return "the file is empty, so use write"
	case strings.Contains(e.view, strings.ReplaceAll(e.from, "\n", "\r")):
		return `its lines end in a lone carriage return, so write \r for each line break`
	case strings.TrimSpace(bare) != "" && strings.Contains(squeeze(e.view), bare):
		return "the text is there with other spaces or tabs, perhaps at the ends of lines, so copy it exactly"
	}
	return "copy it exactly from the file, without line numbers"
}

func (e editor) lineAt(offset int) int { return 1 + strings.Count(e.view[:offset], "\n") }

// replace appends the text, with every match replaced, to out.
func (e editor) replace(out []byte) []byte {
	if len(e.view) == len(e.text) {
		return append(out, strings.ReplaceAll(e.text, e.from, e.to)...)
	}
	// What from and to share at either end is copied from the file, so that
	// lines given only as context keep their own endings.
	prefix, suffix := shared(e.from, e.to)
	middle := e.to[prefix : len(e.to)-suffix]
	at, lineEnd := 0, -1
	for view := e.view; ; {
		i := strings.Index(view, e.from)
		if i < 0 {
			return append(out, e.text[at:]...)
		}
		start := e.advance(at, i+prefix)
		end := e.advance(start, len(e.from)-prefix-suffix)
		if lineEnd < end {
			lineEnd = e.lineEnd(end)
		}
		out = append(out, e.text[at:start]...)
		out = appendLines(out, middle, e.text[start:end], e.endsInCRLF(lineEnd))
		at, view = end, view[i+len(e.from):]
		next := e.advance(at, suffix)
		out, at = append(out, e.text[at:next]...), next
	}
}

// advance returns the offset in the text that lies n bytes of the view after at.
func (e editor) advance(at, n int) int {
	for ; n > 0; n-- {
		if strings.HasPrefix(e.text[at:], "\r\n") {
			at++
		}
		at++
	}
	return at
}

// lineEnd returns the offset of the first newline from at on, or the text's length.
func (e editor) lineEnd(at int) int {
	if i := strings.IndexByte(e.text[at:], '\n'); i >= 0 {
		return at + i
	}
	return len(e.text)
}

// endsInCRLF tells the ending at lineEnd. A last line that has none follows the line before.
func (e editor) endsInCRLF(lineEnd int) bool {
	if lineEnd == len(e.text) {
		return e.lastCRLF
	}
	return lineEnd > 0 && e.text[lineEnd-1] == '\r'
}

// appendLines appends lines, giving each newline the ending of its counterpart
// in replaced. Any beyond those repeat the last one, or else follow crlf.
func appendLines(out []byte, lines, replaced string, crlf bool) []byte {
	for {
		line, rest, more := strings.Cut(lines, "\n")
		if out = append(out, line...); !more {
			return out
		}
		if before, after, ok := strings.Cut(replaced, "\n"); ok {
			crlf, replaced = strings.HasSuffix(before, "\r"), after
		}
		if crlf && !strings.HasSuffix(line, "\r") {
			out = append(out, '\r')
		}
		out, lines = append(out, '\n'), rest
	}
}

// shared returns the lengths of the longest common prefix, and of the longest common suffix after it.
func shared(a, b string) (prefix, suffix int) {
	n := min(len(a), len(b))
	for prefix < n && a[prefix] == b[prefix] {
		prefix++
	}
	for suffix < n-prefix && a[len(a)-1-suffix] == b[len(b)-1-suffix] {
		suffix++
	}
	// A CRLF that b spells out stays whole, or the file's own ending would be added to its CR.
	if suffix > 0 && strings.HasSuffix(b[:len(b)-suffix+1], "\r\n") {
		suffix--
	}
	return prefix, suffix
}
