// Package plugins runs a deployment's plugins: it starts them in parallel, checks
// that they fit together, and restarts those that die. What it hands out stays
// valid across restarts.
package plugins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/trust"
	"github.com/cordon/cordon/internal/protocol/client"
	"github.com/cordon/cordon/internal/protocol/enforcement"
	"github.com/cordon/cordon/sdk"
)

// Options say what to start.
type Options struct {
	// Seams are the ones that are wanted; nil means all. What they require is started too.
	Seams []sdk.Seam
	// Setup holds the folders. The set fills in the rest for each plugin.
	Setup sdk.Setup
	// Trust says, at each start and restart, what a plugin must not run. It must be set.
	Trust *trust.Keeper
	// Logger gets the plugins' logs. Nil discards them.
	Logger hclog.Logger
}

// Set is the running plugins of one deployment.
type Set struct {
	deployment *deploy.Deployment
	opts       Options
	// slots has one for each plugin of the deployment, started or not. It is never written after Start.
	slots map[sdk.Seam]*slot

	// life ends with Close.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// Load is [deploy.Load], except that a file with mistakes also gets those that
// only its plugins can find, so that all show at once. Those plugins describe
// themselves, and are never configured.
func Load(ctx context.Context, src deploy.Source, keeper *trust.Keeper) (*deploy.Deployment, error) {
	// Reading the file takes one processor, and starting the plugins will take them all.
	go client.Warm()
	var err error
	if src.Untrusted, err = keeper.Untrusted(); err != nil {
		return nil, err
	}
	d, err := deploy.Load(src)
	failed, ok := errors.AsType[*deploy.Error](err)
	if !ok || failed.Partial == nil {
		return d, err
	}
	f := newSet(failed.Partial, Options{Trust: keeper})
	defer f.Close()
	return nil, failed.Partial.Fail(append(failed.Problems, f.load(ctx, true)...))
}

// Start starts and configures plugins. ctx bounds only that. Everything that is
// wrong with them comes back in one [*deploy.Error], and then none is left running.
func Start(ctx context.Context, d *deploy.Deployment, opts Options) (*Set, error) {
	f := newSet(d, opts)
	err := d.Fail(f.load(ctx, false))
	if ctx.Err() != nil {
		err = sdk.Errorf(sdk.ErrCancelled, "starting the plugins was cancelled")
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	for _, s := range f.started() {
		f.running.Go(func() { s.supervise(f.life) })
	}
	return f, nil
}

func newSet(d *deploy.Deployment, opts Options) *Set {
	if opts.Logger == nil {
		opts.Logger = hclog.NewNullLogger()
	}
	// The deployment's own root counts even if none has been chosen, as for a plugin that only describes itself.
	root := opts.Setup.Workspace
	if root == "" {
		root, _ = policy.Root(cmp.Or(d.Policy.WorkspaceRoot, "."))
	}
	opts.Trust.Assume(policy.Writable(d.Policy, root, opts.Trust.StateDir(), os.Environ())...)
	f := &Set{deployment: d, opts: opts, slots: map[sdk.Seam]*slot{}}
	f.life, f.end = context.WithCancel(context.Background())
	for _, p := range d.Plugins {
		f.slots[p.Seam] = &slot{set: f, plugin: p, changed: make(chan struct{})}
	}
	return f
}

func (f *Set) started() []*slot {
	var slots []*slot
	for _, seam := range sdk.Seams() {
		if f.Has(seam) {
			slots = append(slots, f.slots[seam])
		}
	}
	return slots
}

// Has reports whether a seam's plugin was started.
func (f *Set) Has(seam sdk.Seam) bool { return f.slots[seam] != nil && f.slots[seam].wanted.Load() }

// Sandbox returns the vetted sandbox seam, which is also an [sdk.Surveyor], or nil.
func (f *Set) Sandbox() sdk.Sandbox {
	if !f.Has(sdk.SeamSandbox) {
		return nil
	}
	return enforcement.Sandbox(sandbox{f.slots[sdk.SeamSandbox]})
}

// Shell returns the shell seam, or nil. Its Traits make no call.
func (f *Set) Shell() sdk.Shell {
	if !f.Has(sdk.SeamShell) {
		return nil
	}
	return shell{f.slots[sdk.SeamShell]}
}

// Places returns that part of the shell seam, or nil if the shell has none.
func (f *Set) Places() sdk.Places {
	if !f.Has(sdk.SeamShell) || !f.slots[sdk.SeamShell].first.traits.Features.Has(sdk.FeaturePlaces) {
		return nil
	}
	return places{f.slots[sdk.SeamShell]}
}

// FS returns the fs seam, or nil. Its Traits make no call.
func (f *Set) FS() sdk.FS {
	if !f.Has(sdk.SeamFS) {
		return nil
	}
	return files{f.slots[sdk.SeamFS]}
}

// Approval returns the approval seam, or nil. Its DefaultPolicy makes no call.
func (f *Set) Approval() sdk.Approval {
	if !f.Has(sdk.SeamApproval) {
		return nil
	}
	return approval{f.slots[sdk.SeamApproval]}
}

// Presets returns the presets seam, or nil.
func (f *Set) Presets() sdk.Presets {
	if !f.Has(sdk.SeamPresets) {
		return nil
	}
	return presets{f.slots[sdk.SeamPresets]}
}

// Snapshot returns the snapshot seam, or nil.
func (f *Set) Snapshot() sdk.Snapshot {
	if !f.Has(sdk.SeamSnapshot) {
		return nil
	}
	return snapshot{f.slots[sdk.SeamSnapshot]}
}

// Programs returns what the plugins said that they will start. It is the same across restarts.
func (f *Set) Programs() []string {
	var programs []string
	for _, s := range f.started() {
		programs = append(programs, s.first.programs...)
	}
	slices.Sort(programs)
	return slices.Compact(programs)
}

// SearchedDirs returns the folders in which a plugin that is a script may look up programs while it
// runs. They were trusted when it started, and must stay so if a later session's root holds one.
func (f *Set) SearchedDirs() ([]string, error) {
	if !slices.ContainsFunc(f.started(), func(s *slot) bool { return isScript(s.plugin) }) {
		return nil, nil
	}
	path, err := f.opts.Trust.Path()
	return filepath.SplitList(path), err
}

// isScript is true for a program with a #! line, and for one with arguments, which may be an interpreter.
func isScript(p *deploy.Plugin) bool {
	file, err := os.Open(p.Path)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	var start [2]byte
	_, _ = file.Read(start[:])
	return len(p.Args) > 0 || string(start[:]) == "#!"
}

// Member is one started plugin.
type Member struct {
	Seam sdk.Seam
	// Name is the deployer's label, and Plugin the name that the program gives itself.
	Name, Plugin, Version string
	Path                  string
	Pinned                bool
	Requires              []sdk.Requirement
	// Traits are set for a shell and an fs.
	Traits sdk.Traits
}

// Composition returns the started plugins, in the order of [sdk.Seams].
func (f *Set) Composition() []Member {
	var members []Member
	for _, s := range f.started() {
		d := s.first.description
		members = append(members, Member{
			Seam: s.plugin.Seam, Name: s.plugin.Name, Plugin: d.Name, Version: d.Version,
			Path: s.plugin.Path, Pinned: s.plugin.SHA256 != "", Requires: d.Requires, Traits: s.first.traits,
		})
	}
	return members
}

// Close ends every plugin, and returns when they are gone. Calls in flight fail.
func (f *Set) Close() {
	f.end()
	f.running.Wait()
	var closing sync.WaitGroup
	for _, s := range f.started() {
		closing.Go(s.close)
	}
	closing.Wait()
}

// Config returns a plugin's config block as [sdk.Setup.Config]. It starts the plugin just long enough to learn its schema.
func Config(ctx context.Context, d *deploy.Deployment, p *deploy.Plugin, keeper *trust.Keeper) (json.RawMessage, error) {
	f := newSet(d, Options{Trust: keeper})
	defer f.Close()
	process, problems := f.slots[p.Seam].start(ctx)
	if process == nil {
		return nil, d.Fail(problems)
	}
	defer process.Close()
	config, problems := p.Config(process.Describe().Schema)
	return config, d.Fail(problems)
}
