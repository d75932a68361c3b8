// Package document edits a JSON or TOML settings file in place. Whatever an edit does not name keeps its bytes:
// order, comments, indentation, byte order mark and line ends.
//
// Values come and go as JSON, whatever the file's own syntax.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"
)

// Syntax is what the program that owns a file accepts in it. The zero value is strict JSON.
type Syntax struct {
	TOML           bool `json:"toml,omitempty"`
	Comments       bool `json:"comments,omitempty"`
	TrailingCommas bool `json:"trailing_commas,omitempty"`
	BOM            bool `json:"bom,omitempty"`
}

// Key is the names that lead to a value, from the top of the file.
type Key []string

func (k Key) String() string { return dotted(k) }

// Document is a parsed file.
type Document interface {
	// Get returns nil for a key that is absent.
	Get(key Key) json.RawMessage
	// Set makes the tables that are missing on the way to key.
	Set(key Key, value json.RawMessage) error
	Delete(key Key) error
	// Source returns a value as the file spells it, comments included, and Restore puts that back.
	Source(key Key) string
	Restore(key Key, source string) error
	// Append adds an element to a list, and Drop takes out the last that is equal. Only JSON files have them.
	Append(key Key, element json.RawMessage) error
	Drop(key Key, element json.RawMessage) error
	Bytes() []byte
}

const byteOrderMark = "\ufeff"

// frame is what surrounds a file's content.
type frame struct{ mark, newline string }

// Parse reads a file. An empty one is an empty table.
func Parse(text []byte, syntax Syntax) (Document, error) {
	f := frame{newline: "\n"}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it is not UTF-8 text")
	}
	if rest, marked := bytes.CutPrefix(text, []byte(byteOrderMark)); marked {
		if !syntax.BOM {
			return nil, errors.New("it starts with a byte order mark, which its own program does not accept")
		}
		text, f.mark = rest, byteOrderMark
	}
	if bytes.Contains(text, []byte("\r\n")) {
		f.newline = "\r\n"
	}
	if syntax.TOML {
		return parseTOML(string(text), f)
	}
	return parseJSON(text, f, syntax)
}

// Equal reports whether two values mean the same. An absent value equals only another.
func Equal(a, b json.RawMessage) bool {
	var x, y any
	if json.Unmarshal(a, &x) != nil || json.Unmarshal(b, &y) != nil {
		return a == nil && b == nil
	}
	return reflect.DeepEqual(x, y)
}

// Encode is [json.Marshal] without its escapes for HTML. It panics on a value that JSON cannot hold.
func Encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(out.Bytes())
}

func errNotTable(key Key) error { return fmt.Errorf("%s is not a table of settings", key) }

func dotted(key Key) string {
	parts := make([]string, len(key))
	for i, name := range key {
		parts[i] = name
		if name == "" || strings.Trim(name, bareCharacters) != "" {
			parts[i] = tomlString(name)
		}
	}
	return strings.Join(parts, ".")
}

const bareCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
