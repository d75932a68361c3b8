package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/agenthome"
	"github.com/cordon/cordon/sdk"
)

func (g *globals) execCommand() *cobra.Command {
	opts := host.SessionOptions{Ephemeral: true}
	var writable []string
	var program host.Program
	cmd := &cobra.Command{
		Use:   "exec [flags] -- ARGV...",
		Short: "Run an interactive program, such as a whole agent, in the sandbox",
		Long: `Run a whole program, such as an agent or an interactive shell, in the sandbox. The
program keeps this terminal and Cordon's standard streams. The exit statuses are
the same as for "cordon run".`,
		Example: "  cordon exec --agent claude -- claude\n  cordon exec --rw ~/.cache/tool -- bash",
		Args:    operands("the program, after --..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.exec(cmd.Context(), opts, writable, program, args)
		},
	}
	cmd.Flags().SetInterspersed(false)
	modeFlag(cmd, &opts.Mode)
	workspaceFlag(cmd, &opts.Workspace)
	grantFlag(cmd, &program.Grants)
	limitFlags(cmd, &program.Limits)
	known := func(name string) (string, error) {
		_, err := agenthome.Named(name)
		return name, err
	}
	cmd.Flags().Var(parsedFlag[string]{&program.Agent, "NAME", known}, "agent",
		"the program is this agent, and gets its API key and a private home folder: "+strings.Join(agenthome.Names(), ", "))
	completeFlag(cmd, "agent", agenthome.Names()...)
	cmd.Flags().StringArrayVar(&writable, "rw", nil, "also let the program write under `PATH`; may be repeated")
	return cmd
}

func (g *globals) exec(ctx context.Context, opts host.SessionOptions, writable []string, program host.Program, argv []string) error {
	program.Argv = argv
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	for _, path := range writable {
		if _, err := os.Stat(path); err != nil {
			return usagef("--rw needs a path that exists: %w", err)
		}
		abs, err := absolute(path)
		if err != nil {
			return err
		}
		program.Writable = append(program.Writable, abs)
	}
	return g.withSession(ctx, []sdk.Seam{sdk.SeamSandbox}, opts, func(session *host.Session) (err error) {
		if program.Dir, err = workdirIn(session.Root()); err != nil {
			return err
		}
		program.Signals = catch(slices.Concat(stopSignals, userSignals)...)
		program.Started = func(report *sdk.Report) {
			// An agent that cannot reach its model tries for minutes, so the person must hear why now.
			printNotices(session)
			printGaps(report)
		}
		if status, ok := interrupted(ctx); ok {
			return status
		}
		// From here on, what a signal means is for the program to decide.
		outcome, err := session.Exec(context.WithoutCancel(ctx), program)
		printNotices(session)
		if err != nil {
			return err
		}
		printMarkers(outcome)
		printSuggestion(outcome)
		return statusOf(outcome)
	})
}

// printGaps prints the gaps before the program starts, since exec has no result in which to report them.
func printGaps(report *sdk.Report) {
	if report != nil && len(report.Gaps) > 0 {
		notef("partial enforcement under %s; gaps: %s", cmp.Or(report.Backend, string(report.Mode)), joinGaps(report.Gaps))
	}
}

func joinGaps(gaps []sdk.Gap) string {
	names := make([]string, len(gaps))
	for i, gap := range gaps {
		names[i] = sdk.Visible(string(gap))
	}
	return strings.Join(names, ", ")
}

// absolute does not clean the path: ".." means something else after a symbolic link.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	cwd, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("cannot resolve %s: %w", sdk.Visible(path), err)
	}
	return cwd + string(filepath.Separator) + path, nil
}
