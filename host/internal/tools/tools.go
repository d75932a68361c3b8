// Package tools defines the model's tools: what it is told about each, and how its arguments are read.
package tools

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cordon/cordon/sdk"
)

// The tools' names.
const (
	Bash      = "bash"
	JobOutput = "job_output"
	JobKill   = "job_kill"
	JobList   = "job_list"
	Read      = "read"
	Write     = "write"
	Edit      = "edit"
	Undo      = "undo"
)

// Definition is one tool.
type Definition struct {
	Name string
	// Files is true for a tool of the fs seam.
	Files    bool
	ReadOnly bool

	description string
	// sandboxed is added under a provider that confines, and subject is what a tool that can ask for more calls one use of it.
	sandboxed, subject string
	params             []param
}

type kind string

const (
	text    kind = "string"
	integer kind = "integer"
	boolean kind = "boolean"
	texts   kind = "array"
)

type param struct {
	name     string
	kind     kind
	required bool
	// blank allows "" as the value of a required string.
	blank bool
	// path marks a string that names a file or a folder.
	path bool
	enum []sdk.Mode
	doc  string
}

// Offer says which ways of asking for more a tool shows.
type Offer struct{ Modes, Grants bool }

var (
	grants = param{name: "sandbox_grants", kind: texts,
		doc: `Only to retry after a sandbox denial: the grants that it suggested, each "write:PATH", "read:PATH" or "connect:HOST[:PORT]". Omit it otherwise.`}
	permissions = param{name: "sandbox_permissions", kind: text, enum: []sdk.Mode{sdk.WorkspaceWrite, sdk.DangerFullAccess},
		doc: "Only to retry after a sandbox denial: the narrowest wider mode that suffices. Omit it otherwise."}
	justification = param{name: "justification", kind: text, doc: "With a request for more access: one sentence that tells the user why this call needs it. Omit it otherwise."}
)

var (
	jobID    = param{name: "job_id", kind: text, required: true, doc: "The ID that bash returned."}
	filePath = param{name: "file_path", kind: text, required: true, path: true, doc: "Absolute, or relative to the workspace root."}
)

const (
	bashStart = "Run a command with `bash -c`, and return its output. Each call is a fresh shell with no stdin: "
	bashEnd   = "A non-zero exit is reported as [exit code: N]. Long output is cut to its end, and the result names a file with all of it. " +
		"For a server or a long task set run_in_background, and follow it with job_output."
	fileSandboxed = " A sandbox may deny the operation, which the result then says. Attempt it even if it may be denied, and never work around a denial."
	byGrants      = "sandbox_grants (those that the denial suggests)"
	byMode        = "sandbox_permissions (the narrowest wider mode that suffices)"
	retry         = "After a denial, retry the same %s once, in the same turn, with a justification and %s; that call itself asks the user, so do not ask in chat first. " +
		"Ask only after a real denial, or when the same access was denied earlier in this session; otherwise omit these fields. " +
		"An approval covers that one call, unless the policy message then lists the grant. A rejection is final: do not ask again."
)

// No description names the current mode, because a model that is told that it is read-only gives up without trying.
var definitions = []Definition{
	{
		Name:        Bash,
		description: bashStart + "no folder, variable or process carries over, so pass workdir instead of cd. " + bashEnd,
		sandboxed:   " Commands run in a sandbox, and a result with a [sandbox: ...] line means that policy denied something, not that the command is wrong. Attempt the command even if it may be denied. Never work around a denial by another route.",
		subject:     "command",
		params: []param{
			{name: "command", kind: text, required: true, doc: "The command."},
			{name: "description", kind: text, doc: "What the command does, in a few words."},
			{name: "workdir", kind: text, path: true, doc: "The folder to run in: absolute, or relative to the workspace root, which is the default."},
			{name: "timeout_ms", kind: integer, doc: "Stop the command after this long. Default 120000, capped at 600000. Background jobs have no timeout."},
			{name: "run_in_background", kind: boolean, doc: "Return a job ID at once."},
		},
	},
	{
		Name: JobOutput, ReadOnly: true,
		description: "Return what a background job has printed since the last look, and its status.",
		params: []param{
			jobID,
			{name: "wait", kind: boolean, doc: "Wait for the job to end first."},
			{name: "timeout_ms", kind: integer, doc: "How long to wait. Default 30000, capped at 600000. The job runs on."},
		},
	},
	{Name: JobKill, description: "Stop a background job and all that it started, and return its last output.", params: []param{jobID}},
	{Name: JobList, ReadOnly: true, description: "List this session's background jobs."},
	{
		Name: Read, Files: true, ReadOnly: true,
		description: "Read a UTF-8 text file. Each line comes after its number and a tab, which are not part of the file. Long lines and large windows are cut, and the result says how to go on. " +
			"A PNG, JPEG, GIF or WebP file comes back as an image, where the client can show one.",
		subject: "operation",
		params: []param{
			filePath,
			{name: "offset", kind: integer, doc: "The first line to return, counted from 1."},
			{name: "limit", kind: integer, doc: "How many lines to return. Default and at most 2000."},
		},
	},
	{
		Name: Write, Files: true,
		description: "Create a text file, with its parent folders, or replace one. Read an existing file first. For a small change use edit.",
		sandboxed:   fileSandboxed, subject: "operation",
		params: []param{
			filePath,
			{name: "content", kind: text, required: true, blank: true, doc: "The whole content."},
			{name: "exact", kind: boolean, doc: "Only to drop an existing file's CRLF line endings or byte order mark, which are otherwise kept."},
		},
	},
	{
		Name: Edit, Files: true,
		description: "Replace exact text in a file, and change nothing else. Read the file first. old_string must occur exactly once, unless replace_all is set.",
		sandboxed:   fileSandboxed, subject: "operation",
		params: []param{
			filePath,
			{name: "old_string", kind: text, required: true, doc: "The text to replace, without the line numbers that read shows."},
			{name: "new_string", kind: text, required: true, blank: true, doc: "What to put there. It may be empty."},
			{name: "replace_all", kind: boolean, doc: "Replace every occurrence."},
		},
	},
	{
		Name: Undo,
		description: "Put back what one of this session's calls changed in the workspace, ignored files and .git included. " +
			"Use it after a mistake, or before retrying a command that was denied halfway. Effects outside the workspace, such as a push, stay. " +
			"If a file has changed again since that call, nothing is changed. An undo is a changing call too, so a second one with no call reverses it.",
		params: []param{
			{name: "call", kind: integer, doc: "The number of the call, as a result named it. By default, the last call that changed something."},
			{name: "dry_run", kind: boolean, doc: "Only say which call would be undone, and what that would do."},
		},
	},
}

// KeepingCwd returns the tool as it is in a session where a cd lasts.
func (d Definition) KeepingCwd() Definition {
	if d.Name != Bash {
		return d
	}
	d.description = bashStart + "no variable or process carries over, but a cd does, and the result then shows [cwd: PATH]. " +
		"The file tools still take a relative path from the workspace root. " + bashEnd
	d.params = slices.Clone(d.params)
	workdir := slices.IndexFunc(d.params, func(p param) bool { return p.path })
	d.params[workdir].doc = "The folder to run this one command in: absolute, or relative to the workspace root. By default, where the last cd led."
	return d
}

// Seams says which of the optional seams serve a session.
type Seams struct{ FS, Snapshot bool }

func (s Seams) serve(d Definition) bool { return (s.FS || !d.Files) && (s.Snapshot || d.Name != Undo) }

// Available returns the tools that the seams allow, in a fixed order.
func Available(seams Seams) []Definition {
	return slices.DeleteFunc(slices.Clone(definitions), func(d Definition) bool { return !seams.serve(d) })
}

// narrow returns the part of an offer that applies to this tool. A read needs no wider mode.
func (d Definition) narrow(o Offer) Offer {
	return Offer{Modes: o.Modes && d.subject != "" && !d.ReadOnly, Grants: o.Grants && d.subject != ""}
}

// Asks reports whether the tool shows any way of asking for more.
func (d Definition) Asks(o Offer) bool { return d.narrow(o) != Offer{} }

// Description is what the model is told.
func (d Definition) Description(confines bool, o Offer) string {
	s := d.description
	if confines {
		s += d.sandboxed
	}
	switch o = d.narrow(o); {
	case o.Grants && o.Modes:
		s += "\n\n" + fmt.Sprintf(retry, d.subject, byGrants+" or, only when no grant would do, "+byMode)
	case o.Grants:
		s += "\n\n" + fmt.Sprintf(retry, d.subject, byGrants)
	case o.Modes:
		s += "\n\n" + fmt.Sprintf(retry, d.subject, byMode)
	}
	return s
}

func (d Definition) parameters(o Offer) []param {
	params := slices.Clip(d.params)
	if o = d.narrow(o); o.Grants {
		params = append(params, grants)
	}
	if o.Modes {
		params = append(params, permissions)
	}
	if o != (Offer{}) {
		params = append(params, justification)
	}
	return params
}

// Schema is the JSON Schema of the arguments. It is written in order, and not
// from a map, so that a model meets the command before the fields that qualify it.
func (d Definition) Schema(o Offer) json.RawMessage {
	type element struct {
		Type kind `json:"type"`
	}
	type property struct {
		Type        kind       `json:"type"`
		Items       element    `json:"items,omitzero"`
		Enum        []sdk.Mode `json:"enum,omitempty"`
		Description string     `json:"description"`
	}
	var properties []member
	required := []string{}
	for _, p := range d.parameters(o) {
		schema := property{Type: p.kind, Enum: p.enum, Description: p.doc}
		if p.kind == texts {
			schema.Items.Type = text
		}
		properties = append(properties, member{p.name, mustJSON(schema)})
		if p.required {
			required = append(required, p.name)
		}
	}
	return object([]member{{"type", mustJSON("object")}, {"properties", object(properties)}, {"required", mustJSON(required)}})
}

type member struct {
	name  string
	value json.RawMessage
}

func object(members []member) json.RawMessage {
	b := []byte{'{'}
	for i, m := range members {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(append(b, mustJSON(m.name)...), ':'), m.value...)
	}
	return append(b, '}')
}

// mustJSON is for this package's own strings, and lists and structs of them, which always encode.
func mustJSON(v any) json.RawMessage {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

// Harmless reports whether a tool only reads, or stops what is already running.
func Harmless(name string) bool {
	return name == JobKill || slices.ContainsFunc(definitions, func(d Definition) bool { return d.Name == name && d.ReadOnly })
}
