package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// workspace is the root that a command typed here would run in, with its stored sessions, most recently used first.
type workspace struct {
	rt       *host.Runtime
	root     string
	sessions []host.SessionInfo
}

// withWorkspace loads the deployment, which has a say in the root unless dir names it.
func (g *globals) withWorkspace(ctx context.Context, seams []sdk.Seam, dir string, use func(workspace) error) error {
	rt, err := g.open(ctx, host.Options{Seams: seams, Workspace: dir, Inspect: true})
	if err != nil {
		return err
	}
	defer g.close(rt)
	store, err := host.OpenStore("")
	if err != nil {
		return err
	}
	all, err := store.Sessions()
	if err != nil {
		return err
	}
	root := rt.Composition().Workspace
	return use(workspace{rt, root, slices.DeleteFunc(all, func(s host.SessionInfo) bool { return s.Root != root })})
}

// inspect calls use with a stored session or, for an empty ID, with a session that has the settings of a new one.
func (w workspace) inspect(ctx context.Context, id string, use func(*host.Session) error) error {
	session, err := w.rt.Session(ctx, host.SessionOptions{ID: id, Existing: id != "", Ephemeral: id == ""})
	if err != nil {
		return err
	}
	return errors.Join(use(session), session.Close())
}

// latest returns the ID of the session that was used last, or "". A subagent's session does not count.
func (w workspace) latest() string {
	if i := slices.IndexFunc(w.sessions, func(s host.SessionInfo) bool { return s.Parent == "" }); i >= 0 {
		return w.sessions[i].ID
	}
	return ""
}

// optionalID takes a session's ID, or no argument.
func optionalID(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return operands("ID")(cmd, args)
}

// sessionID returns the argument, or else the latest session of the workspace.
func (g *globals) sessionID(ctx context.Context, args []string, dir string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	return g.latestSession(ctx, dir, "missing ID, and the workspace %s has no session; `cordon session list` shows the sessions of every workspace")
}

// latestSession returns the latest session of the workspace. If there is none, the error is the format none with the workspace's root.
func (g *globals) latestSession(ctx context.Context, dir, none string) (id string, err error) {
	err = g.withWorkspace(ctx, noSeams, dir, func(w workspace) error {
		if id = w.latest(); id == "" {
			return usagef(none, sdk.Visible(w.root))
		}
		notef("using %s, the latest session of %s", id, sdk.Visible(w.root))
		return nil
	})
	return id, err
}

// withSessionID is the body of a command whose ID may be left out.
func (g *globals) withSessionID(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		dir := ""
		if flag := cmd.Flags().Lookup("workspace"); flag != nil {
			dir = flag.Value.String()
		}
		id, err := g.sessionID(cmd.Context(), args, dir)
		if err != nil {
			return err
		}
		return run(cmd, []string{id})
	}
}
