package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/acp"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/sdk"
)

// acpProxy is one run of `cordon acp`.
type acpProxy struct {
	*globals
	mode            sdk.Mode
	workspace, desk string
}

func (g *globals) acpCommand() *cobra.Command {
	p := &acpProxy{globals: g}
	cmd := &cobra.Command{
		Use:   "acp [flags] -- AGENT...",
		Short: "Give an editor's agent Cordon's tools, over the Agent Client Protocol",
		Long: `Start an agent for an editor, and relay the Agent Client Protocol (ACP) between the
two. The agent gets Cordon's tools, and Cordon's requests for approval appear in
the editor. Cordon turns the agent's own tools off if the agent allows that. The
agent's own process is not confined.`,
		Example: "  cordon acp -- claude-agent-acp",
		Args:    operands("the agent's command, after --..."),
		RunE:    func(cmd *cobra.Command, args []string) error { return p.serve(cmd.Context(), args) },
	}
	cmd.Flags().SetInterspersed(false)
	modeFlag(cmd, &p.mode)
	workspaceFlag(cmd, &p.workspace)
	cmd.Flag("workspace").Usage = "the workspace root (default the folder that the editor names for each session)"
	return cmd
}

func (p *acpProxy) serve(ctx context.Context, agent []string) error {
	surviveBrokenPipe()
	store, err := host.OpenStore("")
	if err != nil {
		return err
	}
	p.desk = rand.Text()
	desk, err := approvalinbox.At(store.Dir()).Desk(p.desk)
	if err != nil {
		return err
	}
	err = acp.Serve(ctx, os.Stdin, os.Stdout, acp.Options{Agent: agent, Server: p.server, Desk: desk, Stderr: os.Stderr, Log: p.logger().Named("acp")})
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		notef("the agent ended with %s", ended)
		return exitStatus(max(ended.ExitCode(), statusFailed))
	}
	return err
}

// server loads the deployment, so that a mistake in it reaches the editor: an agent only logs a server
// that fails. It writes the choices that decide the policy into the server's command line and
// variables, since an agent may start its servers with few variables and in any folder.
func (p *acpProxy) server(ctx context.Context, session, dir string) (acp.Server, error) {
	self, err := os.Executable()
	if err != nil {
		return acp.Server{}, err
	}
	seams := noSeams
	if p.workspace == "" {
		// Only the shell plugin knows whether the editor's folder can be the workspace.
		seams = []sdk.Seam{sdk.SeamShell}
	}
	rt, err := p.open(ctx, host.Options{Seams: seams, Workspace: cmp.Or(p.workspace, dir)})
	if err != nil {
		return acp.Server{}, err
	}
	defer p.close(rt)
	loaded, mode := rt.Composition(), p.mode
	switch {
	case p.workspace != "":
	case rt.PlaceRoot() != "":
		// The editor's folder is on this machine, and the workspace is not.
		loaded.Workspace = rt.PlaceRoot()
	case mode == "" && rt.HoldsHome():
		// An editor with no project open names the home folder.
		mode = sdk.ReadOnly
	}
	argv := []string{self, "mcp", "--keep-cwd", "--desk", p.desk, "--session", session, "--workspace", loaded.Workspace}
	for _, flag := range [][]string{{"--config", loaded.File}, {"--profile", loaded.Profile}, {"--mode", string(mode)}} {
		if flag[1] != "" {
			argv = append(argv, flag...)
		}
	}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name != "HOME" && name != "PATH" && name != "TMPDIR" && !strings.HasPrefix(name, "XDG_") && !policy.Closes(name)
	})
	return acp.Server{Argv: argv, Env: append(env, "CORDON_STATE_DIR="+loaded.StateDir), Root: loaded.Workspace}, nil
}
