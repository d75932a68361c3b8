package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/mcp"
	"github.com/cordon/cordon/sdk"
)

func (g *globals) mcpCommand() *cobra.Command {
	var opts host.SessionOptions
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve one session's tools to an MCP client, on stdio",
		Args:  operands(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			surviveBrokenPipe()
			return g.withSession(cmd.Context(), nil, opts, func(session *host.Session) error {
				notef("serving session %s in %s", session.ID(), sdk.Visible(session.Root()))
				return mcp.Serve(cmd.Context(), session, os.Stdin, os.Stdout, g.logger().Named("mcp"))
			})
		},
	}
	modeFlag(cmd, &opts.Mode)
	workspaceFlag(cmd, &opts.Workspace)
	sessionFlag(cmd, &opts.ID, "resume this session, or create it (default a new one)")
	cmd.Flags().BoolVar(&opts.KeepCwd, "keep-cwd", false, "make a cd last from one bash call to the next")
	return cmd
}
