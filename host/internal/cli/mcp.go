package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/mcp"
	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/sdk"
)

// deskLimit ends a request that an editor never answers.
const deskLimit = time.Hour

// mcpServer is one run of `cordon mcp`.
type mcpServer struct {
	*globals
	opts      host.SessionOptions
	maxResult int
	// desk names the inbox that `cordon acp` watches.
	desk string

	rt      *host.Runtime
	session *host.Session
}

func (g *globals) mcpCommand() *cobra.Command {
	m := &mcpServer{globals: g}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve Cordon's shell and file tools to an MCP client, on stdio",
		Args:  operands(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("max-result") && m.maxResult < host.MinTextBytes {
				return usagef("--max-result must be at least %d, to leave room for the sandbox's own lines", host.MinTextBytes)
			}
			return m.serve(cmd.Context())
		},
	}
	modeFlag(cmd, &m.opts.Mode)
	workspaceFlag(cmd, &m.opts.Workspace)
	sessionFlag(cmd, &m.opts.ID, "resume this session, or create it if it is new (default a new session)")
	cmd.Flags().BoolVar(&m.opts.KeepCwd, "keep-cwd", false, "keep the working folder from one bash call to the next")
	cmd.Flags().IntVar(&m.maxResult, "max-result", 0, "keep a result's text within this many `BYTES` (default the client's limit, if it is known)")
	cmd.Flags().StringVar(&m.desk, "desk", "", "")
	_ = cmd.Flags().MarkHidden("desk")
	return cmd
}

func (m *mcpServer) serve(ctx context.Context) (err error) {
	surviveBrokenPipe()
	if m.rt, err = m.open(ctx, host.Options{Workspace: m.opts.Workspace, Session: m.opts.ID, ForAgent: m.desk != ""}); err != nil {
		return err
	}
	defer func() { m.close(m.rt) }()
	opts := mcp.Options{Log: m.logger().Named("mcp"), Inbox: approvalinbox.At(m.rt.Composition().StateDir), MaxResult: m.maxResult}
	if m.desk != "" {
		desk, err := opts.Inbox.Desk(m.desk)
		if err != nil {
			return err
		}
		opts.Ask = askAt(desk)
	}
	if err := m.begin(ctx); err != nil {
		return err
	}
	if _, stray := m.session.Stray(); stray {
		opts.Move = m.move
	}
	return mcp.Serve(ctx, m.session, os.Stdin, os.Stdout, opts)
}

func (m *mcpServer) begin(ctx context.Context) (err error) {
	if m.session, err = m.rt.Session(ctx, m.opts); err != nil {
		return err
	}
	printNotices(m.session)
	notef("serving session %s in %s", m.session.ID(), sdk.Visible(m.session.Root()))
	return nil
}

// move starts the session anew in dir, under the same ID. The plugins start anew too, since they are told the root.
func (m *mcpServer) move(ctx context.Context, dir string) (mcp.Session, error) {
	rt, err := m.open(ctx, host.Options{Workspace: dir, ForAgent: m.desk != ""})
	if err != nil {
		return nil, err
	}
	kept, stray := m.session.Stray()
	if !stray || rt.HoldsHome() {
		m.close(rt)
		if stray {
			return nil, fmt.Errorf("%s is the home folder or above it; name the project with --workspace", sdk.Visible(dir))
		}
		return nil, errors.New("the session has already been used, or its settings changed, so its workspace cannot change; name the project with --workspace")
	}
	m.close(m.rt)
	m.rt, m.opts.ID, m.opts.Workspace, m.opts.Mode = rt, m.session.ID(), dir, kept.Mode
	store, err := host.OpenStore("")
	if err == nil {
		err = store.Remove(m.opts.ID)
	}
	if err == nil {
		err = m.begin(ctx)
	}
	return m.session, err
}

// askAt leaves each request on a desk. A request that is removed unanswered counts as dismissed, and is
// not passed to another answerer.
func askAt(desk approvalinbox.Inbox) sdk.Asker {
	return func(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
		verdict, err := desk.Wait(ctx, req, deskLimit)
		if err == nil && verdict == sdk.Unavailable {
			return sdk.Cancelled, nil
		}
		return verdict, err
	}
}
