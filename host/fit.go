package host

import (
	"slices"
	"sort"
	"strings"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

// TextLimit is the most text that a caller can show to its model without cutting it. A field that is
// zero sets no limit.
type TextLimit struct{ Bytes, Lines int }

// MinTextBytes and MinTextLines leave room for Cordon's own lines. A lower limit is raised to these.
const (
	MinTextBytes = 4000
	MinTextLines = 100
)

// Holds reports whether text is within the limit.
func (l TextLimit) Holds(text string) bool {
	return (l.Bytes == 0 || len(text) <= max(l.Bytes, MinTextBytes)) && (l.Lines == 0 || strings.Count(text, "\n") < max(l.Lines, MinTextLines))
}

// largest returns the greatest size, up to most, at which the text is within the limit, or -1.
func (l TextLimit) largest(most int, text func(size int) string) int {
	return sort.Search(most+1, func(size int) bool { return !l.Holds(text(size)) }) - 1
}

// printed is the output that a result's text begins with.
type printed struct{ stdout, stderr capture.Output }

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// fitted returns the result's text, valid and within the call's limit. A command's output is cut first,
// so that the lines that follow it stay whole. Whatever is cut can be read in a spill file.
func (c *call) fitted(result Result) string {
	text := validText(result.Text)
	if c.limit.Holds(text) {
		return text
	}
	if p := result.printed; p != nil {
		own := result.Text[len(render.Output(p.stdout, p.stderr)):]
		if !strings.HasPrefix(own, "\n") && own != "" {
			own = "\n" + own
		}
		stdout, stderr := c.spills.Tails(p.stdout, "stdout"), c.spills.Tails(p.stderr, "stderr")
		shown := func(size int) string { return validText(render.Output(stdout(size), stderr(size)) + own) }
		if size := c.limit.largest(capture.TailSize, shown); size >= 0 {
			return shown(size)
		}
	}
	whole := c.spills.Tails(capture.Output{Text: text}, "result")
	ends := func(size int) string {
		end := whole(size)
		return render.Lines(strings.ToValidUTF8(text[:size], ""), render.Truncated(end)+"\n"+end.Text)
	}
	return ends(max(0, c.limit.largest(len(text)/2, ends)))
}

// fittedWindow drops the last lines of a read until the result is within the call's limit. The text
// then says how to read on.
func (c *call) fittedWindow(window sdk.ReadResult, offset int) string {
	text := render.Window(window, offset)
	if c.limit.Holds(text) || len(window.Lines) < 2 {
		return text
	}
	lines := slices.Clip(window.Lines)
	first := func(count int) string {
		window.Lines, window.More = lines[:max(count, 1)], true
		return render.Window(window, offset)
	}
	return first(c.limit.largest(len(lines)-1, first))
}
