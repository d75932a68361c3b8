package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

func (g *globals) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Check that the deployment file loads and can run a command",
		Long: `Load the deployment file, start every plugin that it names, and print its defaults
and its plugins. Then run "true" in a scratch workspace, unless commands run on
another machine or in a container. Mistakes are reported with their file and line.`,
		Args: operands(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			site, err := newProofSite()
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(site.dir) }()
			rt, err := g.open(cmd.Context(), host.Options{})
			if err != nil {
				return err
			}
			defer g.close(rt)
			composition := rt.Composition()
			err = printComposition(composition)
			for _, notice := range composition.Notices {
				notef("%s", notice)
			}
			if err != nil {
				return err
			}
			return checkCommandsRun(cmd.Context(), rt, site)
		},
	}
}

// checkCommandsRun asks whether a command would be allowed to run in the real workspace, and really
// runs one in the scratch workspace. Running it in the real workspace would mark whatever folder the
// user is in as one that commands have written to.
func checkCommandsRun(ctx context.Context, rt *host.Runtime, site proofSite) error {
	here, err := rt.Session(ctx, host.SessionOptions{Ephemeral: true})
	if err == nil {
		err = here.Check(ctx)
	}
	if err != nil {
		return cannotRun(err)
	}
	// A plugin that works on another file system cannot see the scratch workspace.
	if slices.ContainsFunc(rt.Composition().Plugins, func(p host.PluginInfo) bool { return p.Traits != nil && p.Traits.World != sdk.HostWorld }) {
		return nil
	}
	scratch, err := rt.Session(ctx, host.SessionOptions{Ephemeral: true, Workspace: site.workspace})
	if err != nil {
		return cannotRun(err)
	}
	outcome, err := scratch.Run(ctx, host.Command{Script: "true", Timeout: proofTimeout})
	if err == nil && (outcome.ExitCode != 0 || outcome.Signal != "") {
		err = sdk.NewError(sdk.ErrSpawnFailed, "`true` failed in the sandbox: %s", sdk.Visible(strings.TrimSpace(outcome.Stderr.Text))).
			WithFix("check that the policy hides nothing that bash needs")
	}
	if err != nil {
		return cannotRun(err)
	}
	return nil
}

func cannotRun(cause error) error {
	return sdk.NewError(sdk.CodeOf(cause), "the deployment loads, but cannot run a command").WithCause(cause)
}

func printComposition(c host.Composition) error {
	t := newTable()
	t.row("deployment:", deploymentName(c))
	t.row("profile:", cmp.Or(c.Profile, "none"))
	t.row("mode:", string(c.Mode))
	t.row("network:", string(c.Network))
	t.row("workspace:", c.Workspace)
	t.row("state:", c.StateDir)
	for _, hook := range c.Hooks {
		t.row("hook:", hook)
	}
	t.row()
	t.row("SEAM", "PLUGIN", "VERSION", "ACTS", "PATH")
	for _, p := range c.Plugins {
		name, acts := p.Name, "-"
		if p.Provider != p.Name {
			name = fmt.Sprintf("%s (%s)", p.Name, p.Provider)
		}
		if p.Traits != nil {
			acts = choose(p.Traits.Confines, "confined", "UNCONFINED") + " on " + p.Traits.World
		}
		t.row(string(p.Seam), name, p.Version, acts, p.Path)
	}
	return t.Flush()
}

func deploymentName(c host.Composition) string { return cmp.Or(c.File, "built-in") }
