package escalation

import (
	"fmt"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// maxChange bounds each side of a change. A command is always shown whole.
const maxChange = 32 << 10

// Prompt is a request as the person sees it. Nothing that the model wrote can
// start a line, so it cannot forge a field.
func Prompt(req sdk.ApprovalRequest) string {
	var b strings.Builder
	field := func(name, value string) { fmt.Fprintf(&b, "%-15s%s\n", name+":", sdk.Visible(value)) }
	block := func(name, text string) {
		if !strings.Contains(text, "\n") {
			field(name, text)
			return
		}
		b.WriteString(name + ":\n")
		for line := range strings.Lines(text) {
			b.WriteString("  | " + sdk.Visible(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}

	fmt.Fprintf(&b, "Allow this %s call once under %s mode, instead of %s?\n", req.Tool, req.To, req.From)
	if req.Path == "" {
		block("Command", req.Command)
	} else {
		field("Path", req.Path)
		block("Change", req.Change)
	}
	field("Workdir", req.Workdir)
	field("Justification", req.Justification)
	for _, d := range req.Denials {
		field("Last denied", string(d.Op)+" "+d.Path)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// WriteChange describes a write.
func WriteChange(content string) string {
	return fmt.Sprintf("set the whole file to these %d bytes\n", len(content)) + marked("+", content)
}

// EditChange describes an edit.
func EditChange(from, to string, all bool) string {
	heading := "replace one occurrence\n"
	if all {
		heading = "replace every occurrence\n"
	}
	return heading + marked("-", from) + marked("+", to)
}

func marked(mark, text string) string {
	var b strings.Builder
	for line := range strings.Lines(strings.ToValidUTF8(text[:min(len(text), maxChange)], "")) {
		b.WriteString(mark + " " + strings.TrimSuffix(line, "\n") + "\n")
	}
	if len(text) > maxChange {
		fmt.Fprintf(&b, "AND %d MORE BYTES THAT ARE NOT SHOWN\n", len(text)-maxChange)
	}
	return b.String()
}

// Argv is a program and its arguments as a shell would take them.
func Argv(argv []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%"
	words := make([]string, len(argv))
	for i, word := range argv {
		if word == "" || strings.Trim(word, plain) != "" {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}
