package host

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/sdk"
)

// Composition is what a deployment came to.
type Composition struct {
	// File is empty for the built-in deployment.
	File, Profile string
	StateDir      string
	// Workspace and Mode are the defaults.
	Workspace string
	Mode      sdk.Mode
	Network   sdk.NetworkMode
	Limits    sdk.Limits
	// Plugins are the ones that were started.
	Plugins []PluginInfo
	// Hooks are one line each, for a person to read.
	Hooks []string
	// Notices say what the deployment asks for and may not get. Each session starts with them too.
	Notices []string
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
func (r *Runtime) Composition() Composition {
	d := r.deployment
	c := Composition{File: d.File, Profile: d.Profile, StateDir: r.store.dir, Workspace: r.root, Mode: d.Policy.Mode, Network: d.Policy.Network}
	c.Limits = d.Policy.Limits
	for _, m := range r.plugins.Composition() {
		info := PluginInfo{Seam: m.Seam, Name: m.Name, Provider: m.Plugin, Version: m.Version, Path: m.Path}
		if m.Seam == sdk.SeamShell || m.Seam == sdk.SeamFS {
			info.Traits = &m.Traits
		}
		c.Plugins = append(c.Plugins, info)
	}
	for _, hook := range d.Hooks {
		c.Hooks = append(c.Hooks, string(hook.Event)+": "+sdk.Visible(hook.Command))
	}
	c.Notices = r.notices(sessionlog.State{})
	return c
}

// notices are the deployment's own, and one for each plugin that ignores what the policy restricts.
func (r *Runtime) notices(state sessionlog.State) []string {
	notices := slices.Clone(r.deployment.Notices)
	var ignored []string
	config := r.deployment.Policy
	if mode := r.mode(state); mode != sdk.DangerFullAccess {
		ignored = append(ignored, string(mode)+" mode")
	}
	if config.Hides() || len(config.Protect) > 0 || config.Network != sdk.NetworkAllow {
		ignored = append(ignored, "the policy's hide, protect and network")
	}
	for _, m := range r.plugins.Composition() {
		if (m.Seam == sdk.SeamShell || m.Seam == sdk.SeamFS) && !m.Traits.Confines && len(ignored) > 0 {
			notices = append(notices, fmt.Sprintf("the %s plugin %q does not confine, so these are not enforced for it: %s; "+
				"use a plugin that confines, or set mode = %q to say that you mean it", m.Seam, m.Name, strings.Join(ignored, "; "), sdk.DangerFullAccess))
		}
	}
	return notices
}

// Backends has the sandbox plugin try each of its backends. The list is empty
// without such a plugin, or if it offers no survey.
func (r *Runtime) Backends(ctx context.Context) ([]sdk.BackendStatus, error) {
	if surveyor, ok := r.sandbox.(sdk.Surveyor); ok {
		return surveyor.Survey(ctx)
	}
	return nil, nil
}
