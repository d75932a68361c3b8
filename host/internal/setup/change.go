package setup

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/setup/document"
)

// File is a settings file. It need not exist.
type File struct {
	Path   string          `json:"path"`
	Syntax document.Syntax `json:"syntax"`
}

type operation string

const (
	opSet     operation = "set"
	opReplace operation = "replace"
	opAppend  operation = "append"
	opExtend  operation = "extend"
	opWrite   operation = "write"
)

// Change is one thing that must be so for an agent to be confined.
type Change struct {
	File File         `json:"-"`
	Op   operation    `json:"op"`
	Key  document.Key `json:"key,omitempty"`
	// Value is a string for a whole file.
	Value json.RawMessage `json:"value"`
	Mode  fs.FileMode     `json:"mode,omitempty"`
	// Stays says that the file needs the key for whatever the user has added, so it is not taken out by itself.
	Stays bool `json:"stays,omitempty"`
}

// Set gives a key a value, which is anything that encoding/json takes. A struct keeps the order of its fields.
func (f File) Set(value any, key ...string) Change {
	return Change{File: f, Op: opSet, Key: key, Value: document.Encode(value)}
}

// SetIfPresent is [File.Set] for a key that is harmless while it is absent.
func (f File) SetIfPresent(value any, key ...string) Change {
	return Change{File: f, Op: opReplace, Key: key, Value: document.Encode(value)}
}

// Append adds an element to a list in a JSON file, unless the list has it.
func (f File) Append(element any, key ...string) Change {
	return Change{File: f, Op: opAppend, Key: key, Value: document.Encode(element)}
}

func (f File) appendEach(elements []string, key ...string) (changes []Change) {
	for _, element := range elements {
		changes = append(changes, f.Append(element, key...))
	}
	return changes
}

// extend adds a paragraph to a string, which may be the user's own.
func (f File) extend(paragraph string, key ...string) Change {
	return Change{File: f, Op: opExtend, Key: key, Value: document.Encode(paragraph)}
}

// Write makes a whole file, which should start with a [Header].
func Write(path, content string, mode fs.FileMode) Change {
	return Change{File: File{Path: path}, Op: opWrite, Value: document.Encode(content), Mode: mode}
}

// Get decodes a key's value into target. It is false if the file or the key is missing or unfit.
func (f File) Get(target any, key ...string) bool {
	content, err := read(f.Path)
	if err != nil || !content.exists {
		return false
	}
	doc, err := document.Parse(content.text, f.Syntax)
	return err == nil && json.Unmarshal(doc.Get(key), target) == nil
}

// Is reports whether a key has that value.
func (f File) Is(value any, key ...string) bool {
	var found json.RawMessage
	return f.Get(&found, key...) && document.Equal(found, document.Encode(value))
}

// text returns the string in a value, or "".
func text(value json.RawMessage) (s string) {
	_ = json.Unmarshal(value, &s)
	return s
}

func (c Change) equal(other Change) bool {
	return c.Op == other.Op && c.Mode == other.Mode && slices.Equal(c.Key, other.Key) && document.Equal(c.Value, other.Value)
}

func elements(list json.RawMessage) (found []json.RawMessage) {
	_ = json.Unmarshal(list, &found)
	return found
}

// holds reports whether a document is as the change wants it.
func (c Change) holds(doc document.Document) bool {
	now := doc.Get(c.Key)
	if c.Op == opExtend {
		return strings.Contains(text(now), text(c.Value))
	}
	if c.Op == opAppend {
		return slices.ContainsFunc(elements(now), func(e json.RawMessage) bool { return document.Equal(e, c.Value) })
	}
	return document.Equal(now, c.Value) || c.Op == opReplace && now == nil
}

// edit is a change, and what it takes to reverse it.
type edit struct {
	Change
	// Idle says that the file was already so.
	Idle bool `json:"idle,omitempty"`
	// Was is the replaced value as the file spelt it, and is empty if there was none.
	Was string `json:"was,omitempty"`
	// Extended is the whole string that a paragraph was added to.
	Extended json.RawMessage `json:"extended,omitempty"`
	// Existing counts the names of Key that the file had. The tables and the list after them were made for the change.
	Existing int `json:"existing,omitempty"`
}

func (c Change) apply(doc document.Document) (edit, error) {
	e := edit{Change: c, Idle: c.holds(doc)}
	for e.Existing < len(c.Key) && doc.Get(c.Key[:e.Existing+1]) != nil {
		e.Existing++
	}
	switch {
	case e.Idle:
		return e, nil
	case c.Op == opAppend:
		return e, doc.Append(c.Key, c.Value)
	case e.Existing == len(c.Key):
		e.Was = doc.Source(c.Key)
	}
	if own := text(doc.Get(c.Key)); c.Op == opExtend && own != "" {
		e.Extended = document.Encode(own + "\n\n" + text(c.Value))
		return e, doc.Set(c.Key, e.Extended)
	}
	return e, doc.Set(c.Key, c.Value)
}

// reverse takes an edit back. A value that the user has since replaced with their own is left.
func (e edit) reverse(doc document.Document, p Pins) (err error) {
	switch now := doc.Get(e.Key); {
	case e.Idle, e.Stays, now == nil && e.Op == opExtend:
		return nil
	case e.Op == opAppend:
		err = doc.Drop(e.Key, e.Value)
		for _, element := range elements(doc.Get(e.Key)) {
			if err == nil && p.marks(e.Value) && p.marks(element) {
				err = doc.Drop(e.Key, element)
			}
		}
	case e.Op == opExtend && !document.Equal(now, e.Value) && !document.Equal(now, e.Extended):
		if before, after, found := strings.Cut(text(now), text(e.Value)); found {
			err = doc.Set(e.Key, document.Encode(strings.TrimSuffix(before, "\n\n")+after))
		}
	case e.Op != opExtend && !document.Equal(now, e.Value) && !p.marks(now):
	case e.Was != "":
		err = doc.Restore(e.Key, e.Was)
	default:
		err = doc.Delete(e.Key)
	}
	for n := len(e.Key); err == nil && n > e.Existing; n-- {
		if now := string(doc.Get(e.Key[:n])); now == "{}" || now == "[]" {
			err = doc.Delete(e.Key[:n])
		}
	}
	return err
}

// marks reports whether a value or a file was written by `cordon setup`.
func (p Pins) marks(text []byte) bool {
	dir := bytes.Trim(document.Encode(p.Dir), `"`)
	return bytes.Contains(text, []byte(markVariable)) || bytes.Contains(text, []byte(markLine)) || bytes.Contains(text, dir)
}
