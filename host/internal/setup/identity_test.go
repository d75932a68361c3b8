package setup

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cordon/cordon/host/internal/setup/document"
)

func pick(t *rapid.T, from ...string) string { return rapid.SampledFrom(from).Draw(t, "choice") }

func someOf(t *rapid.T, from ...string) []string {
	return rapid.Permutation(from).Draw(t, "order")[:rapid.IntRange(0, len(from)).Draw(t, "count")]
}

// jsonObject draws an object whose comments all say NOTE. The changes under test go to its keys a, b and list.
func jsonObject(t *rapid.T, depth int) string {
	gap := func() string { return pick(t, "", " ", "\n  ", "\n\t", " // NOTE }\n", " /* NOTE, */ ") }
	join := func(open string, items []string, close string) string {
		for i := range items {
			items[i] = gap() + items[i] + pick(t, "", "", gap())
		}
		if len(items) > 0 {
			close = pick(t, "", ",") + gap() + close
		} else {
			close = gap() + close
		}
		return open + strings.Join(items, ",") + close
	}
	var members []string
	for _, name := range someOf(t, "a", "b", "list", "é") {
		value := pick(t, `1.50`, `"// no"`, `null`, `[1]`, `{"x": 1}`)
		if name == "list" {
			value = join("[", someOf(t, `"x"`, `"ours"`, `{"k": 1}`), "]")
		} else if name == "a" && depth < 2 {
			value = jsonObject(t, depth+1)
		}
		members = append(members, fmt.Sprintf("%q:%s%s", name, pick(t, "", " "), value))
	}
	return join("{", members, "}")
}

// tomlTable draws the pairs of a table, and the sections that follow them.
func tomlTable(t *rapid.T, key []string, inline bool) (pairs []string, sections string) {
	for _, name := range someOf(t, "a", "b", "'c d'") {
		if name != "a" && pick(t, "value", "value", "table") == "value" || len(key) == 2 {
			pairs = append(pairs, name+pick(t, "=", " = ")+pick(t, `0x10`, `'[a]'`, `[1, [2]]`, `"#"`, `{}`, "\"\"\"\n[b]\"\"\""))
			continue
		}
		style, whole := pick(t, "dotted", "inline", "header"), append(slices.Clone(key), name)
		if inline && style == "header" {
			style = "inline"
		}
		inner, more := tomlTable(t, whole, inline || style != "header")
		switch style {
		case "dotted":
			for _, pair := range inner {
				pairs = append(pairs, name+"."+pair)
			}
		case "inline":
			pairs = append(pairs, name+" = {"+strings.Join(inner, ", ")+"}")
		default:
			sections += pick(t, "", "\n") + "[" + strings.Join(whole, ".") + "]\n" + tomlLines(t, inner) + more
		}
	}
	return pairs, sections
}

func tomlLines(t *rapid.T, pairs []string) (text string) {
	for _, pair := range pairs {
		text += pick(t, "", "  ", "\n", "# note\n") + pair + pick(t, "\n", " # note\n")
	}
	return text
}

// The backup is not used here, so this is the removal that follows a user's own edit.
func TestSetUpThenRemoveIsTheIdentity(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "2000")
	}
	rapid.Check(t, func(t *rapid.T) {
		var text string
		file := File{Path: "/settings", Syntax: lenientJSON()}
		if file.Syntax.TOML = rapid.Bool().Draw(t, "toml"); file.Syntax.TOML {
			pairs, sections := tomlTable(t, nil, false)
			text = tomlLines(t, pairs) + sections
		} else {
			text = pick(t, "", "// NOTE\n") + jsonObject(t, 0) + pick(t, "\n", "", " // NOTE")
		}
		text = pick(t, "", "\ufeff") + strings.ReplaceAll(text, "\n", pick(t, "\n", "\r\n"))
		before, err := document.Parse([]byte(text), file.Syntax)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}

		var changes []Change
		for _, key := range someOf(t, "b", "a.b", "a.a.b", "new.deep.key") {
			value := json.RawMessage(pick(t, `false`, `"\"é\\\n\u007f"`, `["x"]`, `{"k": "v", "env": {"A B": ""}}`))
			changes = append(changes, file.Set(value, strings.Split(key, ".")...))
		}
		if changes = append(changes, file.SetIfPresent(true, "é"), file.Set(1, "top")); !file.Syntax.TOML {
			changes = append(changes, file.Append("ours", "list"), file.Append("more", "list"), file.Append("ours", "a", "list"))
		}
		e := byFile(changes)[0]
		edited, err := e.edit(content{exists: true, text: []byte(text)})
		if way := before.Get(document.Key{"a", "a"}); err != nil && way != nil && way[0] != '{' {
			return
		} else if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		after, err := document.Parse(edited.text, file.Syntax)
		if err != nil || slices.ContainsFunc(changes, func(c Change) bool { return !c.holds(after) }) {
			t.Fatalf("%q became %q: %v", text, edited.text, err)
		}

		restored, err := e.takeOut(edited, Pins{Dir: "/launchers"})
		if err == nil {
			after, err = document.Parse(restored, file.Syntax)
		}
		if err != nil || !document.Equal(before.Get(nil), after.Get(nil)) || strings.Count(text, "NOTE") != strings.Count(string(restored), "NOTE") {
			t.Fatalf("%q became %q, and then %q: %v", text, edited.text, restored, err)
		}
	})
}
