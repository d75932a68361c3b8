package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

type table = map[string]any

// tomlDocument edits by splicing text, since go-toml drops comments when it writes. Every edit is checked by decoding.
type tomlDocument struct {
	frame
	text     string
	values   table
	sections []section
}

func parseTOML(text string, f frame) (*tomlDocument, error) {
	d := &tomlDocument{frame: f, text: text, values: table{}}
	if err := toml.Unmarshal([]byte(text), &d.values); err != nil {
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := at.Position()
			return nil, fmt.Errorf("line %d, column %d: %s", line, column, strings.TrimPrefix(err.Error(), "toml: "))
		}
		return nil, err
	}
	d.sections = layOut(text)
	return d, nil
}

func (d *tomlDocument) Bytes() []byte { return []byte(d.mark + d.text) }

func (d *tomlDocument) Get(key Key) json.RawMessage {
	var value any = d.values
	for _, name := range key {
		parent, _ := value.(table)
		if value = parent[name]; value == nil {
			return nil
		}
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		// JSON has no nan or inf.
		return Encode(fmt.Sprint(value))
	}
	return encoded
}

// besides describes every value but key's. A table on the way to key counts as absent if it holds nothing else.
func besides(values table, key Key) table {
	rest := table{}
	for name, value := range values {
		if inner, isTable := value.(table); name == key[0] && len(key) > 1 && isTable {
			if inner = besides(inner, key[1:]); len(inner) > 0 {
				rest[name] = inner
			}
		} else if name != key[0] || len(key) > 1 {
			rest[name] = value
		}
	}
	return rest
}

// splice replaces a range of the text, provided that nothing but key changes by it.
func (d *tomlDocument) splice(key Key, start, end int, text string) error {
	edited, err := parseTOML(d.text[:start]+text+d.text[end:], d.frame)
	if err != nil || fmt.Sprintf("%#v", besides(edited.values, key)) != fmt.Sprintf("%#v", besides(d.values, key)) {
		return fmt.Errorf("%s cannot be changed without changing other settings", key)
	}
	*d = *edited
	return nil
}

// insertLines puts whole lines at the start of a line, or after a last line that has no line end.
func (d *tomlDocument) insertLines(key Key, at int, lines ...string) error {
	text := strings.Join(lines, d.newline)
	if at > 0 && d.text[at-1] != '\n' {
		return d.splice(key, at, at, d.newline+text)
	}
	return d.splice(key, at, at, text+d.newline)
}

func (d *tomlDocument) addSection(key Key, lines ...string) error {
	if d.text != "" {
		lines = append([]string{""}, lines...)
	}
	return d.insertLines(key, len(d.text), lines...)
}

// cutLines removes whole lines. A file that had no final line end still has none.
func (d *tomlDocument) cutLines(key Key, start, end int) error {
	if d.text[end-1] != '\n' {
		start = len(strings.TrimSuffix(strings.TrimSuffix(d.text[:start], "\n"), "\r"))
	}
	return d.splice(key, start, end, "")
}

func (d *tomlDocument) holder(key Key) *pair {
	for _, s := range d.sections {
		if p := holder(s.pairs, key); p != nil {
			return p
		}
	}
	return nil
}

func (d *tomlDocument) Set(key Key, value json.RawMessage) error {
	parsed, err := hujson.Parse(value)
	if err != nil {
		return err
	}
	var body []string
	if object, isObject := parsed.Value.(*hujson.Object); isObject {
		body = append([]string{"[" + dotted(key) + "]"}, tomlPairs(object)...)
	}
	if err = d.set(key, tomlValue(parsed), body); err == nil && !Equal(d.Get(key), value) {
		return fmt.Errorf("%s cannot be set in this file", key)
	}
	return err
}

// set writes a value inline, or as the sections in body if there are any and the file allows it.
func (d *tomlDocument) set(key Key, inline string, body []string) error {
	if p := d.holder(key); p != nil && len(p.key) == len(key) {
		return d.splice(key, p.value, p.end, inline)
	}
	if err := d.Delete(key); err != nil {
		return err
	}
	line := func(table Key) string { return dotted(key[len(table):]) + " = " + inline }
	switch p := d.holder(key); {
	case p == nil:
	case d.text[p.value] != '{':
		return errNotTable(p.key)
	case len(p.inner) == 0:
		return d.splice(key, p.value+1, p.value+1, line(p.key))
	default:
		end := p.inner[len(p.inner)-1].end
		return d.splice(key, end, end, ", "+line(p.key))
	}
	if body != nil {
		return d.addSection(key, body...)
	}

	home := d.sections[0]
	for _, s := range d.sections {
		if within(key, s.key) && len(s.key) > len(home.key) {
			home = s
		}
	}
	// A table that dotted keys have begun cannot be given a header.
	parent := key[:len(key)-1]
	if len(home.key) == len(parent) || slices.ContainsFunc(home.pairs, func(p pair) bool { return within(p.key, parent) }) {
		return d.insertLines(key, home.end, line(home.key))
	}
	return d.addSection(key, "["+dotted(parent)+"]", line(parent))
}

// Delete cuts the last mention of key until none is left.
func (d *tomlDocument) Delete(key Key) error {
	for d.Get(key) != nil {
		if err := d.cutOne(key); err != nil {
			return err
		}
	}
	return nil
}

func (d *tomlDocument) cutOne(key Key) error {
	for _, s := range slices.Backward(d.sections) {
		if within(s.key, key) {
			if strings.HasSuffix(d.text[:s.start], "\n"+d.newline) {
				s.start -= len(d.newline)
			}
			return d.cutLines(key, s.start, s.end)
		}
		for _, p := range s.pairs {
			if within(p.key, key) {
				return d.cutLines(key, lineStart(d.text, p.start), lineEnd(d.text, p.end))
			}
		}
	}
	if parent := d.holder(key[:len(key)-1]); parent != nil {
		for i, p := range parent.inner {
			switch {
			case !within(p.key, key):
			case i > 0:
				return d.splice(key, parent.inner[i-1].end, p.end, "")
			case len(parent.inner) > 1:
				return d.splice(key, p.start, parent.inner[1].start, "")
			default:
				return d.splice(key, parent.value, parent.end, "{}")
			}
		}
	}
	return fmt.Errorf("%s cannot be taken out of this file", key)
}

// Source returns a value's text. That of a table with headers is its sections, after a line end, which starts no value.
func (d *tomlDocument) Source(key Key) string {
	if p := d.holder(key); p != nil && len(p.key) == len(key) {
		return d.text[p.value:p.end]
	}
	var text string
	for _, s := range d.sections {
		if within(s.key, key) {
			text += "\n" + d.text[s.start:s.end]
		}
	}
	if alone, err := parseTOML(text, d.frame); err == nil && Equal(alone.Get(key), d.Get(key)) {
		return text
	}
	value, _ := hujson.Parse(d.Get(key))
	return tomlValue(value)
}

func (d *tomlDocument) Restore(key Key, source string) error {
	if !strings.HasPrefix(source, "\n") {
		return d.set(key, source, nil)
	}
	if err := d.Delete(key); err != nil {
		return err
	}
	return d.addSection(key, strings.Split(strings.ReplaceAll(strings.Trim(source, "\r\n"), "\r\n", "\n"), "\n")...)
}

func (*tomlDocument) Append(Key, json.RawMessage) error { return errors.ErrUnsupported }
func (*tomlDocument) Drop(Key, json.RawMessage) error   { return errors.ErrUnsupported }
