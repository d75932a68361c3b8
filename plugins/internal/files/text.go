// Package files holds the decisions about a file's bytes that all fs plugins share: whether they are text, which lines
// a read returns, what a write or an edit makes of them, and whether the session has seen them. It opens nothing.
package files

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/cordon/cordon/sdk"
)

const bom = "\xef\xbb\xbf"

// sniffSize is how much of a file's start is searched for signs of a binary format.
const sniffSize = 8 << 10

// CheckText returns an [sdk.ErrFSNotText] error unless content is UTF-8 with no NUL.
func CheckText(path string, content []byte) error {
	if err := checkHead(path, content[:min(len(content), sniffSize)]); err != nil {
		return err
	}
	return checkLines(path, content, 1)
}

// checkHead recognises what is not text from its first bytes.
func checkHead(path string, head []byte) error {
	if name := wideEncoding(head); name != "" {
		return notText(path, fmt.Sprintf("it is encoded as %s; convert it with `iconv -f %s -t UTF-8`", name, name))
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return notText(path, "it is binary (it holds NUL bytes); inspect it with a command such as `file` or `od`")
	}
	return nil
}

// checkLines checks text that begins on line number first.
func checkLines(path string, text []byte, first int) error {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return nil
	}
	for line := first; ; {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == 0:
			return notText(path, fmt.Sprintf("line %d holds a NUL byte; inspect it with a command such as `od`", line))
		case r == utf8.RuneError && size == 1:
			return notText(path, fmt.Sprintf("line %d holds the byte 0x%02X, so it is binary or in a legacy encoding "+
				"such as Latin-1 or Windows-1252; convert it with `iconv -f ENCODING -t UTF-8`", line, text[0]))
		case r == '\n':
			line++
		}
		text = text[size:]
	}
}

// wideEncoding names the UTF-16 or UTF-32 form that head shows, if it shows one.
func wideEncoding(head []byte) string {
	for _, e := range [...]struct{ mark, name string }{
		{"\xff\xfe\x00\x00", "UTF-32LE"}, {"\x00\x00\xfe\xff", "UTF-32BE"},
		{"\xff\xfe", "UTF-16LE"}, {"\xfe\xff", "UTF-16BE"},
	} {
		if bytes.HasPrefix(head, []byte(e.mark)) {
			return e.name
		}
	}
	// Even without a byte order mark, Latin text in UTF-16 can be recognised, because every other byte is NUL.
	units := len(head) / 2
	var little, big int
	for i := range units {
		a, b := head[2*i], head[2*i+1]
		if b == 0 && a >= '\t' {
			little++
		} else if a == 0 && b >= '\t' {
			big++
		}
	}
	switch {
	case units >= 4 && little*10 >= units*9:
		return "UTF-16LE"
	case units >= 4 && big*10 >= units*9:
		return "UTF-16BE"
	}
	return ""
}

func notText(path, why string) error {
	return sdk.Errorf(sdk.ErrFSNotText, "%s is not UTF-8 text: %s", sdk.Visible(path), why)
}
