package sdk

import (
	"context"
	"encoding/json"
	"strings"
)

// Seam is a capability that one plugin provides.
type Seam string

// The seams.
const (
	SeamSandbox  Seam = "sandbox"
	SeamShell    Seam = "shell"
	SeamFS       Seam = "fs"
	SeamApproval Seam = "approval"
	SeamPresets  Seam = "presets"
	SeamSnapshot Seam = "snapshot"
)

// Seams returns every seam, each after those that it may require.
func Seams() []Seam {
	return []Seam{SeamSandbox, SeamShell, SeamFS, SeamApproval, SeamPresets, SeamSnapshot}
}

// Plugin describes a plugin. T is the interface of the seam that it provides:
// [Sandbox], [Shell], [FS], [Approval], [Presets] or [Snapshot].
type Plugin[T any] struct {
	Name, Version string
	// Requires must all be met by the deployment, or it fails to load.
	Requires []Requirement
	// Schema is what the plugin's config block may hold.
	Schema Schema
	// Configure is called once, before any call. It reports mistakes in the
	// config block as [*ConfigError] values, joined with [errors.Join]. If the
	// result has a Close() error method, that is called when the plugin ends.
	Configure func(ctx context.Context, setup Setup) (T, error)
}

// Requirement is a seam that a plugin cannot do without.
type Requirement struct {
	Seam Seam
	// Confining also requires that the seam's provider, a shell or an fs, confines.
	Confining bool
}

// Setup is what a plugin is given to configure itself with.
type Setup struct {
	// Config is the config block as a JSON object, checked against the schema.
	// Attributes that were left out are absent. Each kind of block is an array
	// of objects, with a block's label under "label".
	Config json.RawMessage
	// StateDir is Cordon's state folder, which may not exist yet. No confined command can write there.
	StateDir string
	// SpillDir is where long output is kept. A shell in another world should show it at the same path.
	SpillDir string
	// Workspace is the deployment's default root, canonical.
	Workspace string
	// Untrusted are folders that confined commands can write to. Never run a program found in one.
	Untrusted []string
	// ClosedNetwork says that the deployment's network is not [NetworkAllow]. It is a hint for getting ready: each call's policy decides.
	ClosedNetwork bool
	// Sandbox is the deployment's sandbox, reached through the host, if the plugin requires that seam.
	Sandbox Sandbox
	// Protect tells the host of a program that the plugin will start, by absolute
	// path, so that no confined command can replace it. Call it before Configure returns.
	Protect func(program string)
}

// Decode stores the config block in the struct that v points to, by its json
// tags. Fields for absent attributes keep their values, so set defaults first.
func (s Setup) Decode(v any) error {
	if len(s.Config) == 0 {
		return nil
	}
	if err := json.Unmarshal(s.Config, v); err != nil {
		return Errorf(ErrInvalidConfig, "the config does not fit the plugin's own schema: %v", err)
	}
	return nil
}

// Schema is the shape of a config block.
type Schema struct {
	Attributes []Attribute
	Blocks     []Block
}

// Attribute is one setting.
type Attribute struct {
	Name     string
	Type     Type
	Required bool
	// OneOf limits a string, or each string of a list, to these values.
	OneOf []string
	// Doc is one line on what it does.
	Doc string
}

// Block is a kind of nested block, which may be repeated.
type Block struct {
	Name string
	// Labelled blocks have one label each, which no two share.
	Labelled   bool
	Attributes []Attribute
	Doc        string
}

// Type is the type of an [Attribute].
type Type string

// The types, with the Go type that each decodes into.
const (
	TypeString     Type = "string"      // string
	TypeBool       Type = "bool"        // bool
	TypeInt        Type = "int"         // int
	TypeStringList Type = "string-list" // []string
	// TypeDuration is written as "5s", must be positive, and arrives in nanoseconds: time.Duration.
	TypeDuration Type = "duration"
	// TypePath arrives absolute, with ~ expanded and the deployment file's folder as its base: string.
	TypePath Type = "path"
	// TypeArgv is a program and its arguments. A program with a slash in it is treated as a [TypePath]: []string.
	TypeArgv Type = "argv"
)

// ConfigError is a mistake in a config block. The host adds the file and line.
type ConfigError struct {
	// Path leads to the mistake: an attribute's name; or a block's name, its
	// label (its index, in decimal, if it has none) and then perhaps an attribute's
	// name. Empty means the config block itself.
	Path []string
	// Message gives the cause and the fix.
	Message string
}

func (e *ConfigError) Error() string {
	if len(e.Path) == 0 {
		return e.Message
	}
	return strings.Join(e.Path, ".") + ": " + e.Message
}

// Unwrap returns [ErrInvalidConfig].
func (e *ConfigError) Unwrap() error { return ErrInvalidConfig }
