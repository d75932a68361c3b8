// Package bash is the shell seam on the host's own bash, with or without a sandbox.
package bash

import (
	"context"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/internal/executor"
	"github.com/cordon/cordon/internal/executor/reaper"
	"github.com/cordon/cordon/internal/layout"
	"github.com/cordon/cordon/internal/lull"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

type shell struct {
	*executor.Executor
	confines bool
}

// Confined returns a shell that holds each command to its policy, through setup's sandbox.
func Confined(setup sdk.Setup, options executor.Options) (sdk.Shell, error) {
	return start(setup, options, true)
}

// Unconfined returns a shell that ignores the policy, and says so.
func Unconfined(setup sdk.Setup) (sdk.Shell, error) {
	return start(setup, executor.Options{}, false)
}

func start(setup sdk.Setup, options executor.Options, confines bool) (sdk.Shell, error) {
	untrusted := safepath.New(setup.Untrusted)
	program, err := untrusted.Program("bash", os.Getenv("PATH"))
	if err != nil {
		return nil, &sdk.ConfigError{Message: err.Error() + "; commands are run by bash, so put it on PATH"}
	}
	setup.Protect(program)
	reaper.Adopt()
	options.Bash, options.Unwitnessed = program, func(reason error) {
		hclog.Default().Info("the witness cannot be installed, so denials are guessed from stderr", "reason", reason)
	}
	s := shell{executor.New(setup.Sandbox, options), confines}
	if confines {
		shipped := func(name string) string { return shippedLauncher(name, os.Args[0], untrusted) }
		s.Anticipate(executor.Guess{ClosedNetwork: setup.ClosedNetwork, Shipped: shipped})
	}
	return s, nil
}

// shippedLauncher returns the launcher that was installed with the plugin at a path, or "" if a command could have had a say in that.
func shippedLauncher(name, plugin string, untrusted *safepath.Untrusted) string {
	// The way to the folder counts too, since a link on it could be aimed at any other.
	if _, err := untrusted.Resolve(plugin); err != nil || !filepath.IsAbs(plugin) {
		return ""
	}
	program, _ := untrusted.Program(name, layout.HubDir(plugin))
	return program
}

func (s shell) Traits(context.Context) (sdk.Traits, error) {
	return sdk.Traits{Confines: s.confines, World: sdk.HostWorld, Features: executor.Features}, nil
}

func (s shell) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	defer lull.Await(lull.Collect)
	if s.confines {
		return s.Executor.Run(ctx, cmd, streams)
	}
	cmd.Policy = sdk.Policy{Mode: sdk.DangerFullAccess, Root: cmd.Policy.Root, Limits: cmd.Policy.Limits}
	if started := streams.Started; started != nil {
		streams.Started = func(report *sdk.Report) { started(ifPartial(report)) }
	}
	outcome, err := s.Executor.Run(ctx, cmd, streams)
	outcome.Sandbox = ifPartial(outcome.Sandbox)
	return outcome, err
}

// ifPartial drops the report of a shell that does not confine, unless it says that the limits do not hold.
func ifPartial(report *sdk.Report) *sdk.Report {
	if report == nil || len(report.Gaps) == 0 {
		return nil
	}
	return report
}
