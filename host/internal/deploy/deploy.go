// Package deploy reads the deployment file. It starts nothing: what only a
// running plugin can tell, such as its config schema, is checked by package
// plugins, which reports through the positions kept here.
package deploy

import (
	"regexp"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// Source says which deployment to load.
type Source struct {
	// Path defaults to $CORDON_CONFIG, then [DefaultPath] if it exists, then the built-in file.
	Path string
	// Profile defaults to $CORDON_PROFILE, then none.
	Profile string
	// Exact turns those defaults off: an empty Path is the built-in file, and an empty Profile none.
	Exact bool
	// PluginDirs are searched for plugins that have no path. They default to the
	// executable's folder and ../libexec/cordon.
	PluginDirs []string
	// Untrusted is where commands have written, besides where this deployment lets them. It may be nil.
	Untrusted *safepath.Untrusted
}

// Deployment is a deployment file with its profile applied.
type Deployment struct {
	// File is absolute, or empty for the built-in file.
	File string
	// ConfigDir is Cordon's config folder, whether or not File is in it. It is empty if there is no home folder.
	ConfigDir string
	Profile   string
	Policy    policy.Config
	// Plugins are in the order of [sdk.Seams], at most one to a seam.
	Plugins []*Plugin
	// Programs are the plugins of every profile, with their scripts, and the hooks' scripts.
	Programs []string
	// HookPrograms are those of the Programs that hooks run.
	HookPrograms []string
	// WorkspacePrograms are the hooks' scripts that lie in a session's root, relative to it.
	WorkspacePrograms []string
	Hooks             []Hook
	Escalation        Escalation
	// Notices tell the user of what loads but is likely not what was meant. Each is one line that is safe to show.
	Notices []string

	source *source
	// dropped says where the profile's `without` names each seam.
	dropped map[sdk.Seam]*hcl.Range
}

// Plugin returns the plugin for a seam, or nil.
func (d *Deployment) Plugin(seam sdk.Seam) *Plugin {
	for _, p := range d.Plugins {
		if p.Seam == seam {
			return p
		}
	}
	return nil
}

// Plugin is one plugin block.
type Plugin struct {
	Seam sdk.Seam
	Name string
	// Path is the program, and Dir the folder that it runs in. Both are absolute.
	Path, Dir string
	Args      []string
	// Env is set on top of the host's environment, as NAME=value.
	Env []string
	// SHA256 is lower-case hex, or empty if the program is not pinned.
	SHA256 string

	source *source
	block  *hcl.Block
	// attributes and config are kept for their positions, and config is decoded once the schema is known.
	attributes hcl.Attributes
	config     *hcl.Block
	// unsound marks a block with a mistake that makes it unsafe or pointless to start.
	unsound bool
}

// Sound is false for a plugin of a partial deployment that must not be started.
func (p *Plugin) Sound() bool { return !p.unsound }

// HookEvent says when a hook runs.
type HookEvent string

// The events.
const (
	PreTool  HookEvent = "pre_tool"
	PostTool HookEvent = "post_tool"
)

// Hook is one hook block.
type Hook struct {
	Event HookEvent
	// Command is text for `bash -c`, with the path of its script made absolute.
	Command string
	Timeout time.Duration

	match *regexp.Regexp
}

// Matches reports whether the hook runs for a tool.
func (h Hook) Matches(tool string) bool { return h.match == nil || h.match.MatchString(tool) }

// Escalation is the escalation block.
type Escalation struct {
	// Advertise is false to hide the parameters sandbox_permissions and justification, and the hint about them.
	Advertise bool
	Redundant Redundant
	// Scopes are how long a grant may last, shortest first. With none there are no grants.
	Scopes []sdk.Scope
}

// Redundant says what becomes of a call that asks for the mode that it already has.
type Redundant string

// The settings of escalation.redundant.
const (
	RedundantRefuse Redundant = "refuse"
	RedundantRun    Redundant = "run"
)
