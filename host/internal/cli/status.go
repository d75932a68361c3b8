package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

const (
	// maxStatusSessions bounds the idle sessions that are shown. Every live session is shown.
	maxStatusSessions = 5
	maxStatusDenials  = 10
)

// overview is the JSON of `cordon status`.
type overview struct {
	Workspace string `json:"workspace"`
	// Mode is that of a new session.
	Mode     sdk.Mode         `json:"mode"`
	Sessions []sessionStatus  `json:"sessions"`
	Older    int              `json:"older_sessions"`
	Grants   []host.HeldGrant `json:"grants"`
	Denials  []pastDenial     `json:"denials"`
}

type sessionStatus struct {
	ID           string    `json:"id"`
	Live         bool      `json:"live"`
	Modified     time.Time `json:"modified"`
	Mode         sdk.Mode  `json:"mode,omitempty"`
	NeedsRestart bool      `json:"needs_restart"`
	Error        string    `json:"error,omitempty"`
}

type pastDenial struct {
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	Op      sdk.Op    `json:"op"`
	Path    string    `json:"path"`
}

func (g *globals) statusCommand() *cobra.Command {
	var dir string
	var asJSON bool
	cmd := &cobra.Command{
		Use: "status", Short: "Show this workspace's sessions, mode, grants and latest denials", Args: operands(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return g.withWorkspace(cmd.Context(), noSeams, dir, func(w workspace) error {
				o, err := g.overview(cmd.Context(), w)
				switch {
				case err != nil:
					return err
				case asJSON:
					return printJSON(o)
				}
				return o.print()
			})
		},
	}
	workspaceFlag(cmd, &dir)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func (g *globals) overview(ctx context.Context, w workspace) (overview, error) {
	o := overview{Workspace: w.root, Sessions: []sessionStatus{}, Denials: []pastDenial{}}
	err := w.inspect(ctx, "", func(session *host.Session) error {
		status, err := session.Status(ctx)
		o.Mode = status.Mode
		return err
	})
	if err != nil {
		return o, err
	}
	held, err := w.grants(ctx)
	if err != nil {
		notef("%v", err)
	}
	o.Grants = append([]host.HeldGrant{}, held...)
	for i, info := range w.sessions {
		if i >= maxStatusSessions && !info.Live {
			o.Older++
			continue
		}
		s := sessionStatus{ID: info.ID, Live: info.Live, Modified: info.Modified.UTC()}
		// Each session is judged by the deployment that served it.
		if err := g.inspectSession(ctx, noSeams, host.SessionOptions{ID: info.ID, Existing: true}, func(session *host.Session) error {
			status, err := session.Status(ctx)
			if err != nil {
				return err
			}
			s.Mode, s.NeedsRestart = status.Mode, status.NeedsRestart
			denials, err := session.Denials(ctx)
			for _, d := range denials {
				o.Denials = append(o.Denials, pastDenial{info.ID, d.Time, d.Op, d.Path})
			}
			return err
		}); err != nil {
			s.Error = err.Error()
		}
		o.Sessions = append(o.Sessions, s)
	}
	slices.SortStableFunc(o.Denials, func(a, b pastDenial) int { return b.Time.Compare(a.Time) })
	o.Denials = o.Denials[:min(len(o.Denials), maxStatusDenials)]
	return o, nil
}

const restartNeeded = "its deployment file has changed, so a restart is needed"

func (o overview) print() error {
	t := newTable()
	t.row("workspace:", o.Workspace)
	t.row("mode:", string(o.Mode)+", for a new session")
	t.row()
	if len(o.Sessions) == 0 {
		t.row("No session has run here.")
	} else {
		t.row("SESSION", "STATE", "LAST USED", "MODE")
	}
	for _, s := range o.Sessions {
		t.row(s.ID, choose(s.Live, "live", "idle"), s.Modified.Local().Format(time.DateTime),
			choose(s.Error != "", s.Error, string(s.Mode))+choose(s.NeedsRestart, "; "+restartNeeded, ""))
	}
	if o.Older > 0 {
		t.row(fmt.Sprintf("`cordon session list` shows %d more.", o.Older))
	}
	t.row()
	if err := t.Flush(); err != nil {
		return err
	}
	if err := printGrants(o.Grants); err != nil || len(o.Denials) == 0 {
		return err
	}
	t.row()
	t.row("DENIED", "SESSION", "WHEN")
	for _, d := range o.Denials {
		t.row(string(d.Op)+" "+d.Path, d.Session, d.Time.Local().Format(time.DateTime))
	}
	return t.Flush()
}
