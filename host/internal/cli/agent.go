package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/claude"
	"github.com/cordon/cordon/host/internal/frontend/opencode"
	"github.com/cordon/cordon/host/internal/frontend/own"
	"github.com/cordon/cordon/sdk"
)

// agentCommand holds what the launchers of `cordon setup` run, for an agent that keeps its own tools.
func (g *globals) agentCommand() *cobra.Command {
	cmd := group("agent", "Serve an agent's own tools",
		g.agentShell("claude-shell", claude.Shell),
		g.agentHook("claude-hook", "PREFIX", func(ctx context.Context, hosts own.Hosts, prefix string) error {
			return claude.Hook(ctx, hosts, prefix, os.Stdin, os.Stdout)
		}),
		g.agentShell("opencode-shell", opencode.Shell),
		g.agentHook("opencode-hook", "PROJECT", func(ctx context.Context, hosts own.Hosts, project string) error {
			return opencode.Hook(ctx, hosts, project, os.Stdin, os.Stdout)
		}))
	cmd.Hidden = true
	return cmd
}

func (g *globals) agentHook(name, operand string, serve func(context.Context, own.Hosts, string) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " -- " + operand, Args: operands(operand),
		RunE: withStore(func(ctx context.Context, store *host.Store, args []string) error {
			return serve(ctx, own.Hosts{Store: store, Config: g.config, Profile: g.profile, Args: g.hostArgs()}, args[0])
		}),
	}
}

func (g *globals) agentShell(name string, run func(context.Context, own.Hosts, string) (*host.Outcome, error)) *cobra.Command {
	return g.agentHook(name, "SCRIPT", func(ctx context.Context, hosts own.Hosts, script string) error {
		surviveBrokenPipe()
		outcome, err := run(ctx, hosts, script)
		if err != nil {
			notef("%s: %s", sdk.CodeOf(err), err)
			return exitStatus(statusRefused)
		}
		if status, ok := interrupted(ctx); ok {
			return status
		}
		return statusOf(outcome)
	})
}
