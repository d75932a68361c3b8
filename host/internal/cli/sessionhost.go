package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/attach"
)

const defaultIdle = 30 * time.Minute

func (g *globals) sessionStartCommand() *cobra.Command {
	var opts host.SessionOptions
	idle := durationFlag(defaultIdle)
	cmd := &cobra.Command{
		Use: "start [ID]", Short: "Start a background host for a session, so that its commands start sooner",
		Long: `Start a host for a session, creating the session if it is new. The host is a Cordon
process that stays in the background with its plugins running. "cordon run --session ID"
then hands its command to the host, and need not start any plugin.

A host that is already running is kept. A host is replaced if it has died, or if its
deployment file or programs have changed.`,
		Args: optionalID, ValidArgsFunction: completeSessions,
		RunE: g.withSessionID(func(cmd *cobra.Command, args []string) error {
			opts.ID = args[0]
			target, err := g.target(opts)
			if err != nil {
				return err
			}
			client, err := attach.Start(cmd.Context(), target, time.Duration(idle), g.hostArgs()...)
			if err != nil {
				return err
			}
			defer client.Close()
			printNotices(client)
			record := client.Record()
			if cmd.Flags().Changed("idle") && record.Idle() != time.Duration(idle) {
				notef("the host was already running, and keeps its own idle limit; stop the host first to change the limit")
			}
			fmt.Printf("session %s has a host: %s\n", opts.ID, listHost(record, true))
			return nil
		}),
	}
	modeFlag(cmd, &opts.Mode)
	workspaceFlag(cmd, &opts.Workspace)
	cmd.Flags().Var(&idle, "idle", "stop the host after this long without a command; 0 means never")
	return cmd
}

func (g *globals) hostArgs() []string {
	return []string{"session", "host", "--log-level=" + g.logLevel.String()}
}

// sessionHostCommand is the process that `session start` leaves running.
func (g *globals) sessionHostCommand() *cobra.Command {
	return &cobra.Command{
		Use: "host", Hidden: true, Args: operands(),
		RunE: func(cmd *cobra.Command, _ []string) error { return attach.Host(cmd.Context(), g.logger()) },
	}
}

func (g *globals) sessionStopCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stop [ID]", Short: "Stop a session's background host, and the commands that it is running",
		Args: optionalID, ValidArgsFunction: completeSessions,
		RunE: g.withSessionID(withStore(func(ctx context.Context, store *host.Store, args []string) error {
			place, err := attach.PlaceOf(store, args[0])
			if err == nil {
				err = place.Stop(ctx)
			}
			if errors.Is(err, attach.ErrNoHost) {
				notef("the session %s has no host", args[0])
				return nil
			}
			return err
		})),
	}
}

func (g *globals) target(opts host.SessionOptions) (attach.Target, error) {
	store, err := host.OpenStore("")
	if err != nil {
		return attach.Target{}, err
	}
	return attach.NewTarget(store, g.config, g.profile, opts)
}

// attach returns [attach.ErrNoHost] if the session has no host. The flags then name the deployment to load instead.
func (g *globals) attach(ctx context.Context, opts host.SessionOptions) (*attach.Client, error) {
	target, err := g.target(opts)
	if err != nil {
		return nil, err
	}
	client, err := attach.Dial(ctx, target)
	if err == nil {
		printNotices(client)
	}
	if errors.Is(err, attach.ErrNoHost) {
		if target, err = target.AfterIdle(); err == nil {
			g.config, g.profile, err = target.File, target.Profile, attach.ErrNoHost
		}
	}
	return client, err
}

// noteRival warns if a session's host serves another deployment than the one that was loaded.
func noteRival(loaded host.Composition, id string) {
	store, err := host.OpenStore(loaded.StateDir)
	if err != nil {
		return
	}
	if place, err := attach.PlaceOf(store, id); err == nil {
		if notice := place.Rival(loaded.File, loaded.Profile); notice != "" {
			notef("%s", notice)
		}
	}
}

// listedHost is a session's host, in the JSON of `cordon session list`.
type listedHost struct {
	Running bool      `json:"running"`
	PID     int       `json:"pid,omitempty"`
	Started time.Time `json:"started,omitzero"`
	IdleMS  int64     `json:"idle_ms"`
}

func listHost(r attach.Record, running bool) *listedHost {
	return &listedHost{Running: running, PID: r.PID, Started: r.Started, IdleMS: r.IdleMS}
}

// hostOf returns nil for a session with no host. A record that cannot be read counts as a dead host,
// because runs are refused in both cases.
func hostOf(store *host.Store, id string) *listedHost {
	place, err := attach.PlaceOf(store, id)
	if err != nil {
		return nil
	}
	record, running, err := place.Look()
	if errors.Is(err, attach.ErrNoHost) {
		return nil
	}
	return listHost(record, running)
}

func (h *listedHost) String() string {
	if !h.Running {
		return "dead; `cordon run` is refused until you run `cordon session start` or `cordon session stop`"
	}
	until := "it is stopped"
	if h.IdleMS > 0 {
		until = "it has been idle for " + (time.Duration(h.IdleMS) * time.Millisecond).String()
	}
	return fmt.Sprintf("process %d, since %s, until %s", h.PID, h.Started.Local().Format(time.DateTime), until)
}
