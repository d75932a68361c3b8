package deploy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/shlex"
)

// word is one word of a shell command, without its quotes, and where it stands.
type word struct {
	text       string
	start, end int
}

// simpleCommands splits shell text at its operators, and leaves out redirections
// and comments. It follows quoting, stops at a here-document, and knows no more of the grammar.
func simpleCommands(text string) (commands [][]word) {
	var words []word
	flush := func() {
		if len(words) > 0 {
			commands, words = append(commands, words), nil
		}
	}
	redirected, document := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == ' ' || c == '\t' || redirected && (c == '&' || c == '|'):
		case strings.HasPrefix(text[i:], "\\\n"):
			i++
		case c == '#':
			comment, _, _ := strings.Cut(text[i:], "\n")
			i += len(comment) - 1
		case c == '<' || c == '>':
			redirected = true
			if strings.HasPrefix(text[i:], "<<<") {
				i += 2
			} else if strings.HasPrefix(text[i:], "<<") {
				document = true
			}
			// In 2>file, the number is no argument.
			if last := len(words) - 1; last >= 0 && words[last].end == i && strings.Trim(words[last].text, "0123456789") == "" {
				words = words[:last]
			}
		case c == '\n' && document:
			i = len(text)
		case strings.IndexByte(wordEnds, c) >= 0:
			redirected = false
			flush()
		default:
			w := word{start: i, end: wordEnd(text, i)}
			w.text = text[w.start:w.end]
			if parts, err := shlex.Split(w.text); err == nil && len(parts) == 1 {
				w.text = parts[0]
			}
			if !redirected {
				words = append(words, w)
			}
			redirected, i = false, w.end-1
		}
	}
	flush()
	return commands
}

const wordEnds = " \t\n;&|<>()"

func wordEnd(text string, i int) int {
	// depth counts the open parentheses of $(...), which is part of its word.
	depth := 0
	for quote := byte(0); i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '(' && (depth > 0 || text[i-1] == '$'):
			depth++
		case c == ')' && depth > 0:
			depth--
		case depth == 0 && strings.IndexByte(wordEnds, c) >= 0:
			return i
		}
	}
	return len(text)
}

// flagSet says which of a program's flags do not leave the next word to be its script.
type flagSet struct {
	// inline are the letters that give the code some other way, and valued those that take a value.
	inline, valued string
	// longValued are the long flags that take a value.
	longValued []string
}

var (
	shellFlags   = flagSet{inline: "cs", valued: "oO", longValued: []string{"--rcfile", "--init-file"}}
	shells       = []string{"sh", "bash", "dash", "zsh"}
	interpreters = map[string]flagSet{
		"sh": shellFlags, "bash": shellFlags, "dash": shellFlags, "zsh": shellFlags, "source": {}, "": {}, // "." without its dots
		"python": {inline: "cm", valued: "WX"},
		"node":   {inline: "ep", valued: "rC", longValued: []string{"--require", "--import", "--loader", "--env-file"}},
		"ruby":   {inline: "e", valued: "IrCE"},
		"perl":   {inline: "eE", valued: "IMm"},
		"php":    {inline: "r", valued: "cd"},
		"lua":    {inline: "e", valued: "l"},
	}
	// wrappers run the command that follows them.
	wrappers = map[string]flagSet{
		"env":  {inline: "SC", valued: "u", longValued: []string{"--unset"}},
		"exec": {valued: "a"}, "command": {inline: "vV"}, "nohup": {}, "time": {},
		"if": {}, "elif": {}, "then": {}, "else": {}, "while": {}, "do": {}, "!": {}, "{": {},
	}
)

// skip returns the words after the leading flags, and whether one of those gives the code inline.
func (f flagSet) skip(words []word) (rest []word, inline bool) {
	for len(words) > 0 && strings.HasPrefix(words[0].text, "-") {
		flag := words[0].text
		words = words[1:]
		takesNext := slices.Contains(f.longValued, flag)
		if flag == "-" || flag == "--eval" || flag == "--print" {
			inline = true
		} else if !strings.HasPrefix(flag, "--") {
			letters := flag
			if at := strings.IndexAny(flag, f.valued); at >= 0 {
				letters, takesNext = flag[:at], at == len(flag)-1
			}
			inline = inline || strings.ContainsAny(letters, f.inline)
		}
		if takesNext && len(words) > 0 {
			words = words[1:]
		}
	}
	return words, inline
}

// invocation is what a simple command runs. Parts that it lacks are zero.
type invocation struct {
	program, script word
	// inline is the text that a shell was given with -c.
	inline string
}

func invoked(words []word) invocation {
	for len(words) > 0 {
		first := words[0]
		name := filepath.Base(first.text)
		if variable, _, assigns := strings.Cut(first.text, "="); assigns && !strings.Contains(variable, "/") {
			words = words[1:]
			continue
		}
		if flags, wraps := wrappers[name]; wraps {
			rest, inline := flags.skip(words[1:])
			if inline {
				return invocation{program: first}
			}
			words = rest
			continue
		}
		run := invocation{program: first}
		flags, interprets := interpreters[strings.TrimRight(name, "0123456789.")]
		switch rest, inline := flags.skip(words[1:]); {
		case !interprets || first.text == "" || len(rest) == 0:
		case !inline:
			run.script = rest[0]
		case slices.Contains(shells, name):
			run.inline = rest[0].text
		}
		return run
	}
	return invocation{}
}
