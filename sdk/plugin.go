package sdk

import (
	"context"
	"encoding/json"
	"strings"
)

// Seam is a place where a plugin fits. Each seam stands for one kind of work, and one plugin provides it.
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

// Seams returns every seam. A seam comes after the seams that its plugin may require.
func Seams() []Seam {
	return []Seam{SeamSandbox, SeamShell, SeamFS, SeamApproval, SeamPresets, SeamSnapshot}
}

// Plugin describes a plugin. T is the interface of the seam that it provides:
// [Sandbox], [Shell], [FS], [Approval], [Presets] or [Snapshot].
type Plugin[T any] struct {
	Name, Version string
	// Requires lists the seams that the plugin needs. A deployment that lacks one fails to load.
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
	// Confining also requires that the plugin for that seam, which is a shell or fs plugin, enforces the policy.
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
	// SpillDir is the folder for spill files, which hold output that is too long for a result. A shell
	// plugin that works on another file system should make it appear there at the same path.
	SpillDir string
	// Workspace is the canonical path of the deployment's default workspace root.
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
	// Labelled says that each block of this kind has one label, which must be unique.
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
	// TypeDuration is written like "5s" and must be positive. It arrives in nanoseconds, and decodes
	// into a time.Duration.
	TypeDuration Type = "duration"
	// TypePath arrives as an absolute path, with ~ expanded. A relative path starts from the deployment
	// file's folder. It decodes into a string.
	TypePath Type = "path"
	// TypeArgv is a program and its arguments. A program with a slash in it is treated as a [TypePath].
	// It decodes into a []string.
	TypeArgv Type = "argv"
)

// ConfigError is a mistake in a config block. The host adds the file and line.
type ConfigError struct {
	// Path locates the mistake. For an attribute, it is the attribute's name. For a nested block, it is
	// the block's name, then its label (or its index in decimal, if it has no label), and then perhaps
	// an attribute's name. An empty Path means the config block itself.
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
