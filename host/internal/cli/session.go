package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

func (g *globals) sessionCommand() *cobra.Command {
	return group("session", "Start, stop, list, inspect, change and remove stored sessions",
		g.sessionStartCommand(), g.sessionStopCommand(), g.sessionHostCommand(),
		sessionListCommand(), g.sessionShowCommand(), g.sessionLogCommand(), g.sessionSetCommand(), g.sessionRemoveCommand())
}

// listedSession is the JSON of `cordon session list`.
type listedSession struct {
	ID       string      `json:"id"`
	Root     string      `json:"root"`
	Parent   string      `json:"parent,omitempty"`
	Created  time.Time   `json:"created,omitzero"`
	Modified time.Time   `json:"modified"`
	Live     bool        `json:"live"`
	Error    string      `json:"error,omitempty"`
	Host     *listedHost `json:"host,omitempty"`
}

func sessionListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "List sessions, most recently used first", Args: operands(),
		RunE: withStore(func(_ context.Context, store *host.Store, _ []string) error {
			sessions, err := store.Sessions()
			if err != nil {
				return err
			}
			if asJSON {
				return printSessionsJSON(store, sessions)
			}
			t := newTable()
			t.row("ID", "STATE", "LAST USED", "ROOT")
			for _, s := range sessions {
				state, root := choose(s.Live, "live", "idle"), s.Root
				if h := hostOf(store, s.ID); h != nil {
					state = choose(h.Running, "hosted", "host-dead")
				}
				if s.Err != nil {
					state, root = "damaged", s.Err.Error()
				}
				t.row(s.ID, state, s.Modified.Local().Format(time.DateTime), root)
			}
			return t.Flush()
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func printSessionsJSON(store *host.Store, sessions []host.SessionInfo) error {
	listed := make([]listedSession, len(sessions))
	for i, s := range sessions {
		listed[i] = listedSession{ID: s.ID, Root: s.Root, Parent: s.Parent, Created: s.Created.UTC(), Modified: s.Modified.UTC(), Live: s.Live}
		listed[i].Host = hostOf(store, s.ID)
		if s.Err != nil {
			listed[i].Error = s.Err.Error()
		}
	}
	return printJSON(listed)
}

func (g *globals) sessionShowCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show [ID]", Short: "Show a session's mode, approval policy and grants, and what set each",
		Args: optionalID, ValidArgsFunction: completeSessions,
		RunE: g.withSessionID(func(cmd *cobra.Command, args []string) error {
			return g.withStoredSession(cmd.Context(), args[0], func(session *host.Session) error {
				return printStatus(cmd.Context(), session)
			})
		}),
	}
}

func (g *globals) sessionSetCommand() *cobra.Command {
	var to host.Switch
	cmd := &cobra.Command{
		Use: "set [ID]", Short: "Change a session's mode or approval policy, from its next call on",
		Args: optionalID, ValidArgsFunction: completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if to == (host.Switch{}) {
				return usagef("nothing to set; give --mode, --approval or --preset")
			}
			id, err := g.sessionID(cmd.Context(), args, "")
			if err != nil {
				return err
			}
			return g.withStoredSession(cmd.Context(), id, func(session *host.Session) error {
				if err := session.Set(cmd.Context(), to); err != nil {
					return err
				}
				printNotices(session)
				return printStatus(cmd.Context(), session)
			})
		},
	}
	modeFlag(cmd, &to.Mode)
	cmd.Flags().Var(parsedFlag[sdk.ApprovalPolicy]{&to.Approval, "POLICY", sdk.ParseApprovalPolicy}, "approval", "whether the session may ask for more access: ask or never")
	completeFlag(cmd, "approval", sdk.ApprovalAsk, sdk.ApprovalNever)
	cmd.Flags().Var(parsedFlag[string]{&to.Preset, "NAME", nonEmpty}, "preset", "set both the mode and the approval policy from this preset")
	return cmd
}

// withStoredSession starts the plugins that hold a session's defaults.
func (g *globals) withStoredSession(ctx context.Context, id string, use func(*host.Session) error) error {
	if id == "" {
		return usagef("ID is empty; `cordon session list` shows the sessions")
	}
	seams := []sdk.Seam{sdk.SeamShell, sdk.SeamApproval, sdk.SeamPresets}
	return g.inspectSession(ctx, seams, host.SessionOptions{ID: id, Existing: true}, use)
}

func printStatus(ctx context.Context, session *host.Session) error {
	status, err := session.Status(ctx)
	if err != nil {
		return err
	}
	t := newTable()
	t.row("session:", session.ID())
	t.row("root:", session.Root())
	if status.Place != "" {
		t.row("place:", status.Place)
	}
	t.row("mode:", choose(status.Confined, fmt.Sprintf("%s, from %s", status.Mode, status.ModeOrigin), "none: the shell does not confine"))
	t.row("approval:", choose(status.Approval != "", fmt.Sprintf("%s, from %s", status.Approval, status.ApprovalOrigin), "none: there is no approval plugin"))
	if status.Preset != "" {
		t.row("preset:", status.Preset)
	}
	held, err := session.Grants(ctx)
	if err != nil {
		notef("%v", err)
	}
	for _, h := range held {
		t.row("grant:", fmt.Sprintf("%s, for the %s%s", h.Grant, h.Scope, choose(h.Problem != "", "; not in force", "")))
	}
	if status.NeedsRestart {
		t.row("server:", restartNeeded)
	}
	if store, err := host.OpenStore(""); err == nil {
		if h := hostOf(store, session.ID()); h != nil {
			t.row("host:", h.String())
		}
	}
	return t.Flush()
}

func (g *globals) sessionLogCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "log [ID]", Short: "Print the events in a session's log", Args: optionalID, ValidArgsFunction: completeSessions,
		RunE: g.withSessionID(withStore(func(ctx context.Context, store *host.Store, args []string) error {
			out := bufio.NewWriter(os.Stdout)
			for event, err := range store.Events(args[0]) {
				switch {
				case err != nil:
				case ctx.Err() != nil:
					err = context.Cause(ctx)
				case asJSON:
					err = writeJSON(out, event)
				default:
					_, err = fmt.Fprintf(out, "%4d  %s  %-17s  %s\n", event.Seq, event.Time.Local().Format(time.DateTime), sdk.Visible(event.Type), event.Summary())
				}
				if err != nil {
					// What comes before the damage is still worth reading.
					_ = out.Flush()
					return err
				}
			}
			return out.Flush()
		})),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each event in full, as one line of JSON")
	return cmd
}

func (g *globals) sessionRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm ID...", Short: "Remove sessions that are not in use, with their saved output, undo records and pods",
		Args: listedOperand("ID...", "session list"), ValidArgsFunction: completeSessions,
		RunE: withStore(func(ctx context.Context, store *host.Store, ids []string) error {
			var errs []error
			for _, id := range ids {
				errs = append(errs, g.removeSession(ctx, store, id))
			}
			return errors.Join(errs...)
		}),
	}
}

// withStore is the body of a command that needs the state folder, and no deployment.
func withStore(run func(ctx context.Context, store *host.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		store, err := host.OpenStore("")
		if err != nil {
			return err
		}
		return run(cmd.Context(), store, args)
	}
}
