// Package cli is the cordon command. It parses flags, calls the host API, and prints the results.
package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
)

// Main runs one command line, and returns the exit status.
func Main(args []string) int {
	root := newRoot()
	root.SetArgs(args)
	ctx, stop := untilSignal(context.Background())
	defer stop()
	cmd, err := root.ExecuteContextC(ctx)
	return conclude(ctx, cmd, args, err)
}

const introduction = `Run a coding agent's commands and file edits in a kernel-enforced sandbox.

Start with "cordon doctor", which checks that the sandbox works on this machine, and
"cordon setup AGENT", which connects an agent to it.

The workspace is the project folder that commands may change. A call is one command
or one use of a file tool, and a session is a series of calls in one workspace. A
grant allows one more path or host. The deployment file holds Cordon's settings.`

// globals are the flags that every command takes.
type globals struct {
	config, profile string
	logLevel        levelFlag
}

func newRoot() *cobra.Command {
	g := &globals{logLevel: levelFlag(hclog.Warn)}
	root := group("cordon", "Run a coding agent's commands and file edits in a kernel-enforced sandbox",
		g.runCommand(), g.execCommand(), g.mcpCommand(), g.acpCommand(), g.checkCommand(), g.doctorCommand(), g.explainCommand(),
		g.sessionCommand(), approvalsCommand(), approveCommand(), rejectCommand(),
		g.changesCommand(), g.undoCommand(), g.statusCommand(), g.grantsCommand(), g.grantCommand(), g.revokeCommand(),
		group("plugin", "Test a plugin", g.pluginTestCommand()), g.agentCommand(), g.gcCommand(), g.initCommand(), g.setupCommand(), versionCommand())
	root.Long = introduction
	root.Version = version.String()
	root.SetVersionTemplate(versionLine())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })

	flags := root.PersistentFlags()
	flags.Var(parsedFlag[string]{&g.config, "FILE", nonEmpty}, "config",
		"the deployment `FILE` (default $CORDON_CONFIG, else cordon/deploy.hcl in your config folder, else built in)")
	flags.Var(parsedFlag[string]{&g.profile, "NAME", nonEmpty}, "profile",
		"the `NAME` of a profile in the deployment file (default $CORDON_PROFILE)")
	flags.Var(&g.logLevel, "log-level", "how much Cordon and its plugins log to stderr: trace, debug, info, warn, error or off")
	_ = root.MarkPersistentFlagFilename("config", "hcl")
	completeFlag(root, "log-level", logLevels...)
	root.InitDefaultCompletionCmd()
	refuseUnknown(root)
	return root
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}

// refuseUnknown fails a misspelt subcommand, which cobra would answer with help and exit status 0.
func refuseUnknown(cmd *cobra.Command) {
	if !cmd.HasSubCommands() {
		return
	}
	cmd.SuggestionsMinimumDistance = 2
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("unknown command %q; did you mean %q?", args[0], near[0])
		}
		return usagef("unknown command %q", args[0])
	}
	for _, sub := range cmd.Commands() {
		refuseUnknown(sub)
	}
}

func (g *globals) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: "cordon", Level: hclog.Level(g.logLevel), Output: os.Stderr})
}

// open loads the deployment that the global flags name.
func (g *globals) open(ctx context.Context, opts host.Options) (*host.Runtime, error) {
	opts.Config, opts.Profile, opts.Logger = g.config, g.profile, g.logger()
	rt, err := host.Open(ctx, opts)
	if err == nil && opts.Session != "" {
		noteRival(rt.Composition(), opts.Session)
	}
	return rt, err
}

// withSession starts the plugins for seams (all of them, for nil), and calls use with one session.
func (g *globals) withSession(ctx context.Context, seams []sdk.Seam, opts host.SessionOptions, use func(*host.Session) error) error {
	return g.lend(ctx, host.Options{Seams: seams}, opts, use)
}

// inspectSession is withSession under the deployment that last served the session, unless a flag names one.
func (g *globals) inspectSession(ctx context.Context, seams []sdk.Seam, opts host.SessionOptions, use func(*host.Session) error) error {
	return g.lend(ctx, host.Options{Seams: seams, Inspect: true}, opts, use)
}

func (g *globals) lend(ctx context.Context, load host.Options, opts host.SessionOptions, use func(*host.Session) error) error {
	load.Workspace, load.Session = opts.Workspace, opts.ID
	rt, err := g.open(ctx, load)
	if err != nil {
		return err
	}
	defer g.close(rt)
	session, err := rt.Session(ctx, opts)
	if err != nil {
		return err
	}
	printNotices(session)
	return use(session)
}

// close only logs a failure: by now the command's own result is what matters.
func (g *globals) close(rt *host.Runtime) {
	if err := rt.Close(); err != nil {
		g.logger().Warn("shutting down", "error", err)
	}
}

func printNotices(session runner) {
	for _, notice := range session.Notices() {
		notef("%s", notice)
	}
}

// notef tells the person something, apart from a command's output.
func notef(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "cordon: "+format+"\n", args...)
}
