package conformance

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/executor"
	"github.com/cordon/cordon/internal/protocol/client"
	"github.com/cordon/cordon/internal/protocol/enforcement"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// suite is one run: its processes and its scratch folder.
type suite struct {
	// checkLimit, unless it is zero, replaces [checkTimeout] for each check.
	checkLimit time.Duration

	target  Target
	scratch string
	cleanup []func()
	// placed is the plugin, if it acts in places. Its checks then run in one.
	placed *client.Process
}

func (s *suite) close() {
	for _, undo := range slices.Backward(s.cleanup) {
		undo()
	}
}

// open starts the plugin, and returns the checks that apply to it.
func (s *suite) open(ctx context.Context) ([]check, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if !slices.Contains(sdk.Seams(), s.target.Seam) {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, "unknown seam %q", s.target.Seam).
			WithFix("use one of %v", sdk.Seams())
	}
	if err := s.useScratch(s.target.Dir); err != nil {
		return nil, err
	}
	p, err := s.start(ctx, s.target, s.target.Seam)
	if err != nil {
		return nil, err
	}

	switch s.target.Seam {
	case sdk.SeamSandbox:
		bash, err := safepath.New([]string{s.scratch}).Program("bash", os.Getenv("PATH"))
		if err != nil {
			return nil, fmt.Errorf("the checks need bash: %w", err)
		}
		// The witness is left off, because it would refuse some system calls that the runner should refuse.
		spawner := executor.New(enforcement.Sandbox(p.Sandbox()), executor.Options{Witness: false, Bash: bash})
		s.cleanup = append(s.cleanup, func() { _ = spawner.Close() })
		return sandboxChecks(p.Sandbox(), spawner.Run), nil
	case sdk.SeamShell, sdk.SeamFS:
		checks, traits, err := s.seamChecks(ctx, p.Shell(), p.FS())
		if traits.Features.Has(sdk.FeaturePlaces) {
			s.placed = p
		} else if err == nil && traits.World != sdk.HostWorld {
			// A file system other than the host's may not have the host's temp folder.
			err = s.useScratch(cmp.Or(s.target.Dir, "."))
		}
		return checks, err
	case sdk.SeamApproval:
		return approvalChecks(p.Approval()), nil
	case sdk.SeamSnapshot:
		return snapshotChecks(p.Snapshot(), func(ctx context.Context) (*client.Process, error) { return s.start(ctx, s.target, sdk.SeamSnapshot) }), nil
	default:
		return presetsChecks(p.Presets()), nil
	}
}

// start runs and configures a plugin, with a state folder of the suite's own.
func (s *suite) start(ctx context.Context, t Target, seam sdk.Seam) (*client.Process, error) {
	path, err := filepath.Abs(t.Path)
	if err != nil {
		return nil, err
	}
	p, err := client.Start(ctx, client.Spec{
		Name: filepath.Base(path), Path: path, Args: t.Args, Dir: t.PluginDir, SHA256: t.SHA256,
		Env: append(slices.Clone(t.Env), canary+"=1"), Logger: s.target.Logger,
	})
	if err != nil {
		return nil, err
	}
	s.cleanup = append(s.cleanup, p.Close)
	self := p.Describe()
	if self.Seam != seam {
		return nil, sdk.Errorf(sdk.ErrInvalidArgs, "%s provides the %s seam, not %s", sdk.Visible(path), self.Seam, seam)
	}

	state := filepath.Join(s.scratch, "state")
	setup := sdk.Setup{Config: t.Config, StateDir: state, SpillDir: filepath.Join(state, "spills"), Workspace: s.scratch, Untrusted: []string{s.scratch}, Protect: func(string) {}}
	if self.Needs(sdk.SeamSandbox) {
		if t.Sandbox == nil {
			return nil, sdk.NewError(sdk.ErrInvalidArgs, "%s requires a sandbox", sdk.Visible(path)).
				WithFix("name one in Target.Sandbox")
		}
		runner, err := s.start(ctx, *t.Sandbox, sdk.SeamSandbox)
		if err != nil {
			return nil, err
		}
		setup.Sandbox = enforcement.Sandbox(runner.Sandbox())
	}
	if err := p.Configure(ctx, setup); err != nil {
		return nil, fmt.Errorf("%s refused its config: %w", sdk.Visible(path), err)
	}
	return p, nil
}

// seamChecks returns the checks for the shell or for the fs, whichever is the target.
func (s *suite) seamChecks(ctx context.Context, shell sdk.Shell, files sdk.FS) ([]check, sdk.Traits, error) {
	if s.target.Seam == sdk.SeamShell {
		traits, err := shell.Traits(ctx)
		return shellChecks(shell.Run, traits), traits, err
	}
	traits, err := files.Traits(ctx)
	return fsChecks(files, traits), traits, err
}

func (s *suite) useScratch(parent string) error {
	dir, err := scratchIn(parent)
	if err != nil {
		return fmt.Errorf("cannot make the suite's scratch folder: %w", err)
	}
	s.scratch = dir
	s.cleanup = append(s.cleanup, func() { _ = os.RemoveAll(dir) })
	return nil
}

// scratchIn makes a private folder in parent or the temp folder, and returns its canonical path.
func scratchIn(parent string) (string, error) {
	parent, err := filepath.Abs(cmp.Or(parent, os.TempDir()))
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "cordon-check-")
}
