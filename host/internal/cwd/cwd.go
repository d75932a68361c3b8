// Package cwd learns the folder that a script ends in. The shell prints it on stdout behind a random mark, which
// needs no writable folder and no plugin feature, and so works in every mode and with every shell plugin.
package cwd

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/host/internal/shellscript"
)

const (
	// maxScript is Linux's limit on one argument, without its NUL.
	maxScript = 128<<10 - 1
	// maxPath is Linux's limit on a path.
	maxPath = 4096
)

// wrapper takes the quoted script and the mark. It is one line, so the script's line numbers hold. The redirections make
// bash save stdout and put it back, in case the script moves it. Nothing is printed if the shell exits on the way.
const wrapper = `__cordon_from=$PWD; eval -- %s 9>&1 >&9 9>&-; { __cordon_status=$?; builtin set +exuv; builtin trap - DEBUG ERR; } >/dev/null 2>&1; ` +
	`[[ $PWD == "$__cordon_from" ]] || builtin printf '\000%s%%s\0' "$PWD"; builtin exit "$__cordon_status"`

// Trail is one script's report. A nil Trail has none.
type Trail struct {
	mark []byte
	out  io.Writer
	// held is the output that may be the start of the report.
	held  []byte
	moved string
}

// Follow returns the script to run in place of script. One that cannot change its shell's folder,
// or that would become too long, is returned as it is, with a nil Trail.
func Follow(script string) (string, *Trail) {
	if !mayMove(script) {
		return script, nil
	}
	mark := rand.Text()
	wrapped := fmt.Sprintf(wrapper, shellscript.Quote(script), mark)
	if len(wrapped) > maxScript {
		return script, nil
	}
	return wrapped, &Trail{mark: []byte("\x00" + mark)}
}

// After returns a script that runs another, in bash or zsh, and reports its folder if it succeeds.
func After(script string) (string, *Trail) {
	mark := rand.Text()
	return fmt.Sprintf("{ %s\n} 9>&1 >&9 9>&- && "+`\builtin printf '\000%s%%s\0' "$(\builtin pwd -P)"`, script, mark), &Trail{mark: []byte("\x00" + mark)}
}

// mayMove looks for the builtins that change folder or that run other text. A false alarm costs only the wrapper.
func mayMove(script string) bool {
	words := strings.FieldsFunc(script, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`;&|(){}<>"'\=`, r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"cd", "pushd", "popd", "source", ".", "eval"}, word)
	})
}

// Filter returns a writer that passes the script's stdout to out, without the report. Call Flush at its end.
func (t *Trail) Filter(out io.Writer) io.Writer {
	t.out = out
	return t
}

func (t *Trail) Write(p []byte) (int, error) {
	rest := p
	if len(t.held) > 0 {
		rest = append(t.held, p...)
	}
	for {
		at := t.start(rest)
		if _, err := t.out.Write(rest[:at]); err != nil {
			return 0, err
		}
		rest = rest[at:]
		path, after, whole := bytes.Cut(rest[min(len(rest), len(t.mark)):], []byte{0})
		switch {
		case whole:
			if rest = after; len(path) < maxPath {
				t.moved = string(path)
			}
		case len(path) >= maxPath:
			// The script printed the mark by itself, or went deeper than a workdir can.
			rest = path
		default:
			t.held = bytes.Clone(rest)
			return len(p), nil
		}
	}
}

// start returns where the mark begins in text, whole or cut off by its end, or else the length of text.
func (t *Trail) start(text []byte) int {
	if at := bytes.Index(text, t.mark); at >= 0 {
		return at
	}
	for at := max(0, len(text)-len(t.mark)); at < len(text); at++ {
		if bytes.HasPrefix(t.mark, text[at:]) {
			return at
		}
	}
	return len(text)
}

// Flush passes on what was held back and turned out not to be a report.
func (t *Trail) Flush() {
	_, _ = t.out.Write(t.held)
	t.held = nil
}

// Moved returns the folder that the script ended in, or "" if it stayed where it began or did not reach its end.
// The script can make this any text.
func (t *Trail) Moved() string {
	if t == nil {
		return ""
	}
	return t.moved
}
