package host

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/sdk"
)

// Composition describes a loaded deployment: its defaults, its plugins and its hooks.
type Composition struct {
	// File is empty for the built-in deployment.
	File, Profile string
	StateDir      string
	// Workspace and Mode are the defaults for a new session.
	Workspace string
	Mode      sdk.Mode
	Network   sdk.NetworkMode
	Limits    sdk.Limits
	// Plugins are the ones that were started.
	Plugins []PluginInfo
	// Hooks has one line for each hook, for a person to read.
	Hooks []string
	// Notices warn of settings in the deployment that may not take effect. Each new session also starts with them.
	Notices []string
}

// PluginInfo is one running plugin.
type PluginInfo struct {
	Seam sdk.Seam
	// Name is the plugin's label in the deployment file. Provider and Version are the name and version
	// that the plugin reports.
	Name, Provider, Version string
	Path                    string
	// Traits is set only for a shell or fs plugin.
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

// Variables returns the names of the variables that the deployment file reads with env(), in any profile.
func (r *Runtime) Variables() []string { return r.deployment.EnvCalls() }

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
				"use a plugin that confines, or set mode = %q to confirm that you want no sandbox", m.Seam, m.Name, strings.Join(ignored, "; "), sdk.DangerFullAccess))
		}
	}
	return notices
}

// Backends has the sandbox plugin try each of its runners. The list is empty if there is no sandbox
// plugin, or if it is not an [sdk.Surveyor].
func (r *Runtime) Backends(ctx context.Context) ([]sdk.BackendStatus, error) {
	if surveyor, ok := r.sandbox.(sdk.Surveyor); ok {
		return surveyor.Survey(ctx)
	}
	return nil, nil
}
