package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/frontend/attach"
	"github.com/cordon/cordon/sdk"
)

type runFlags struct {
	session host.SessionOptions
	timeout durationFlag
	json    bool
	grants  []sdk.Grant
	limits  sdk.Limits
}

func (g *globals) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD...",
		Short: "Run one command in the sandbox",
		Long: `Run one command in the sandbox. A single argument is run as a bash script. Several
arguments are run as a program and its arguments.

If the sandbox denies something and you are on a terminal, Cordon offers to run the
command once more, with the grants that it needs. If "cordon session start" has
started a background host for --session, that host runs the command.

The exit status is the command's, 128+n after signal n, 124 after the timeout,
and 125 when Cordon itself refuses or fails.`,
		Example: `  cordon run -- 'git status && make'
  cordon run --mode read-only --json -- go vet ./...`,
		Args: operands("the command, after --..."),
		RunE: func(cmd *cobra.Command, args []string) error { return g.run(cmd.Context(), f, args) },
	}
	cmd.Flags().SetInterspersed(false)
	modeFlag(cmd, &f.session.Mode)
	workspaceFlag(cmd, &f.session.Workspace)
	sessionFlag(cmd, &f.session.ID, "record the command in this session, creating it if it is new; --mode then changes the session's mode")
	grantFlag(cmd, &f.grants)
	limitFlags(cmd, &f.limits)
	cmd.Flags().Var(&f.timeout, "timeout", "stop the command after this long, such as 30s")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as one JSON object, which includes the end of the output")
	return cmd
}

func (g *globals) run(ctx context.Context, f runFlags, args []string) error {
	surviveBrokenPipe()
	// Starting allocates just enough for a first collection, which would delay the command and free little.
	debug.SetGCPercent(200)
	seams := []sdk.Seam{sdk.SeamShell}
	f.session.Ephemeral = f.session.ID == ""
	if !f.session.Ephemeral {
		seams = append(seams, sdk.SeamSnapshot)
	}
	var offer *retryOffer
	if !f.json && canPrompt() {
		offer, seams = &retryOffer{ephemeral: f.session.Ephemeral}, append(seams, sdk.SeamApproval)
	}
	return g.withRunner(ctx, seams, f.session, func(session runner) error {
		dir, err := workdirIn(session.Root())
		if err != nil {
			return err
		}
		command := host.Command{Argv: args, Dir: dir, MaxMode: f.session.Mode, Timeout: time.Duration(f.timeout), Grants: f.grants, Limits: f.limits}
		if len(args) == 1 {
			command.Script, command.Argv = args[0], nil
		}
		if !f.json {
			command.Stdout, command.Stderr = os.Stdout, os.Stderr
		}
		if offer != nil {
			command.Approve = offer.ask
		}
		outcome, err := attempt(ctx, session, command, f.json)
		if err == nil && offer != nil && outcome.Retry != "" && ctx.Err() == nil && canPrompt() {
			outcome, err = offer.make(ctx, session, command, outcome)
		}
		if err != nil {
			return err
		}
		// Cordon stopped the command with TERM, but the caller wants to hear of the signal that it sent.
		if status, ok := interrupted(ctx); ok {
			return status
		}
		if !f.json {
			printSuggestion(outcome)
		}
		return statusOf(outcome)
	})
}

// runner is a session in this process, or one that a host serves.
type runner interface {
	Root() string
	Run(context.Context, host.Command) (*host.Outcome, error)
	Notices() []string
}

// withRunner attaches to the session's host. It starts plugins only if no host has been started.
func (g *globals) withRunner(ctx context.Context, seams []sdk.Seam, opts host.SessionOptions, use func(runner) error) error {
	if !opts.Ephemeral {
		client, err := g.attach(ctx, opts)
		if err == nil {
			defer client.Close()
			return use(client)
		}
		if !errors.Is(err, attach.ErrNoHost) {
			return err
		}
	}
	return g.withSession(ctx, seams, opts, func(session *host.Session) error { return use(session) })
}

// attempt runs the command once, and says what the sandbox did.
func attempt(ctx context.Context, session runner, command host.Command, asJSON bool) (*host.Outcome, error) {
	stdin, release, err := lendStdin()
	if err != nil {
		return nil, err
	}
	command.Stdin = stdin
	outcome, err := session.Run(ctx, command)
	release()
	if err != nil {
		printNotices(session)
		return nil, err
	}
	return outcome, unlessStalled(ctx, func() error {
		printNotices(session)
		if asJSON {
			return printJSON(host.Result{Outcome: outcome}.Facts())
		}
		printMarkers(outcome)
		if outcome.TimedOut {
			notef("timed out after %s", command.Timeout)
		}
		return nil
	})
}

// unlessStalled calls write, and after a signal waits for it only as long as a command is given to end.
func unlessStalled(ctx context.Context, write func() error) error {
	done := make(chan error, 2)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(sdk.StopGrace, func() { done <- nil }) })()
	go func() { done <- write() }()
	return <-done
}

func printMarkers(outcome *host.Outcome) {
	for _, marker := range outcome.Markers {
		fmt.Fprintln(os.Stderr, marker)
	}
}

func printSuggestion(outcome *host.Outcome) {
	var flags []string
	for _, g := range outcome.SuggestedGrants {
		flags = append(flags, "--grant", string(g))
	}
	if len(flags) > 0 {
		notef("to allow that for one command, add %s", sdk.Visible(escalation.Argv(flags)))
	}
}
