package own

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

// Trim drops what JavaScript's trim does, which is how the agents tidy a path.
func Trim(path string) string {
	return strings.TrimFunc(path, func(r rune) bool { return r == '\ufeff' || r != '\u0085' && unicode.IsSpace(r) })
}

// Members are a tool's arguments, by their exact names. Decoding into a struct would ignore case,
// and so could judge "FILE_PATH" while the agent uses "file_path".
type Members map[string]json.RawMessage

// Text returns a member that is a string, and otherwise "".
func (m Members) Text(name string) (text string) {
	_ = json.Unmarshal(m[name], &text)
	return text
}

// Texts returns the members of those names that are strings or lists of strings, without the empty ones.
func (m Members) Texts(names ...string) (texts []string) {
	for _, name := range names {
		var list []string
		_ = json.Unmarshal(m[name], &list)
		texts = append(append(texts, m.Text(name)), list...)
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// Is reports whether a member is true.
func (m Members) Is(name string) bool { return string(m[name]) == "true" }

// SetText gives a member a string.
func (m Members) SetText(name, text string) {
	m[name], _ = json.Marshal(text) // strings always encode
}
