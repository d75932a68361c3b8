package bashcontainer

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cordon/cordon/plugins/internal/container"
	"github.com/cordon/cordon/sdk"
)

var (
	//go:embed sweep.bash
	sweepScript string
	//go:embed supervise.bash
	superviseScript string
)

// maxArgument is Linux's limit on one argument, whatever the host's own is.
const maxArgument = 128<<10 - 1

type shell struct {
	*container.Container
	// id starts the ID of each call.
	id       string
	lifeline *lifeline
}

func newShell(c *container.Container) *shell {
	id := rand.Text()
	return &shell{Container: c, id: id, lifeline: &lifeline{container: c, calls: id + "*"}}
}

func (s *shell) Close() error {
	s.lifeline.close()
	return nil
}

func (s *shell) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	args, err := supervisorArgs(cmd)
	if err != nil {
		return sdk.Outcome{}, err
	}
	if ctx.Err() != nil {
		return sdk.Outcome{}, sdk.Errorf(sdk.ErrCancelled, "the call was cancelled before its command started")
	}
	if err := s.lifeline.acquire(); err != nil {
		return sdk.Outcome{}, s.spawnError(err)
	}

	started, broken := make(chan struct{}), make(chan struct{}, 2)
	c := &call{container: s.Container, id: s.id + rand.Text(), started: started, broken: broken, ended: make(chan struct{})}
	// The client outlives ctx, to bring the outcome of the command that ctx stops.
	clientCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	client := s.Command(clientCtx, slices.Concat(
		[]string{"env", "CORDON_SUPERVISOR=1", "CORDON_CALL=" + c.id},
		container.BashArgv(sweepScript+superviseScript, args...))...)
	client.WaitDelay = 0 // A slow reader must not lose the end of the output.
	input, err := client.StdinPipe()
	reports := newReportFilter(c.id, &sink{w: streams.Stderr, broken: broken}, func() {
		if streams.Started != nil {
			streams.Started(nil)
		}
		close(started)
	}, func() { _ = input.Close() })
	client.Stdout, client.Stderr = &sink{w: streams.Stdout, broken: broken}, reports
	if err == nil {
		err = client.Start()
	}
	if err != nil {
		s.lifeline.release()
		return sdk.Outcome{}, s.spawnError(err)
	}
	go feed(input, streams.Stdin)

	var clientErr error
	go func() {
		defer close(c.ended)
		clientErr = client.Wait()
		reports.flush()
	}()
	timedOut := c.watch(ctx, cmd.Timeout)
	abandon()
	<-c.ended

	outcome, err := s.outcome(reports, clientErr, cmd.Dir)
	// Without a last report the command may still run. If it cannot be killed now, the lifeline will.
	if err == nil || reports.kind == reportWorkdir || c.kill() == nil {
		s.lifeline.release()
	}
	outcome.TimedOut = timedOut
	return outcome, err
}

// supervisorArgs returns the arguments of supervise.bash. The host's own variables stay on the host.
func supervisorArgs(cmd sdk.Command) ([]string, error) {
	argv := cmd.Argv
	if len(argv) == 0 {
		argv = []string{"bash", "-c", "--", cmd.Script}
	}
	for _, pair := range cmd.Env {
		if strings.Index(pair, "=") < 1 {
			return nil, sdk.Errorf(sdk.ErrInvalidArgs, "the variable %q is not of the form NAME=value", pair)
		}
	}
	args := slices.Concat([]string{cmd.Dir}, cmd.Env, []string{"--"}, argv)
	for _, arg := range args {
		if strings.ContainsRune(arg, 0) {
			return nil, sdk.NewError(sdk.ErrInvalidArgs, "the command holds a NUL byte, which no program can be given").
				WithFix("write it as \\0 in printf")
		}
		if len(arg) > maxArgument {
			return nil, errTooLong()
		}
	}
	return args, nil
}

func errTooLong() error {
	return sdk.NewError(sdk.ErrInvalidArgs,
		"the command is too long for the kernel, which takes at most %d bytes in one argument", maxArgument).
		WithFix("write it to a file and run that")
}

// feed copies a command's input. If Cmd did the copying itself, Cmd.Wait would block on the reader.
func feed(input io.WriteCloser, stdin io.Reader) {
	if stdin != nil {
		_, _ = io.Copy(input, stdin) // A command need not read it all.
	}
	_ = input.Close()
}

func (s *shell) outcome(reports *reportFilter, clientErr error, dir string) (sdk.Outcome, error) {
	code, codeErr := strconv.Atoi(reports.value)
	switch {
	case reports.kind == reportExit && codeErr == nil:
		return sdk.Outcome{ExitCode: code}, nil
	case reports.kind == reportSignal && strings.HasPrefix(reports.value, "SIG"):
		return sdk.Outcome{Signal: sdk.Visible(reports.value)}, nil
	case reports.running:
		return sdk.Outcome{}, sdk.Errorf(sdk.ErrPluginFailed,
			"lost track of the command in the container %q (%v); it may have had effects. Check that the container still runs",
			s.Name(), container.Explain(clientErr, nil))
	case reports.kind == reportWorkdir:
		return sdk.Outcome{}, sdk.NewError(sdk.ErrInvalidWorkdir, "cannot enter %s in the container %q", sdk.Visible(dir), s.Name()).
			WithFix("name a folder that is there. The workspace must be at the same path as on the host")
	default:
		return sdk.Outcome{}, s.spawnError(container.Explain(clientErr, reports.preamble))
	}
}

func (s *shell) spawnError(err error) error {
	if errors.Is(err, syscall.E2BIG) {
		return errTooLong()
	}
	return sdk.NewError(sdk.ErrSpawnFailed, "cannot start the command in the container %q", s.Name()).WithCause(err).
		WithFix("check that the container is running")
}
