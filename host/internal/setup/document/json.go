package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const (
	space = " \t\r\n"
	// maxNesting keeps the recursive parser within its stack.
	maxNesting = 100_000
)

type jsonDocument struct {
	frame
	root hujson.Value
	// step is one level of indentation, and is empty in a file that is all on one line.
	step string
	// padded says that a line end was added for the parser, which wants one after a last comment.
	padded bool
}

func parseJSON(text []byte, f frame, syntax Syntax) (Document, error) {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxNesting {
		return nil, fmt.Errorf("it holds more than %d lists and objects", maxNesting)
	}
	d := &jsonDocument{frame: f, step: "  ", padded: true}
	text = append(bytes.Clone(text), '\n')
	// A file that has nothing but comments gets an empty object added.
	if empty, err := hujson.Parse(append(bytes.Clone(text), "{}"...)); err == nil {
		d.root, d.padded = empty, false
		d.root.BeforeExtra = bytes.TrimLeft(d.root.BeforeExtra, space)
		d.root.AfterExtra = hujson.Extra(f.newline)
	} else if d.root, err = hujson.Parse(text); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	top, isObject := d.root.Value.(*hujson.Object)
	if !isObject {
		return nil, errors.New("it does not hold a JSON object")
	}
	if len(top.Members) > 0 {
		d.step, _ = indentation(top.Members[0].Name.BeforeExtra)
	}
	return d, d.accept(syntax)
}

// accept refuses what the file's own program would stumble over, since that program would then ignore our edits too.
func (d *jsonDocument) accept(syntax Syntax) error {
	for v := range d.root.All() {
		c, isContainer := open(v)
		if !syntax.Comments && (!v.BeforeExtra.IsStandard() || !v.AfterExtra.IsStandard() || isContainer && !c.tail.IsStandard()) {
			return errors.New("it has a comment, which its own program does not accept")
		}
		if !syntax.TrailingCommas && isContainer && c.trailingComma() {
			return errors.New("it has a comma before a closing bracket, which its own program does not accept")
		}
	}
	return nil
}

func (d *jsonDocument) Bytes() []byte {
	text := d.root.Pack()
	if d.padded {
		text = text[:len(text)-1]
	}
	return append([]byte(d.mark), text...)
}

// place is a value, with the indentation of the line that it starts on.
type place struct {
	*hujson.Value
	indent string
}

// member returns the index of a name in an object, or -1. Of a repeated name the last counts, as in JavaScript.
func member(v *hujson.Value, name string) int {
	if object, isObject := v.Value.(*hujson.Object); isObject {
		for i, m := range slices.Backward(object.Members) {
			if m.Name.Value.(hujson.Literal).String() == name {
				return i
			}
		}
	}
	return -1
}

// walk follows key as far as it exists, and returns the rest.
func (d *jsonDocument) walk(key Key) (at place, rest Key) {
	at = place{Value: &d.root}
	for ; len(key) > 0; key = key[1:] {
		i := member(at.Value, key[0])
		if i < 0 {
			break
		}
		m := &at.Value.Value.(*hujson.Object).Members[i]
		if indent, ownLine := indentation(m.Name.BeforeExtra); ownLine {
			at.indent = indent
		}
		at.Value = &m.Value
	}
	return at, key
}

func indentation(before hujson.Extra) (indent string, ownLine bool) {
	start := bytes.LastIndexByte(before, '\n')
	if start < 0 {
		return "", false
	}
	line := before[start+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))]), true
}

func plain(v *hujson.Value) json.RawMessage {
	bare := v.Clone()
	bare.Minimize()
	return bare.Pack()
}

func (d *jsonDocument) Get(key Key) json.RawMessage {
	if at, rest := d.walk(key); len(rest) == 0 {
		return plain(at.Value)
	}
	return nil
}

func (d *jsonDocument) Source(key Key) string {
	at, _ := d.walk(key)
	return hujson.Value{Value: at.Value.Value}.String()
}

func (d *jsonDocument) Restore(key Key, source string) error {
	old, err := hujson.Parse([]byte(source))
	if err == nil {
		err = d.Set(key, plain(&old))
	}
	if err == nil {
		at, _ := d.walk(key)
		at.Value.Value = old.Value
	}
	return err
}

func (d *jsonDocument) Set(key Key, value json.RawMessage) (err error) {
	at, rest := d.walk(key)
	if len(rest) == 0 {
		at.Value.Value, err = d.lay(value, at.indent, true)
		return err
	}
	if at.Value.Value.Kind() != '{' {
		return errNotTable(key[:len(key)-len(rest)])
	}
	for _, name := range slices.Backward(rest[1:]) {
		value = Encode(map[string]json.RawMessage{name: value})
	}
	return d.add(at, hujson.Literal(Encode(rest[0])), value)
}

func (d *jsonDocument) Append(key Key, element json.RawMessage) error {
	at, rest := d.walk(key)
	if len(rest) > 0 {
		return d.Set(key, Encode([]json.RawMessage{element}))
	}
	if at.Value.Value.Kind() != '[' {
		return fmt.Errorf("%s is not a list", key)
	}
	return d.add(at, nil, element)
}

func (d *jsonDocument) Delete(key Key) error {
	if parent, rest := d.walk(key[:len(key)-1]); len(rest) == 0 {
		if i := member(parent.Value, key[len(key)-1]); i >= 0 {
			remove(parent.Value, i)
		}
	}
	return nil
}

func (d *jsonDocument) Drop(key Key, element json.RawMessage) error {
	at, rest := d.walk(key)
	if list, isList := at.Value.Value.(*hujson.Array); isList && len(rest) == 0 {
		for i, e := range slices.Backward(list.Elements) {
			if Equal(plain(&e), element) {
				remove(at.Value, i)
				break
			}
		}
	}
	return nil
}

// lay formats a new value in the file's own style.
func (d *jsonDocument) lay(value json.RawMessage, indent string, spread bool) (hujson.ValueTrimmed, error) {
	if spread && d.step != "" {
		var out bytes.Buffer
		if err := json.Indent(&out, value, indent, d.step); err != nil {
			return nil, err
		}
		value = bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte(d.newline))
	}
	parsed, err := hujson.Parse(value)
	return parsed.Value, err
}
