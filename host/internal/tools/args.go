package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cordon/cordon/sdk"
)

const (
	// MaxArguments leaves room for the largest file, and its escapes.
	MaxArguments = 2*sdk.MaxFileSize + 1<<20
	// maxCommand is Linux's limit on one argument, without its NUL.
	maxCommand = 128<<10 - 1
	// maxShort bounds paths, IDs and prose.
	maxShort = 4095

	defaultTimeout = 120 * time.Second
	defaultWait    = 30 * time.Second
	maxTimeout     = 600 * time.Second
	maxLines       = 2000
)

// Args are a call's arguments, checked. Those of other tools are zero.
type Args struct {
	Command         string `json:"command"`
	Description     string `json:"description"`
	Workdir         string `json:"workdir"`
	TimeoutMS       int    `json:"timeout_ms"`
	RunInBackground bool   `json:"run_in_background"`

	JobID string `json:"job_id"`
	Wait  bool   `json:"wait"`

	FilePath   string `json:"file_path"`
	Offset     int    `json:"offset"`
	Limit      int    `json:"limit"`
	Content    string `json:"content"`
	Exact      bool   `json:"exact"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`

	Call   int  `json:"call"`
	DryRun bool `json:"dry_run"`

	SandboxPermissions sdk.Mode `json:"sandbox_permissions"`
	Justification      string   `json:"justification"`
	// SandboxGrants is empty and not nil if the member came with no grant in it.
	SandboxGrants []sdk.Grant `json:"sandbox_grants"`

	// JSON is the object that the fields were read from, with no absent or
	// repeated member, so that a hook judges exactly what would run.
	JSON json.RawMessage `json:"-"`
}

// Timeout is how long a command may run.
func (a Args) Timeout() time.Duration { return a.duration(defaultTimeout) }

// WaitLimit is how long job_output waits.
func (a Args) WaitLimit() time.Duration { return a.duration(defaultWait) }

func (a Args) duration(fallback time.Duration) time.Duration {
	return min(cmp.Or(time.Duration(a.TimeoutMS)*time.Millisecond, fallback), maxTimeout)
}

// Window is the first line to read, and how many.
func (a Args) Window() (offset, limit int) {
	return cmp.Or(a.Offset, 1), min(cmp.Or(a.Limit, maxLines), maxLines)
}

func invalid(format string, args ...any) error {
	return sdk.Errorf(sdk.ErrInvalidArgs, format, args...)
}

// Find returns the named tool, or an error that lists the available ones.
func Find(name string, seams Seams) (Definition, error) {
	for _, d := range definitions {
		if d.Name == name && seams.serve(d) {
			return d, nil
		}
	}
	var names []string
	for _, d := range Available(seams) {
		names = append(names, d.Name)
	}
	return Definition{}, invalid("there is no tool %.64q; use %s", name, strings.Join(names, ", "))
}

// Parse checks a call's arguments. It takes the escalation fields whether or not
// they are advertised, so that a model which sends them learns why they cannot be granted.
func (d Definition) Parse(raw json.RawMessage, at Places) (Args, error) {
	if len(raw) > MaxArguments {
		return Args{}, invalid("the arguments are %d bytes long, and the limit is %d MiB; send less at a time", len(raw), MaxArguments>>20)
	}
	if !utf8.Valid(raw) {
		return Args{}, invalid("the arguments are not UTF-8; send JSON text, and make other bytes with a command such as printf")
	}
	var sent map[string]json.RawMessage
	if len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(unquoted(raw), &sent) != nil {
		return Args{}, invalid("the arguments of %s must be one JSON object; %s", d.Name, d.usage())
	}

	var members []member
	_, listed := sent[grants.name]
	for _, p := range d.parameters(Offer{Modes: true, Grants: true}) {
		value, err := p.normalise(sent[p.name], at)
		if err != nil {
			return Args{}, err
		}
		if value != nil {
			members = append(members, member{p.name, value})
		}
		delete(sent, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if !absent(sent[name]) {
			return Args{}, invalid("%s has no parameter %.64q; %s", d.Name, name, d.usage())
		}
	}

	args := Args{JSON: object(members)}
	if err := json.Unmarshal(args.JSON, &args); err != nil {
		return Args{}, invalid("the arguments of %s cannot be read: %v", d.Name, err)
	}
	if listed && args.SandboxGrants == nil {
		args.SandboxGrants = []sdk.Grant{}
	}
	return args, args.check()
}

func (d Definition) usage() string {
	if len(d.params) == 0 {
		return "it takes none"
	}
	names := make([]string, len(d.params))
	for i, p := range d.params {
		names[i] = p.name
	}
	return "it takes " + strings.Join(names, ", ")
}

func absent(value json.RawMessage) bool {
	return value == nil || string(value) == "null" || string(value) == `""`
}

// unquoted returns the text inside a JSON string, in which models often wrap a number, a boolean
// or all of their arguments. It returns any other value as it is.
func unquoted(value json.RawMessage) json.RawMessage {
	var inner string
	if !bytes.HasPrefix(bytes.TrimSpace(value), []byte(`"`)) || json.Unmarshal(value, &inner) != nil {
		return value
	}
	return json.RawMessage(strings.TrimSpace(inner))
}

// normalise returns the value to use, or nil for none.
func (p param) normalise(value json.RawMessage, at Places) (json.RawMessage, error) {
	if absent(value) && (!p.blank || string(value) != `""`) {
		if p.required {
			return nil, invalid("%s is missing or empty; it is required: %s", p.name, p.doc)
		}
		return nil, nil
	}
	if p.kind == text {
		return p.text(value, at)
	}
	bare := strings.ToLower(string(unquoted(value)))
	switch {
	case bare == "" || bare == "null" || bare == "none":
		return nil, nil
	case p.kind == texts:
		return p.list(value)
	case p.kind == boolean:
		truth, err := strconv.ParseBool(bare)
		if err != nil {
			return nil, invalid("%s must be true or false, not %.40s", p.name, value)
		}
		return strconv.AppendBool(nil, truth), nil
	}
	// JSON has one kind of number, and some clients write 5 as 5.0.
	n, err := strconv.ParseFloat(bare, 64)
	switch {
	case err != nil || n < 0 || n != math.Trunc(n):
		return nil, invalid("%s must be a whole number from 1, not %.40s; omit it for the default", p.name, value)
	case n == 0:
		// A model that fills in every field sends 0 for those that it does not need, and for a file's start.
		return nil, nil
	}
	return strconv.AppendInt(nil, int64(min(n, math.MaxInt32)), 10), nil
}

func (p param) text(value json.RawMessage, at Places) (json.RawMessage, error) {
	if value[0] != '"' {
		return nil, invalid("%s must be a string, not %.40s", p.name, value)
	}
	var path string
	if !p.path || json.Unmarshal(value, &path) != nil {
		return plainly(value)
	}
	path, err := at.resolve(p.name, path)
	if err != nil {
		return nil, err
	}
	return encodePlainly(path)
}

// list reads a list of strings. Some models send one string for it, or the list's JSON as a string.
func (p param) list(value json.RawMessage) (json.RawMessage, error) {
	var items []string
	var one string
	if json.Unmarshal(value, &one) == nil && json.Unmarshal([]byte(one), &items) != nil {
		items = []string{one}
	} else if one == "" && json.Unmarshal(value, &items) != nil {
		return nil, invalid("%s must be a list of strings, not %.40s", p.name, value)
	}
	if items = slices.DeleteFunc(items, func(item string) bool { return item == "" }); len(items) == 0 {
		return nil, nil
	}
	return encodePlainly(items)
}

// plainly spells a JSON string with only the escapes that it needs, so that a
// hook which searches its input for ">" is not blind to "\u003e".
func plainly(value json.RawMessage) (json.RawMessage, error) {
	if !bytes.Contains(value, []byte(`\u`)) && !bytes.Contains(value, []byte(`\/`)) {
		return value, nil
	}
	var s string
	if err := json.Unmarshal(value, &s); err != nil {
		return nil, invalid("a string cannot be read: %v", err)
	}
	return encodePlainly(s)
}

func encodePlainly[T string | []string](value T) (json.RawMessage, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSpace(b.Bytes()), err
}

func (a Args) check() error {
	for _, field := range []struct{ name, value string }{
		{"file_path", a.FilePath}, {"workdir", a.Workdir}, {"job_id", a.JobID}, {"description", a.Description}, {"justification", a.Justification},
	} {
		if len(field.value) > maxShort {
			return invalid("%s is %d bytes long, and the limit is %d; shorten it", field.name, len(field.value), maxShort)
		}
		if strings.ContainsRune(field.value, 0) {
			return invalid("%s holds a NUL character; remove it", field.name)
		}
	}
	switch {
	case len(a.Command) > maxCommand:
		return invalid("the command is too long: %d bytes, and the kernel's argument limit is %d; write it to a script file, and run that", len(a.Command), maxCommand)
	case strings.ContainsRune(a.Command, 0):
		return invalid(`the command holds a NUL character, which an argument cannot contain; make one with printf '\0'`)
	case a.Command != "" && strings.TrimSpace(a.Command) == "":
		return invalid("command is blank; send the command to run")
	case max(len(a.Content), len(a.OldString), len(a.NewString)) > sdk.MaxFileSize:
		return sdk.NewError(sdk.ErrFSTooLarge, "the text is larger than %d MiB, the limit for write and edit", sdk.MaxFileSize>>20).
			WithFix("produce the file with a command")
	case a.OldString != "" && a.OldString == a.NewString:
		return invalid("old_string and new_string are the same, so the edit would change nothing; make them differ")
	}
	return nil
}
