// Package executor runs one command under a policy. It asks the sandbox plugin for a runner, starts the
// runner under a reaper and the witness, and reports what happened. The shell plugins and `cordon exec`
// share this package, and so enforce a policy in the same way.
package executor

import (
	"context"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/internal/executor/process"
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
	// Spare is from [Prestart]. The executor takes it over.
	Spare Spare
}

// Guess is what the first command will probably need. A wrong one costs only time.
type Guess struct {
	ClosedNetwork bool
	// Shipped returns the path of a trusted launcher, or "". That gets a command only if the sandbox names the very same file.
	Shipped func(name string) string
}

// Executor runs commands, any number at once.
type Executor struct {
	sandbox   sdk.Sandbox
	options   Options
	cells     *cells
	answers   answers
	sessions  sessions
	publisher publisher
}

// New returns an executor that confines with sandbox. Without one, it runs only [sdk.DangerFullAccess] calls.
func New(sandbox sdk.Sandbox, options Options) *Executor {
	return &Executor{sandbox: sandbox, options: options, cells: newCells(options)}
}

// Anticipate makes a place for the first command in the background. It must come before any command.
func (e *Executor) Anticipate(guess Guess) { e.cells.anticipate(guess) }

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
	l, err := e.prepare(ctx, cmd, argv, false, streams.Network)
	if err != nil {
		return sdk.Outcome{}, err
	}
	defer l.release()

	toStdout, releaseStdout := impatient(ctx, streams.Stdout)
	defer releaseStdout()
	toStderr, releaseStderr := impatient(ctx, streams.Stderr)
	defer releaseStderr()
	stderr := newErrorOutput(toStderr, l.confinement.FailureRules)
	pipes, err := process.NewPipes(streams.Stdin, toStdout, stderr)
	if err != nil {
		return sdk.Outcome{}, spawnFailed(err)
	}
	stdio := slices.Clone(pipes.Stdio())
	// Relaying doubles the cost of long output, so the command writes straight to the caller's pipe
	// when that is safe. It is safe if no process outlives the call to write to the pipe, and if
	// reading the pipe back could reveal nothing hidden.
	if out, ok := streams.Stdout.(*os.File); ok && l.confined() && !cmd.Policy.Hides() && isPlainPipe(out) {
		stdio[1] = out
	}
	tree, err := l.start(pipes, stdio, streams.Started)
	var exit process.Exit
	if err == nil {
		// Yield, so that the witness can get ready while the runner starts. Waiting for the command at
		// once would keep this processor from the witness.
		runtime.Gosched()
		exit, err = l.wait(ctx, tree)
	}
	pipes.Close()
	outcome, err := l.finish(exit, stderr.finish(), err)
	outcome.OutputError = pipes.OutputError()
	return outcome, err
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
	l, err := e.prepare(ctx, cmd, argv, true, term.Network)
	if err != nil {
		return sdk.Outcome{}, err
	}
	defer l.release()

	foreground := holdForeground()
	defer foreground.restore()
	stdio, pipes, err := term.stdio(l.confined())
	if err != nil {
		return sdk.Outcome{}, err
	}
	tree, err := l.start(pipes, stdio, term.Started)
	var exit process.Exit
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

// stdio returns the program's three descriptors. An open file keeps the mount that it was opened on, so a
// confined program could reopen an input file for writing. Such input is passed through a pipe instead.
func (t Terminal) stdio(confined bool) ([]*os.File, *process.Pipes, error) {
	files, pipes := []*os.File{t.Stdin, t.Stdout, t.Stderr}, &process.Pipes{}
	for i, f := range slices.Backward(files) {
		info, err := f.Stat()
		stored := err == nil && info.Mode().Type()&^fs.ModeDevice == 0 && len(outputPaths(files[i:i+1])) == 0
		switch {
		case err == nil && !confined:
		case err != nil || info.IsDir() || stored && i > 0 && runtime.GOOS == "linux":
			return nil, nil, sdk.Errorf(sdk.ErrInvalidArgs, "the program's input must be a file, a pipe or a terminal, and its outputs open for writing")
		case stored && i == 0:
			if pipes, err = process.NewPipes(f); err != nil {
				return nil, nil, spawnFailed(err)
			}
			files[0] = pipes.Stdio()[0]
		}
	}
	return files, pipes, nil
}

// discard lets a nil stream be written to.
func discard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}
