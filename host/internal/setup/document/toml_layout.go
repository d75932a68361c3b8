package document

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"
)

// pair is one `key = value`, by its offsets in the text.
type pair struct {
	// key is whole: it starts with that of the table around the pair.
	key               Key
	start, value, end int
	// inner are the pairs of an inline table.
	inner []pair
}

// section is a header and its pairs, in whole lines. The first section of a file has no header.
type section struct {
	key        Key
	start, end int
	pairs      []pair
}

func within(key, table Key) bool {
	return len(key) >= len(table) && slices.Equal(key[:len(table)], table)
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

func lineEnd(text string, at int) int {
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

// layOut finds the sections of a text that is known to parse.
func layOut(text string) []section {
	sections := []section{{}}
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		node, current := parser.Expression(), &sections[len(sections)-1]
		if node.Kind == unstable.KeyValue {
			p := readPair(text, current.key, node)
			current.pairs, current.end = append(current.pairs, p), lineEnd(text, p.end)
		} else {
			key, end := readKey(nil, node)
			sections = append(sections, section{key: key, start: lineStart(text, end), end: lineEnd(text, end)})
		}
	}
	return sections
}

func readKey(table Key, node *unstable.Node) (key Key, end int) {
	key = slices.Clone(table)
	for names := node.Key(); names.Next(); {
		name := names.Node()
		key, end = append(key, string(name.Data)), int(name.Raw.Offset+name.Raw.Length)
	}
	return key, end
}

func readPair(text string, table Key, node *unstable.Node) pair {
	key, keyEnd := readKey(table, node)
	p := pair{key: key, start: int(node.Raw.Offset), end: int(node.Raw.Offset + node.Raw.Length)}
	p.value = len(text) - len(strings.TrimLeft(text[keyEnd:], " \t="))
	if node.Value().Kind == unstable.InlineTable {
		for children := node.Value().Children(); children.Next(); {
			p.inner = append(p.inner, readPair(text, key, children.Node()))
		}
	}
	return p
}

// holder returns the innermost pair whose value is, or would hold, key.
func holder(pairs []pair, key Key) *pair {
	for i, p := range pairs {
		if within(key, p.key) {
			if inner := holder(p.inner, key); inner != nil {
				return inner
			}
			return &pairs[i]
		}
	}
	return nil
}

// tomlString relies on JSON's escapes being TOML's too. Only TOML forbids a bare DEL.
func tomlString(text string) string {
	return strings.ReplaceAll(string(Encode(text)), "\x7f", `\u007f`)
}

// tomlValue spells a JSON value on one line, with its members in their order.
func tomlValue(value hujson.Value) string {
	switch value := value.Value.(type) {
	case *hujson.Object:
		if len(value.Members) == 0 {
			return "{}"
		}
		return "{ " + strings.Join(tomlPairs(value), ", ") + " }"
	case *hujson.Array:
		elements := make([]string, len(value.Elements))
		for i, e := range value.Elements {
			elements[i] = tomlValue(e)
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case hujson.Literal:
		if value.Kind() == '"' {
			return tomlString(value.String())
		}
		return string(value)
	}
	return ""
}

func tomlPairs(object *hujson.Object) (lines []string) {
	for _, m := range object.Members {
		lines = append(lines, dotted(Key{m.Name.Value.(hujson.Literal).String()})+" = "+tomlValue(m.Value))
	}
	return lines
}
