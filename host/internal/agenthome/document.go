package agenthome

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// object is a settings file, or a table in one. Its shape is the agent's to change, so it stays as decoders give it.
type object = map[string]any

// maxBrackets bounds the nesting of a file that a confined agent wrote. The parsers recurse, and running out of stack ends a program.
const maxBrackets = 200_000

func isTOML(name string) bool { return filepath.Ext(name) == ".toml" }

func withoutBOM(content []byte) []byte { return bytes.TrimPrefix(content, []byte("\ufeff")) }

// decode returns nil for a file that cannot be parsed, and an empty object for an empty one.
func decode(name string, content []byte) object {
	content = withoutBOM(content)
	if bytes.Count(content, []byte("["))+bytes.Count(content, []byte("{")) > maxBrackets {
		return nil
	}
	settings := object{}
	if isTOML(name) || len(bytes.TrimSpace(content)) == 0 {
		if toml.Unmarshal(content, &settings) != nil {
			return nil
		}
		return settings
	}
	plain, err := hujson.Standardize(slices.Concat(content, []byte("\n")))
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber()
	if err != nil || decoder.Decode(&settings) != nil {
		return nil
	}
	return settings
}

// edited returns a file's content after change. A file that change leaves equal, or that cannot be parsed, stays as it is.
func edited(name string, content []byte, change func(object)) ([]byte, error) {
	settings := decode(name, content)
	if settings == nil {
		return content, nil
	}
	change(settings)
	switch {
	case reflect.DeepEqual(settings, decode(name, content)):
		return content, nil
	case isTOML(name):
		return toml.Marshal(settings)
	}
	// An empty file has no order to keep.
	original, _ := hujson.Parse(slices.Concat(withoutBOM(content), []byte("\n")))
	var plain, indented bytes.Buffer
	if err := encodeLike(&plain, settings, original); err != nil {
		return nil, err
	}
	err := json.Indent(&indented, plain.Bytes(), "", "  ")
	return indented.Bytes(), err
}

// encodeLike writes JSON with its keys in the same order as in like. The order matters, because among
// opencode's permissions the last match wins.
func encodeLike(out *bytes.Buffer, value any, like hujson.Value) error {
	table, isTable := value.(object)
	original, wasTable := like.Value.(*hujson.Object)
	if !isTable || !wasTable {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	var keys []string
	inner := map[string]hujson.Value{}
	for _, member := range original.Members {
		name, _ := member.Name.Value.(hujson.Literal)
		keys, inner[name.String()] = append(keys, name.String()), member.Value
	}
	left := maps.Clone(table)
	out.WriteByte('{')
	for _, key := range slices.Concat(keys, slices.Sorted(maps.Keys(table))) {
		if _, ok := left[key]; !ok {
			continue
		}
		if len(left) < len(table) {
			out.WriteByte(',')
		}
		delete(left, key)
		out.Write(hujson.String(key))
		out.WriteByte(':')
		if err := encodeLike(out, table[key], inner[key]); err != nil {
			return err
		}
	}
	return out.WriteByte('}')
}

// at follows keys into a file, and returns nil if they lead nowhere.
func at(value any, keys ...string) any {
	for _, key := range keys {
		table, _ := value.(object)
		value = table[key]
	}
	return value
}

func text(value any, keys ...string) string {
	found, _ := at(value, keys...).(string)
	return found
}

// put sets a value, and makes the tables on the way to it.
func put(table object, value any, keys ...string) {
	for _, key := range keys[:len(keys)-1] {
		inner, ok := table[key].(object)
		if !ok {
			inner = object{}
			table[key] = inner
		}
		table = inner
	}
	table[keys[len(keys)-1]] = value
}

// carry copies what earlier has under keys into settings, wherever that has nothing there or false. Lists of text are joined.
func carry(settings object, earlier any, done, keys []string) {
	if len(keys) == 0 {
		switch now := at(settings, done...).(type) {
		case nil:
			put(settings, earlier, done...)
		case bool:
			put(settings, now || earlier == true, done...)
		case []any:
			more, _ := earlier.([]any)
			for _, element := range more {
				if _, ok := element.(string); ok && !slices.Contains(now, element) {
					now = append(now, element)
				}
			}
			put(settings, now, done...)
		}
		return
	}
	table, _ := earlier.(object)
	for key, inner := range table {
		if keys[0] == "*" || keys[0] == key {
			carry(settings, inner, append(slices.Clip(done), key), keys[1:])
		}
	}
}
