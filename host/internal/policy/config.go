// Package policy turns a deployment's policy block and one call's mode and root into the [sdk.Policy]
// that every runner and the fs plugin enforce, and into the environment of the call's command.
//
// It looks at the disk afresh for every call, and never lets anything that a confined command could
// have written widen the policy. It walks the workspace only for a pattern, or to find the other names
// of a hard-linked file. It creates only Cordon's own folders and the content of its caches.
package policy

import (
	"strings"

	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// Tmp says whose temp folders a command sees.
type Tmp string

// The settings of policy.tmp.
const (
	// TmpShared is the host's own temp folders.
	TmpShared Tmp = "shared"
	// TmpPrivate is empty ones for each command.
	TmpPrivate Tmp = "private"
)

// Config is a deployment's policy block, with ~ already expanded.
type Config struct {
	Mode sdk.Mode
	// WorkspaceRoot is empty when it was left to default to the current folder.
	WorkspaceRoot string
	Tmp           Tmp
	// Scratch gives each read-only command a temp folder.
	Scratch bool
	// HideSecrets hides what package secrets lists.
	HideSecrets bool
	// Writable, Readable, Protect and Hide are absolute, or relative to the workspace. The last two may hold patterns: see [IsPattern].
	Writable, Readable, Protect, Hide []string
	Devices                           []string
	// EnvAllow are the names of variables that pass although they look like credentials.
	EnvAllow     []string
	Caches       bool
	RequireFull  bool
	Network      sdk.NetworkMode
	AllowHosts   []string
	AllowPorts   []uint16
	AllowSockets []string
	PublishPorts []uint16
	// Credentials are empty unless Network is proxy. Guarded are the variables, theirs among them, whose values no command or plugin gets.
	Credentials []Credential
	Guarded     []string
	Limits      sdk.Limits
}

// Hides reports whether the settings hide anything.
func (c Config) Hides() bool { return c.HideSecrets || len(c.Hide) > 0 }

// Default returns the settings of an empty policy block.
func Default() Config {
	return Config{Mode: sdk.ReadOnly, Tmp: TmpShared, Caches: true, Network: sdk.NetworkAllow}
}

// Host is what the running Cordon adds to the deployment's own rules.
type Host struct {
	// StateDir, ConfigDir and ConfigFile are absolute, and need not exist. Empty ones are left out.
	StateDir, ConfigDir, ConfigFile string
	// AgentSettings have absolute paths, and are protected as the deployment file is.
	AgentSettings []AgentSettings
	// AgentTemp is protected by default.
	AgentTemp AgentTemp
	// Programs are the absolute paths of everything that Cordon starts.
	Programs []string
	// Environ is Cordon's own environment.
	Environ []string
}

// Call is what differs from one call to the next.
type Call struct {
	Mode sdk.Mode
	// Root is the workspace as [Root] returned it, perhaps long ago.
	Root string
	// Dir is the folder in which the call's command starts, or empty.
	Dir string
	// Stored says that the call's session is kept in the state folder.
	Stored bool
	// Spills is the folder of the session's long outputs, which need not exist.
	Spills string
	// Escalated says that a person approved Mode for this call alone.
	Escalated bool
	// Hook says that the call is a deployer's hook, which must load nothing from a cache that commands write.
	Hook bool
	// Writable adds to the deployment's list.
	Writable []string
	// MakesWritable says that the caller makes a [Placeholder] for each entry of policy.writable
	// that is missing. Unmakeable are the canonical paths at which that has failed.
	MakesWritable bool
	Unmakeable    []string
	// Grants add to the rules. [Resolved.Standings] says what became of each.
	Grants []Grant
	// Limits can only lower the deployment's.
	Limits sdk.Limits
	// Credentials add to the deployment's.
	Credentials []Credential
	// Agent is set if the call's program is a whole agent.
	Agent *Agent
	// Programs are more programs that Cordon starts, relative to the root.
	Programs []string
	// Untrusted is wherever any confined command could have written, in any workspace.
	Untrusted *safepath.Untrusted
	// Environ, unless it is nil, is the command's environment in place of Cordon's. It opens nothing,
	// and the services' sockets and the stores of secrets that it names are closed too.
	Environ []string
}

// Resolved is all that follows from a [Call].
type Resolved struct {
	Policy sdk.Policy
	// HostEnv is Cordon's environment without credentials, and Env what the
	// policy sets on top of it. Both may be shared between calls: do not change them.
	HostEnv, Env []string
	// Credentials are those whose placeholders are in Env. Guarded are the variables whose values are in neither list.
	Credentials []sdk.Credential
	Guarded     []string
	// Passed are the variables that look like credentials, and pass for this call alone.
	Passed []string
	// Opened are the paths that the policy makes writable.
	Opened []string
	// Named are the canonical entries of policy.writable, and the granted paths that were protected.
	// Each lifts a default protection of that very path.
	Named []string
	// Standings are in the order of [Call.Grants].
	Standings    []Standing
	Placeholders []Placeholder
	// Notes tell the user of entries that were left out, and why. Paths in them are safe to show.
	Notes []string
	// IgnoresCase says that the workspace takes names that differ in case for one name.
	IgnoresCase bool
	// Gaps are what the files on the disk leave open, whichever runner is used.
	Gaps []sdk.Gap

	matching matching
}

// maxPath is the kernel's PATH_MAX.
const maxPath = 4096

// CheckPath says why entry cannot be a path in the policy block, if it cannot.
func CheckPath(entry string) error {
	invalid := func(format string, args ...any) *sdk.Error {
		return sdk.NewError(sdk.ErrInvalidConfig, format, args...)
	}
	switch {
	case strings.TrimSpace(entry) == "":
		return invalid("the path is empty").WithFix(`remove it, or write "." for the workspace`)
	case strings.ContainsRune(entry, 0):
		return invalid("the path %q holds a NUL character", entry).WithFix("remove it")
	case len(entry) >= maxPath:
		return invalid("the path is %d bytes long, and the limit is %d", len(entry), maxPath-1).
			WithFix("name a folder above it")
	case strings.ContainsAny(entry, "*?"):
		return invalid("%q is a glob, which only hide and protect accept", entry).
			WithFix("name each path, or the folder that holds them")
	case strings.HasPrefix(entry, "$"):
		return invalid("variables are not expanded in %q", entry).
			WithFix(`write "${env("NAME", "")}/...", or "~/..." for the home folder`)
	}
	return nil
}
