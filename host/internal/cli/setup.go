package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/setup"
	"github.com/cordon/cordon/sdk"
)

type setupFlags struct{ mcp, dryRun, remove bool }

func (g *globals) setupCommand() *cobra.Command {
	var flags setupFlags
	cmd := &cobra.Command{
		Use:   "setup [AGENT]",
		Short: "Set a coding agent up to use the sandbox, or list the installed agents",
		Long: `Edit an agent's user settings so that its commands and edits go through Cordon,
with the current deployment file and profile. AGENT is claude, codex, gemini,
opencode, cursor or vscode. With no AGENT, list the agents that are installed, and
whether each is set up.`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return agentNames(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			machine, err := setup.ThisMachine()
			if err != nil {
				return err
			}
			if len(args) == 0 && flags == (setupFlags{}) {
				printAgents(g.inspectAgents(cmd.Context(), machine))
				return nil
			}
			if err := operands("AGENT")(cmd, args); err != nil {
				return err
			}
			i := slices.Index(agentNames(), args[0])
			if i < 0 {
				return usagef("unknown agent %q; use one of %s", args[0], strings.Join(agentNames(), ", "))
			}
			if flags.remove {
				return removeSetup(setup.Agents()[i], machine, flags.dryRun)
			}
			return g.installSetup(cmd.Context(), setup.Agents()[i], machine, flags)
		},
	}
	cmd.Flags().BoolVar(&flags.mcp, setup.MCP, false, "replace the agent's own tools with Cordon's, even for an agent that could keep its own")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show the changes, and write nothing")
	cmd.Flags().BoolVar(&flags.remove, "remove", false, "remove Cordon's set-up from the agent's settings")
	return cmd
}

func agentNames() (names []string) {
	for _, agent := range setup.Agents() {
		names = append(names, agent.Name)
	}
	return names
}

func (g *globals) installSetup(ctx context.Context, agent setup.Agent, machine setup.Machine, flags setupFlags) error {
	installed := agent.Installed(machine)
	c, err := g.confining(ctx, host.Options{Config: g.config, Profile: g.profile})
	if err != nil {
		return err
	}
	// An agent's own file tools act on this machine, and a place's workspace is not here. So with
	// places the agent gets Cordon's tools.
	way, _ := agent.Way(choose(flags.mcp || hasPlaces(c), setup.MCP, ""))
	pins, builtIn, err := pin(c, machine)
	if err != nil {
		return err
	}
	plan, err := setup.Install(agent, way, pins)
	if err != nil {
		return err
	}
	if builtIn {
		if err := plan.Create(pins.Config, deploy.Starter()); err != nil {
			return err
		}
	}
	if err := carryOut(plan, flags.dryRun); err != nil || flags.dryRun {
		return err
	}
	if builtIn {
		fmt.Printf("Wrote the default deployment to %s.\n", sdk.Visible(pins.Config))
	}
	if len(plan.Differences()) == 0 {
		fmt.Printf("%s is already set up, and nothing was changed.\n", agent.Title)
	} else {
		fmt.Printf("%s is set up; restart it. The backups are in %s, and `cordon setup %s --remove` undoes the set-up.\n",
			agent.Title, sdk.Visible(plan.Dir()), agent.Name)
	}
	if !installed {
		fmt.Printf("%s does not seem to be installed yet.\n", agent.Title)
	}
	project, _ := os.Getwd()
	printAgent("", setup.Inspect(agent, machine, project, func(setup.Pins) error { return nil }, g.questioner(ctx)))
	return nil
}

func removeSetup(agent setup.Agent, machine setup.Machine, dryRun bool) error {
	plan, err := setup.Remove(agent, machine)
	if err != nil {
		return err
	}
	if err := carryOut(plan, dryRun); err != nil || dryRun {
		return err
	}
	if len(plan.Differences()) == 0 {
		fmt.Printf("The settings of %s hold no set-up, and were not changed.\n", agent.Title)
	} else {
		fmt.Printf("%s is no longer confined; restart it.\n", agent.Title)
	}
	return nil
}

// carryOut writes a plan, and shows what it changed.
func carryOut(plan *setup.Plan, dryRun bool) error {
	if !dryRun {
		if err := plan.Commit(); err != nil {
			return err
		}
	}
	side := func(path string, text *string) (string, string) {
		if text == nil {
			return os.DevNull, ""
		}
		return path, strings.ReplaceAll(*text, "\r\n", "\n")
	}
	for _, d := range plan.Differences() {
		from, before := side(d.Path, d.Before)
		to, after := side(d.Path, d.After)
		// The lines around a change are left out, since settings hold keys.
		diff, err := udiff.ToUnified(from, to, before, udiff.Lines(before, after), 0)
		if err != nil {
			return err
		}
		printIndented("", strings.ReplaceAll(diff, "\t", "    "))
		fmt.Println()
	}
	if plan.Guessed {
		fmt.Println("The earlier set-up had no receipt (Cordon's record of what it changed), so any values that it replaced could not be restored.")
	}
	if dryRun {
		fmt.Println(choose(len(plan.Differences()) == 0, "Nothing would change.", "This was a dry run, and nothing was written."))
	}
	return nil
}

// pin returns the pins that tie an agent to a deployment. For the built-in deployment, it pins the file
// that is to be written.
func pin(c host.Composition, machine setup.Machine) (pins setup.Pins, builtIn bool, err error) {
	d, err := deploy.Load(deploy.Source{Path: c.File, Profile: c.Profile, Exact: true})
	if err != nil {
		return pins, false, err
	}
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return pins, false, err
	}
	standard, err := deploy.DefaultPath()
	return setup.Pins{
		Machine: machine, Cordon: program, Config: cmp.Or(c.File, standard), Profile: c.Profile, StateDir: c.StateDir, Forward: d.Variables(),
	}, c.File == "", err
}

// confining starts a deployment's plugins, and refuses it unless they confine.
func (g *globals) confining(ctx context.Context, opts host.Options) (host.Composition, error) {
	opts.Logger, opts.Seams = g.logger(), []sdk.Seam{sdk.SeamShell, sdk.SeamFS}
	rt, err := host.Open(ctx, opts)
	if err != nil {
		return host.Composition{}, err
	}
	defer g.close(rt)
	c, why := rt.Composition(), ""
	for _, p := range c.Plugins {
		if p.Traits != nil && !p.Traits.Confines {
			why = fmt.Sprintf("its %s plugin %q has no sandbox", p.Seam, p.Name)
		}
	}
	if c.Mode == sdk.DangerFullAccess {
		why = "its mode is " + string(c.Mode)
	}
	if why != "" {
		return c, sdk.NewError(sdk.ErrInvalidConfig, "the deployment %s%s does not confine: %s", sdk.Visible(deploymentName(c)),
			choose(c.Profile == "", "", ", with the profile "+sdk.Visible(c.Profile)+","), why).
			WithFix("edit it, or set the agent up with another --config or --profile")
	}
	return c, nil
}
