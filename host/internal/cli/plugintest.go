package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/plugins"
	"github.com/cordon/cordon/host/internal/trust"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/conformance"
)

func (g *globals) pluginTestCommand() *cobra.Command {
	var seams []string
	for _, seam := range sdk.Seams() {
		seams = append(seams, string(seam))
	}
	return &cobra.Command{
		Use:   "test SEAM",
		Short: "Run the conformance suite on one of the deployment's plugins",
		Long: `Check that one of the plugins in the deployment file keeps its contract. SEAM says
which plugin: sandbox, shell, fs, approval, presets or snapshot.`,
		Args: operands("SEAM"), ValidArgsFunction: completeFrom(seams...),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains(seams, args[0]) {
				return usagef("unknown seam %q; use one of %s", args[0], strings.Join(seams, ", "))
			}
			d, err := deploy.Load(deploy.Source{Path: g.config, Profile: g.profile})
			if err != nil {
				return err
			}
			target, err := g.conformanceTarget(cmd.Context(), d, sdk.Seam(args[0]))
			if err != nil {
				return err
			}
			fmt.Printf("Testing the %s plugin %s\n", target.Seam, sdk.Visible(target.Path))
			count := map[conformance.Status]int{}
			err = conformance.Run(cmd.Context(), *target, func(r conformance.Result) {
				count[r.Status]++
				fmt.Println(r)
			})
			if len(count) > 0 {
				fmt.Printf("%d passed, %d failed, %d skipped\n", count[conformance.Pass], count[conformance.Fail], count[conformance.Skip])
			}
			return err
		},
	}
}

func (g *globals) conformanceTarget(ctx context.Context, d *deploy.Deployment, seam sdk.Seam) (*conformance.Target, error) {
	p := d.Plugin(seam)
	if p == nil {
		return nil, sdk.Errorf(sdk.ErrInvalidConfig, "the deployment has no %s plugin to test. %s", seam, d.HowToAdd(seam))
	}
	store, err := host.OpenStore("")
	if err != nil {
		return nil, err
	}
	config, err := plugins.Config(ctx, d, p, trust.NewKeeper(store.Dir(), os.Getenv("PATH")))
	if err != nil {
		return nil, err
	}
	target := &conformance.Target{Seam: seam, Path: p.Path, PluginDir: p.Dir, Args: p.Args, Env: p.Env, SHA256: p.SHA256, Config: config, Logger: g.logger()}
	target.Root = d.Policy.WorkspaceRoot
	if seam == sdk.SeamFS && d.Plugin(sdk.SeamShell) != nil {
		// Only an fs that acts in places needs its shell, and the suite says so if that is missing.
		target.Shell, _ = g.conformanceTarget(ctx, d, sdk.SeamShell)
	}
	if seam != sdk.SeamSandbox && d.Plugin(sdk.SeamSandbox) != nil {
		target.Sandbox, err = g.conformanceTarget(ctx, d, sdk.SeamSandbox)
	}
	return target, err
}
