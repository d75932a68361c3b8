package policy

import (
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/lazyre"
)

// Slip is a likely typing mistake in a path.
type Slip struct {
	// What is a clause whose subject is the path, and Fix says what to write instead.
	What, Fix string
}

const separately = `give each path its own quotes, as in ["~/a", "~/b"]`

// slips are tried in order, so a list is called a list although it also has a blank after its comma.
var slips = []struct {
	pattern string
	Slip
}{
	{`(^|/)(file|unix):/`, Slip{"is written as a URL", "write the path alone"}},
	{`%\w+%`, Slip{"has a Windows variable, which is not expanded", `write "~/..." for the home folder`}},
	{`\$[\w{(]`, Slip{"has a variable, which is not expanded", `write "~/..." or "${env("NAME")}/..."`}},
	{`\\`, Slip{"has a backslash, which is taken as part of a name", "separate folders with /, and leave spaces unescaped"}},
	{`\{.*(,|\.\.).*\}|\[.+\]`, Slip{"has braces or brackets, which are not expanded", separately}},
	{`[,，、]`, Slip{"has a comma, as if it were several paths", separately}},
	{`[;；]`, Slip{"has a semicolon, as if it were several paths", separately}},
	{`\D:|:\D`, Slip{"has a colon, as if it were several paths", separately}},
	{`\|`, Slip{"has a bar, as if it were several paths", separately}},
	{`["“”„«»` + "`" + `]|(^|/)['‘’]|['‘’]$`, Slip{"has quotes inside its quotes", "remove the inner ones"}},
	{`[\s\p{Z}]$`, Slip{"ends with a blank (trailing whitespace)", "remove the space"}},
	{`^/?[\s\p{Z}]`, Slip{"starts with a blank (leading whitespace)", "remove the space"}},
	{`\s+(~|\.{0,2}/[^\s/]|\.\w)|\n`, Slip{"has a space or a line break between what look like several paths", separately}},
	{`[\s\p{Z}]/|/[\s\p{Z}]`, Slip{"has a blank beside a slash", "remove the space"}},
	{`[\p{Cc}\p{Cf}]|[^\P{Z} ]`, Slip{"has an invisible character or an unusual space", "type it again"}},
	{`\s(#|//)`, Slip{"has a comment inside its quotes", "move the comment after them"}},
	{`[～˜∼／∕]`, Slip{"has a character that only looks like ~ or /", "type it again"}},
	{`/~(/|$)`, Slip{"has a ~ (tilde) in the middle, where it is not the home folder", "start the path with ~/"}},
	{`^/?!`, Slip{"starts with !, but negation is not supported", "name the exception in writable"}},
}

var slipPatterns = sync.OnceValue(func() []*regexp.Regexp {
	patterns := make([]*regexp.Regexp, len(slips))
	for i, slip := range slips {
		patterns[i] = regexp.MustCompile(slip.pattern)
	}
	return patterns
})

// FindSlip returns the likely typing mistake in a path, if its text has one. A real
// file may have any such name, so the caller also looks at the disk.
func FindSlip(path string) (Slip, bool) {
	// Most paths have only plain characters. Checking that first saves compiling the patterns at start-up.
	if strings.Trim(strings.TrimPrefix(path, "~/"), plainCharacters) == "" {
		return Slip{}, false
	}
	for i, pattern := range slipPatterns() {
		if pattern.MatchString(path) {
			return slips[i].Slip, true
		}
	}
	return Slip{}, false
}

// patternSyntax is what would be a slip in a path, and has a meaning in a pattern.
var patternSyntax = lazyre.New(`\\[][{}*?\\]|\[[^]]+\]|\{[^\s}]*\}|[*?]`)

// FindPatternSlip is [FindSlip] for a pattern.
func FindPatternSlip(pattern string) (Slip, bool) {
	return FindSlip(patternSyntax().ReplaceAllString(pattern, "x"))
}

const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
