// Package confined runs one command under a policy: it asks the sandbox seam
// for a runner, starts that under a reaper and the witness, and says what
// happened. The shell plugins and `cordon exec` share it, and so enforce alike.
package confined

import (
	"context"
	"io"
	"os"

	"github.com/cordon/cordon/internal/netproxy"
	"github.com/cordon/cordon/internal/proc"
	"github.com/cordon/cordon/sdk"
)

// Options configure an [Executor].
type Options struct {
	// Witness watches system calls where that is possible.
	Witness bool
	// Bash is bash's absolute path. Scripts need it.
	Bash string
	// Resolver replaces the proxy's name look-ups.
	Resolver netproxy.Resolver
	// Unwitnessed, if set, is told once why the witness cannot be installed.
	Unwitnessed func(error)
}

// Executor runs commands, any number at once.
type Executor struct {
	sandbox sdk.Sandbox
	options Options
	cells   *cells
}

// New returns an executor that confines with sandbox. Without one, it runs only [sdk.DangerFullAccess] calls.
func New(sandbox sdk.Sandbox, options Options) *Executor {
	return &Executor{sandbox: sandbox, options: options, cells: newCells(options)}
}

// Close ends the executor's idle helper processes.
func (e *Executor) Close() error {
	e.cells.close()
	return nil
}

// Run implements [sdk.Shell]'s Run.
func (e *Executor) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	argv, err := commandArgv(cmd, e.options.Bash)
	if err != nil {
		return sdk.Outcome{}, err
	}
	l, err := e.prepare(ctx, cmd, argv, streams.Network)
	if err != nil {
		return sdk.Outcome{}, err
	}
	defer l.release()

	stderr := newErrorOutput(streams.Stderr, l.confinement.FailureRules)
	pipes, err := proc.NewPipes(streams.Stdin, streams.Stdout, stderr)
	if err != nil {
		return sdk.Outcome{}, spawnFailed(err)
	}
	tree, err := l.start(pipes, pipes.Stdio(), streams.Started)
	var exit proc.Exit
	if err == nil {
		exit, err = l.wait(ctx, tree)
	}
	pipes.Close()
	return l.finish(exit, stderr.finish(), err)
}

// Terminal is the stdio that a program keeps under [Executor.Exec].
type Terminal struct {
	Stdin, Stdout, Stderr *os.File
	// Signals are passed on to the program, except those that its terminal has sent it too.
	Signals <-chan os.Signal
	// Started and Network are as in [sdk.Streams].
	Started func(*sdk.Report)
	Network func(sdk.NetworkDecision)
}

// Exec runs cmd.Argv on the caller's own stdio, terminal and process group.
func (e *Executor) Exec(ctx context.Context, cmd sdk.Command, term Terminal) (sdk.Outcome, error) {
	argv, err := terminalArgv(cmd, e.options.Bash)
	if err != nil {
		return sdk.Outcome{}, err
	}
	stdio := []*os.File{term.Stdin, term.Stdout, term.Stderr}
	for _, f := range stdio {
		// Paths from an open folder would start outside the sandbox's mounts.
		if info, err := f.Stat(); err != nil || info.IsDir() {
			return sdk.Outcome{}, sdk.Errorf(sdk.ErrInvalidArgs, "the program's input and output must be open, and not folders; redirect them from a file or a pipe")
		}
	}
	l, err := e.prepare(ctx, cmd, argv, term.Network)
	if err != nil {
		return sdk.Outcome{}, err
	}
	defer l.release()
	l.terminal = true

	foreground := holdForeground()
	defer foreground.restore()
	pipes := &proc.Pipes{}
	tree, err := l.start(pipes, stdio, term.Started)
	var exit proc.Exit
	if err == nil {
		ended := make(chan struct{})
		forwarded := foreground.forward(term.Signals, tree, ended)
		exit, err = l.wait(ctx, tree)
		close(ended)
		<-forwarded
	}
	pipes.Close()
	return l.finish(exit, "", err)
}

// discard lets a nil stream be written to.
func discard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}
