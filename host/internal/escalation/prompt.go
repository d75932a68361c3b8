package escalation

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/sdk"
)

// The brackets around an escape, which tell a tab from a backslash and a t.
const (
	openEscape  = "‹"
	closeEscape = "›"
)

// legible is [sdk.Visible] with each escape in brackets. A bracket in s is itself escaped.
func legible(s string) string {
	if sdk.Visible(s) == s && !strings.ContainsAny(s, openEscape+closeEscape) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		char, shown := s[:size], sdk.Visible(s[:size])
		if char == openEscape || char == closeEscape {
			shown = fmt.Sprintf(`\u%04x`, r)
		}
		if shown != char {
			shown = openEscape + shown + closeEscape
		}
		b.WriteString(shown)
		s = s[size:]
	}
	return b.String()
}

// Extras are what a prompt says beyond the request's own fields.
type Extras struct {
	Background bool
	// Credentials are the variables whose values only the sandbox keeps from a command.
	Credentials []string
	// Grants, if there are any, are in the order of the request's.
	Grants []GrantNote
}

// GrantNote is what a person should know of one grant.
type GrantNote struct {
	Facts   []string
	Warning string
}

// Prompt is a request as the person sees it. Nothing that the model wrote can
// start a line, so it cannot forge a field.
func Prompt(req sdk.ApprovalRequest, extras Extras) string {
	var b strings.Builder
	field := func(name, value string) { fmt.Fprintf(&b, "%-15s%s\n", name+":", legible(value)) }
	block := func(name, text string) {
		if !strings.Contains(text, "\n") {
			field(name, text)
			return
		}
		b.WriteString(name + ":\n")
		for line := range strings.Lines(text) {
			b.WriteString("  | " + legible(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}

	switch {
	case req.To == req.From:
		fmt.Fprintf(&b, "Allow this %s call with these grants? It stays in the sandbox, under %s mode.\n", req.Tool, req.From)
	case len(req.Grants) > 0:
		fmt.Fprintf(&b, "Allow this %s call once under %s mode, instead of %s, and with these grants?\n", req.Tool, req.To, req.From)
	default:
		fmt.Fprintf(&b, "Allow this %s call once under %s mode, instead of %s?\n", req.Tool, req.To, req.From)
	}
	if req.To == sdk.DangerFullAccess {
		field("Warning", "this means no sandbox: the call can read and change all of your files, hidden ones too, and reach any host")
		if req.Path == "" && len(extras.Credentials) > 0 {
			field("Warning", "it can read the real value of "+strings.Join(extras.Credentials, ", ")+" from Cordon's own processes")
		}
	}
	for i, g := range req.Grants {
		field("Grant", string(g))
		if i >= len(extras.Grants) {
			continue
		}
		for _, fact := range extras.Grants[i].Facts {
			field("  Note", fact)
		}
		if warning := extras.Grants[i].Warning; warning != "" {
			field("  Warning", warning)
		}
	}
	if req.Path == "" {
		block("Command", req.Command)
	} else {
		field("Path", req.Path)
	}
	if req.Change != "" {
		block("Change", req.Change)
	}
	if extras.Background {
		field("Runs", "as a background job with no timeout, until it ends or the session does")
	}
	field("Workdir", req.Workdir)
	field("Justification", req.Justification)
	for _, d := range req.Denials {
		field("Last denied", string(d.Op)+" "+d.Path)
	}
	if strings.Contains(b.String(), openEscape) {
		b.WriteString("Each " + openEscape + "…" + closeEscape + " is one character that cannot be shown as it is. Every other backslash is literal.\n")
	}
	return strings.TrimSuffix(b.String(), "\n")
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
