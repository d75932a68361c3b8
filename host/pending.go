package host

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/sdk"
)

var errPending = errors.New("not built yet")

// Options choose a deployment. The zero value is what the cordon command uses.
type Options struct {
	// Config is the deployment file: by default $CORDON_CONFIG, else the user's, else the built-in one.
	Config string
	// Profile defaults to $CORDON_PROFILE.
	Profile string
	// Workspace replaces the deployment's default root.
	Workspace string
	// Session names the stored session that the runtime is opened for. If it exists, its root is the default root.
	Session string
	// StateDir defaults to $CORDON_STATE_DIR, else $XDG_STATE_HOME/cordon.
	StateDir string
	// PluginDir holds the plugins that the deployment gives no path for. By default they are beside the executable.
	PluginDir string
	// Seams limits the plugins that start to these and what they require. Nil starts all; an empty list starts none.
	Seams []sdk.Seam
	// Logger gets the host's and the plugins' logs. Nil discards them.
	Logger hclog.Logger
}

// Runtime is a loaded deployment.
type Runtime struct{}

// Open loads a deployment and starts its plugins.
func Open(ctx context.Context, opts Options) (*Runtime, error) { return nil, errPending }

// Close closes every session and ends the plugins.
func (r *Runtime) Close() error { return errPending }

// Composition is what a deployment came to.
type Composition struct {
	// File is empty for the built-in deployment.
	File, Profile string
	StateDir      string
	// Workspace and Mode are the defaults.
	Workspace string
	Mode      sdk.Mode
	Network   sdk.NetworkMode
	// Plugins are the ones that were started.
	Plugins []PluginInfo
	// Hooks are one line each.
	Hooks []string
}

// PluginInfo is one running plugin.
type PluginInfo struct {
	Seam sdk.Seam
	// Name is the deployer's label; Provider and Version are what the plugin calls itself.
	Name, Provider, Version string
	Path                    string
	// Traits is set for a shell and an fs.
	Traits *sdk.Traits
}

// Composition describes the deployment.
func (r *Runtime) Composition() Composition { return Composition{} }

// Backends returns the sandbox plugin's verdict on each backend; none without a sandbox plugin.
func (r *Runtime) Backends(ctx context.Context) ([]sdk.BackendStatus, error) { return nil, errPending }

// SessionOptions choose a session.
type SessionOptions struct {
	// ID names the session to resume or create. Empty creates one with a random ID.
	ID string
	// Existing refuses to create the session.
	Existing bool
	// Ephemeral stores nothing.
	Ephemeral bool
	// Workspace is a new session's root. For a resumed one it must be empty or the same.
	Workspace string
	// Mode, if set, is a switch. It is an error under a shell that does not confine.
	Mode sdk.Mode
	// Approve asks the person at this front end.
	Approve sdk.Asker
}

// Session is one agent's root, mode, jobs and log.
type Session struct{}

// Session opens a session.
func (r *Runtime) Session(ctx context.Context, opts SessionOptions) (*Session, error) {
	return nil, errPending
}

// ID names the session.
func (s *Session) ID() string { return "" }

// Root is the canonical workspace root.
func (s *Session) Root() string { return "" }

// Notices returns, once each, what the person should be told: call it after opening, and after a run.
func (s *Session) Notices() []string { return nil }

// Close stops the session's jobs and calls.
func (s *Session) Close() error { return errPending }

// Tool is a tool's definition, ready for a model API.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	// ReadOnly is true if the tool changes nothing.
	ReadOnly bool `json:"-"`
}

// Tools returns the tool list.
func (s *Session) Tools(ctx context.Context) ([]Tool, error) { return nil, errPending }

// WatchTools sends after each change of the tool list, and closes the channel when ctx or the session ends.
func (s *Session) WatchTools(ctx context.Context) <-chan struct{} { return nil }

// ToolCall is a model's call of a tool.
type ToolCall struct {
	// ID is the model's name for the call, for the log and hooks. It may be empty.
	ID        string
	Name      string
	Arguments json.RawMessage
	// Approve replaces the session's for this call.
	Approve sdk.Asker
}

// Result is what a tool call came to.
type Result struct {
	// Text is for the model, whether or not the call failed.
	Text string
	// Err is set for a tool error.
	Err error
	// Outcome is set for a command that has ended.
	Outcome *Outcome
	// JobID is set by the calls that start, read or kill a job.
	JobID string
}

// Facts is the result as one JSON object: {"error": {"code", "message"}}, the outcome, and job_id, as each applies.
// Result{Err: err}.Facts() and Result{Outcome: o}.Facts() are what `cordon run --json` prints.
func (r Result) Facts() json.RawMessage { return nil }

// Call runs one tool call. It recovers from panics, and refuses oversized arguments.
func (s *Session) Call(ctx context.Context, call ToolCall) Result { return Result{Err: errPending} }

// PolicyContext returns the policy message, and logs it, if it differs from the last one logged; else "".
func (s *Session) PolicyContext(ctx context.Context) (string, error) { return "", errPending }

// Switch changes a session's settings: a preset, or either or both of the others.
type Switch struct {
	Mode     sdk.Mode
	Approval sdk.ApprovalPolicy
	Preset   string
}

// Set logs a switch, and syncs it.
func (s *Session) Set(ctx context.Context, to Switch) error { return errPending }

// Status is what is in force in a session, and why.
type Status struct {
	// Confined is false under a shell that does not confine.
	Confined bool
	Mode     sdk.Mode
	// Approval is empty without an approval plugin, unless the session set it.
	Approval sdk.ApprovalPolicy
	// ModeOrigin and ApprovalOrigin name the event or default that made it so.
	ModeOrigin, ApprovalOrigin Origin
	// Preset is empty without a presets plugin.
	Preset string
	// Context is the current policy message.
	Context string
}

// Origin is where a setting came from.
type Origin struct {
	// Seq is the event that set it, or zero for a default.
	Seq    int64
	Time   time.Time
	Source string
}

// String is such as "the deployment's default" or "event 7 (preset, 2026-01-02T03:04:05Z)".
func (o Origin) String() string { return "" }

// Status folds the log afresh, and logs nothing.
func (s *Session) Status(ctx context.Context) (Status, error) { return Status{}, errPending }

// DelegateOptions choose a child session.
type DelegateOptions struct {
	ID string
	// Fork copies the parent's history into the child's log.
	Fork bool
}

// Delegate creates a child session.
func (s *Session) Delegate(ctx context.Context, opts DelegateOptions) (*Session, error) {
	return nil, errPending
}

// Explanation says what may be done with a path.
type Explanation struct {
	// Path is canonical.
	Path        string
	Mode        sdk.Mode
	Read, Write bool
	Rule        sdk.Rule
	// Reason is the rule in words.
	Reason string
}

// Explain judges a path, relative to the root, under mode, or the session's if that is empty.
func (s *Session) Explain(ctx context.Context, path string, mode sdk.Mode) (Explanation, error) {
	return Explanation{}, errPending
}

// Command is one command for [Session.Run].
type Command struct {
	// Script is text for bash. It is used when Argv is empty.
	Script string
	Argv   []string
	// Dir is the working folder, relative to the root.
	Dir string
	// Timeout of zero means none.
	Timeout time.Duration
	Stdin   io.Reader
	// Stdout and Stderr get the output as it comes. One that is nil is captured in the outcome instead.
	Stdout, Stderr io.Writer
	// Escalate and Justification ask for a wider mode for this one command.
	Escalate      sdk.Mode
	Justification string
	// Started is called once the process exists. The report is nil under a shell that does not confine.
	Started func(*sdk.Report)
}

// Run runs one command through the shell seam. Cancelling ctx stops it, and still returns the outcome.
func (s *Session) Run(ctx context.Context, cmd Command) (*Outcome, error) { return nil, errPending }

// Program is a whole program for [Session.Exec].
type Program struct {
	Argv []string
	Dir  string
	// Writable are more writable roots, absolute.
	Writable              []string
	Stdin, Stdout, Stderr *os.File
	// Signals are passed on to the program.
	Signals <-chan os.Signal
	Started func(*sdk.Report)
}

// Exec confines a program through the sandbox seam, keeping its terminal.
func (s *Session) Exec(ctx context.Context, prog Program) (*Outcome, error) { return nil, errPending }

// Outcome is how a command ended. Its JSON is that of `cordon run --json`.
type Outcome struct {
	// ExitCode is meaningful when Signal is empty.
	ExitCode int
	// Signal is such as "SIGTERM".
	Signal         string
	TimedOut       bool
	Stdout, Stderr Output
	// Sandbox is nil under a shell that does not confine.
	Sandbox *sdk.Report
	// Markers are the "[sandbox: …]" lines that say what was denied, without the hint.
	Markers []string
	// Retry is, after a denial, the narrowest wider mode that should suffice, if an escalation could be approved.
	Retry sdk.Mode
}

// Output is the captured end of a stream.
type Output struct {
	Text      string
	Truncated bool
	SpillPath string
}

// Store is a state folder.
type Store struct{}

// OpenStore returns the state folder dir, or the default one if that is empty. It creates nothing.
func OpenStore(dir string) (*Store, error) { return nil, errPending }

// Dir is the folder's absolute path.
func (s *Store) Dir() string { return "" }

// SessionInfo describes a stored session.
type SessionInfo struct {
	ID, Root, Parent  string
	Created, Modified time.Time
	Size              int64
	// Live is true while some process has the session open.
	Live bool
	// Err is set if the header cannot be read.
	Err error
}

// Sessions lists the stored sessions, most recently used first.
func (s *Store) Sessions() ([]SessionInfo, error) { return nil, errPending }

// Event is one line of a session's log.
type Event struct {
	Seq  int64           `json:"seq"`
	Time time.Time       `json:"time"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// Summary is the event's data as one line that is safe to show.
func (e Event) Summary() string { return "" }

// Events yields a session's events in order, and ends with an error at the first damaged line.
func (s *Store) Events(id string) iter.Seq2[Event, error] { return nil }

// Remove deletes a session's log and spills. It refuses a live session.
func (s *Store) Remove(id string) error { return errPending }

// GCOptions choose what [Store.GC] removes.
type GCOptions struct {
	// OlderThan is how long a log, spill or cache must have gone unused.
	OlderThan time.Duration
	DryRun    bool
}

// Garbage is one thing that [Store.GC] removed.
type Garbage struct {
	// Kind is "session", "spill" or "cache".
	Kind string
	Path string
	Size int64
}

// GC removes old logs, spills and caches.
func (s *Store) GC(ctx context.Context, opts GCOptions) ([]Garbage, error) { return nil, errPending }
