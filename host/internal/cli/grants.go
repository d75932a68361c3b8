package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/sdk"
)

const grantForms = `A grant is write:PATH, read:PATH, connect:HOST[:PORT] or connect:SOCKET. To
grant a folder that does not exist yet, end its path with a slash.`

// grantsFlag is a flag that may be repeated.
type grantsFlag struct{ list *[]sdk.Grant }

func (f grantsFlag) String() string { return "" }
func (f grantsFlag) Type() string   { return "GRANT" }

func (f grantsFlag) Set(text string) error {
	g, err := typedGrant(text)
	*f.list = append(*f.list, g)
	return err
}

func grantFlag(cmd *cobra.Command, list *[]sdk.Grant) {
	cmd.Flags().Var(grantsFlag{list}, "grant", "allow write:PATH, read:PATH or connect:HOST[:PORT] for this command only; may be repeated")
}

// typedGrant reads a grant from the command line, where a relative path starts from the current folder.
func typedGrant(text string) (sdk.Grant, error) {
	g, err := sdk.ParseGrant(text)
	if err != nil || grants.IsHost(g) {
		return g, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return "", err
	}
	path, err := grants.Absolute(g.Path(), cwd)
	return sdk.NewGrant(g.Kind(), path), err
}

// holder is the workspace or the session that a command about grants acts on.
type holder struct{ host.SessionOptions }

func (h *holder) flags(cmd *cobra.Command, usage string) {
	workspaceFlag(cmd, &h.Workspace)
	sessionFlag(cmd, &h.ID, usage)
}

func (h holder) options() host.SessionOptions {
	h.Ephemeral, h.Existing = h.ID == "", h.ID != ""
	return h.SessionOptions
}

func (h holder) scope() sdk.Scope {
	if h.ID != "" {
		return sdk.ScopeSession
	}
	return sdk.ScopeWorkspace
}

func (h holder) name(session *host.Session) string {
	return choose(h.ID != "", "the session "+session.ID(), "the workspace "+sdk.Visible(session.Root()))
}

// noSeams starts no plugin. Nil would start all of them.
var noSeams = []sdk.Seam{}

func (g *globals) grantCommand() *cobra.Command {
	var h holder
	var reason string
	cmd := &cobra.Command{
		Use: "grant GRANT...", Short: "Allow a path or a host in this workspace, from now on",
		Long: "Allow a path or a host in this workspace, or in one session, until it is revoked.\n" +
			"A session that is already open gets the grant from its next call.\n\n" + grantForms,
		Example: "  cordon grant write:~/.npm-global --reason 'global npm tools'\n  cordon grant connect:packages.example.com:443 --session review",
		Args:    operands("GRANT..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.withGrants(cmd.Context(), []sdk.Seam{sdk.SeamShell}, h, args, func(session *host.Session, grant sdk.Grant) error {
				held, err := session.Grant(cmd.Context(), grant, h.scope(), reason)
				if err != nil {
					return err
				}
				fmt.Printf("granted %s for %s\n", sdk.Visible(string(held.Grant)), h.name(session))
				if held.Warning != "" {
					notef("warning: %s", sdk.Visible(held.Warning))
				}
				return nil
			})
		},
	}
	h.flags(cmd, "give the grant to this session only, and not to the whole workspace")
	cmd.Flags().StringVar(&reason, "reason", "", "say why the grant is needed; \"cordon grants\" shows the reason")
	return cmd
}

func (g *globals) revokeCommand() *cobra.Command {
	var h holder
	cmd := &cobra.Command{
		Use: "revoke GRANT...", Short: "Take back a grant from this workspace, or from a session",
		Long: `Take back a grant from this workspace, or from one session. A session that is
already open loses the grant from its next call. A command that is already running
keeps the grant until it ends, and Cordon lists such commands.`,
		Args: listedOperand("GRANT...", "grants"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.withGrants(cmd.Context(), noSeams, h, args, func(session *host.Session, grant sdk.Grant) error {
				revoked, err := session.Revoke(cmd.Context(), grant, h.scope())
				if err != nil {
					return err
				}
				fmt.Printf("revoked %s for %s\n", sdk.Visible(string(revoked.Grant)), h.name(session))
				for _, r := range revoked.Running {
					fmt.Printf("%s of the session %s still holds it, until it ends: %.200s\n",
						choose(r.Job != "", sdk.Visible(r.Job), "a command"), sdk.Visible(r.Session), sdk.Visible(r.Command))
				}
				return nil
			})
		},
	}
	h.flags(cmd, "revoke a grant of this session, and not of the workspace")
	return cmd
}

// withGrants checks the form of every argument, and then does something with each until one fails.
func (g *globals) withGrants(ctx context.Context, seams []sdk.Seam, h holder, args []string, do func(*host.Session, sdk.Grant) error) error {
	var list []sdk.Grant
	for _, arg := range args {
		if err := (grantsFlag{&list}).Set(arg); err != nil {
			return usageError{err}
		}
	}
	return g.inspectSession(ctx, seams, h.options(), func(session *host.Session) error {
		defer printNotices(session)
		for _, grant := range list {
			if err := do(session, grant); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *globals) grantsCommand() *cobra.Command {
	var h holder
	var asJSON bool
	cmd := &cobra.Command{
		Use: "grants", Short: "List the grants of this workspace and of its sessions", Args: operands(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			var held []host.HeldGrant
			var err error
			if h.ID != "" {
				err = g.inspectSession(ctx, noSeams, h.options(), func(session *host.Session) (err error) {
					held, err = session.Grants(ctx)
					return err
				})
			} else {
				err = g.withWorkspace(ctx, noSeams, h.Workspace, func(w workspace) (err error) {
					held, err = w.grants(ctx)
					return err
				})
			}
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(append([]host.HeldGrant{}, held...))
			}
			return printGrants(held)
		},
	}
	h.flags(cmd, "list only the grants of this session and of its workspace")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func printGrants(held []host.HeldGrant) error {
	if len(held) == 0 {
		fmt.Println("No grant is held here.")
		return nil
	}
	t := newTable()
	t.row("GRANT", "FOR", "ALLOWED BY", "WHEN", "WHY")
	for _, h := range held {
		holder := choose(h.Session != "", "session "+h.Session, string(h.Scope)) + choose(h.World != "", ", in "+h.World, "")
		t.row(string(h.Grant), holder, h.By+" ("+h.Via+")",
			h.Time.Local().Format(time.DateTime), h.Reason)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	for _, h := range held {
		if h.Problem != "" {
			fmt.Println("Not in force: " + sdk.Visible(h.Problem))
		} else if h.Warning != "" {
			fmt.Printf("Warning for %s: %s\n", sdk.Visible(string(h.Grant)), sdk.Visible(h.Warning))
		}
	}
	return nil
}

// grants returns the workspace's own, and then those of each of its sessions.
func (w workspace) grants(ctx context.Context) ([]host.HeldGrant, error) {
	var all []host.HeldGrant
	err := w.inspect(ctx, "", func(session *host.Session) (err error) {
		all, err = session.Grants(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, info := range w.sessions {
		// A log moves to format version 2 with its first grant, so an older log has no grants. Most logs never get one.
		if info.Version < 2 {
			continue
		}
		if err := w.inspect(ctx, info.ID, func(session *host.Session) error {
			held, err := session.Grants(ctx)
			all = append(all, slices.DeleteFunc(held, func(h host.HeldGrant) bool { return h.Session == "" })...)
			return err
		}); err != nil {
			notef("the grants of the session %s are left out: %v", info.ID, err)
		}
	}
	return all, nil
}
