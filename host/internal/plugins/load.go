package plugins

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/protocol/client"
	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/sdk"
)

// facts are what a plugin says once, and must not change while the host runs.
type facts struct {
	description wire.Description
	traits      sdk.Traits
	approval    sdk.ApprovalPolicy
	programs    []string
	configured  bool
}

// loading is one start of a set. No plugin waits for another: one that calls
// its sandbox early is held by that sandbox's slot.
type loading struct {
	set          *Set
	describeOnly bool
	pending      sync.WaitGroup

	mu       sync.Mutex
	problems deploy.Problems
}

func (f *Set) load(ctx context.Context, describeOnly bool) deploy.Problems {
	l := &loading{set: f, describeOnly: describeOnly}
	wanted := f.opts.Seams
	if wanted == nil {
		wanted = sdk.Seams()
	}
	for _, seam := range wanted {
		l.want(ctx, seam)
	}
	// If the deployment has both a shell and a sandbox plugin, the shell nearly always requires the sandbox.
	// So both start at once, because waiting for the shell to say so would double the start-up time.
	if slices.Contains(wanted, sdk.SeamShell) {
		l.want(ctx, sdk.SeamSandbox)
	}
	l.pending.Wait()
	return append(l.problems, f.misfits()...)
}

// want starts a seam's plugin, if there is one and it has not been started.
func (l *loading) want(ctx context.Context, seam sdk.Seam) {
	s := l.set.slots[seam]
	if s == nil || !s.plugin.Sound() || s.wanted.Swap(true) {
		return
	}
	l.pending.Go(func() {
		process, problems := s.start(ctx)
		if process != nil {
			s.first.description = process.Describe()
			for _, r := range s.first.description.Requires {
				l.want(ctx, r.Seam)
			}
			problems = s.configure(ctx, process, &s.first, l.describeOnly)
		}
		s.fill(process, l.set.deployment.Fail(problems))
		l.mu.Lock()
		defer l.mu.Unlock()
		l.problems = append(l.problems, problems...)
	})
}

// start returns a process that provides the slot's seam, or else problems.
func (s *slot) start(ctx context.Context) (*client.Process, deploy.Problems) {
	p := s.plugin
	path, err := s.set.opts.Trust.Path()
	if err != nil {
		return nil, p.Problem("", fmt.Sprintf("The plugin %q did not start", p.Name), err.Error())
	}
	process, err := client.Start(ctx, client.Spec{
		Name: p.Name, Path: p.Path, Args: p.Args, Env: p.Env, Dir: p.Dir, SHA256: p.SHA256, Logger: s.set.opts.Logger,
		TrustedPath: path, Inherited: policy.ForPlugins(os.Environ(), s.set.deployment.Policy.Guarded),
	})
	if failed, ok := errors.AsType[*client.StartError](err); ok {
		attribute := ""
		if failed.Checksum {
			attribute = "sha256"
		}
		return nil, p.Problem(attribute, fmt.Sprintf("The plugin %q %s", p.Name, failed.Cause), failed.Fix)
	} else if err != nil {
		return nil, p.Problem("", fmt.Sprintf("The plugin %q did not start", p.Name), err.Error())
	}
	if seam := process.Describe().Seam; seam != p.Seam {
		process.Close()
		return nil, p.Problem("", fmt.Sprintf("The plugin %q provides the seam %q, not %q", p.Name, seam, p.Seam),
			fmt.Sprintf("Change the first label to %q, or name a %s plugin here.", seam, p.Seam))
	}
	return process, nil
}

// configure checks the config and the requirements, and then, unless told only to check, applies it and fills in learned.
func (s *slot) configure(ctx context.Context, process *client.Process, learned *facts, checkOnly bool) deploy.Problems {
	p, d := s.plugin, process.Describe()
	config, problems := p.Config(d.Schema)
	for _, r := range d.Requires {
		if s.set.slots[r.Seam] == nil {
			problems = append(problems, p.Problem("", fmt.Sprintf("No plugin provides the seam %q, which the plugin %q requires", r.Seam, p.Name),
				s.set.deployment.HowToAdd(r.Seam))...)
		}
	}
	if len(problems) > 0 || checkOnly {
		return problems
	}

	setup := s.set.opts.Setup
	setup.Config, setup.Sandbox = config, s.set.Sandbox()
	setup.ClosedNetwork = s.set.deployment.Policy.Network != sdk.NetworkAllow
	setup.Protect = func(program string) { learned.programs = append(learned.programs, program) }
	untrusted, err := s.set.opts.Trust.Untrusted()
	if err == nil {
		setup.Untrusted = untrusted.Paths()
		err = process.Configure(ctx, setup)
	}
	if err == nil {
		switch p.Seam {
		case sdk.SeamShell:
			learned.traits, err = process.Shell().Traits(ctx)
		case sdk.SeamFS:
			learned.traits, err = process.FS().Traits(ctx)
		case sdk.SeamApproval:
			learned.approval, err = process.Approval().DefaultPolicy(ctx)
		}
	}
	learned.configured = err == nil

	mistakes, other := wire.SplitConfigErrors(err)
	for _, mistake := range mistakes {
		problems = append(problems, p.Locate(mistake)...)
	}
	if other != nil {
		problems = append(problems, p.Problem("", fmt.Sprintf("The plugin %q could not be configured", p.Name), strings.TrimSpace(other.Error()))...)
	}
	return problems
}

// misfits finds plugins that each work, and do not work together.
func (f *Set) misfits() deploy.Problems {
	configured := func(seam sdk.Seam) bool { return f.Has(seam) && f.slots[seam].first.configured }
	var problems deploy.Problems
	for _, s := range f.started() {
		for _, r := range s.first.description.Requires {
			if provider := f.slots[r.Seam]; r.Confining && configured(r.Seam) && !provider.first.traits.Confines {
				problems = append(problems, s.plugin.Problem("",
					fmt.Sprintf("The plugin %q requires a %s that confines, and %q does not", s.plugin.Name, r.Seam, provider.plugin.Name),
					fmt.Sprintf("Use a confining %s, or drop this plugin: remove the block, or add %q to the profile's `without`.", r.Seam, s.plugin.Seam))...)
			}
		}
	}
	if configured(sdk.SeamShell) && configured(sdk.SeamFS) {
		sh, fs := f.slots[sdk.SeamShell], f.slots[sdk.SeamFS]
		if sh.first.traits.World != fs.first.traits.World || (f.Places() != nil) != fs.first.traits.Features.Has(sdk.FeaturePlaces) {
			problems = append(problems, fs.plugin.Problem("", "The shell plugin and the fs plugin work on different file systems",
				fmt.Sprintf("%q runs commands in %q, and %q edits files in %q, so they would not see the same files. Replace both together, with the same config.",
					sh.plugin.Name, sh.first.traits.World, fs.plugin.Name, fs.first.traits.World))...)
		}
	}
	if configured(sdk.SeamShell) && f.Places() != nil {
		problems = append(problems, f.needingThisMachine()...)
	}
	return problems
}

// needingThisMachine finds what cannot work when each session has a place of its own.
func (f *Set) needingThisMachine() (problems deploy.Problems) {
	shell := f.slots[sdk.SeamShell].plugin
	away := fmt.Sprintf("The plugin %q keeps the workspace on another machine, ", shell.Name)
	if s := f.slots[sdk.SeamSnapshot]; s != nil {
		problems = s.plugin.Problem("", away+fmt.Sprintf("which the plugin %q cannot record", s.plugin.Name),
			"Remove this block, or add \"snapshot\" to the profile's `without`. There is then no undo.")
	}
	if len(f.deployment.Policy.Credentials) > 0 {
		problems = append(problems, shell.Problem("", away+"to which Cordon sends no credential", "Remove the credential blocks, or use bash-sandbox.")...)
	}
	if len(f.deployment.Policy.PublishPorts) > 0 {
		problems = append(problems, shell.Problem("", away+"whose ports cannot be published on this one", "Remove policy.publish_ports, or use bash-sandbox.")...)
	}
	return problems
}
