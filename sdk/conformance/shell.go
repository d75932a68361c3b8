package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/sdk"
)

// canary is a variable of the plugin's own, which no command may see.
const canary = "CORDON_CONFORMANCE_CANARY"

// heartbeat is a script that lasts some seconds, with a child that appends to a
// file until it is killed, the file's folder goes, or a minute passes.
func heartbeat(seconds int) string {
	return fmt.Sprintf(`while ((SECONDS < 60)) && echo x >>beat; do sleep 0.05; done &
until [ -s beat ]; do sleep 0.01; done; echo beating; while ((SECONDS < %d)); do sleep 0.05; done`, seconds)
}

type shell struct {
	runFunc
	traits sdk.Traits
}

func shellChecks(e runFunc, traits sdk.Traits) []check {
	s := shell{runFunc: e, traits: traits}
	checks := slices.Concat([]check{traitsCheck(traits)}, s.limitChecks(), commandChecks(e), []check{
		{"report", s.report},
		{"full-access", s.fullAccess},
		{"environment", s.environment},
		{"bad-workdir", s.badWorkdir},
		{"bad-command", s.badCommand},
		{"killed", s.killed},
		{"idle-stdin", s.idleStdin},
		{"concurrent", s.concurrent},
		{"timeout", s.timeout},
		{"cancel", s.cancel},
		{"ignored-term", s.ignoredTerm},
	})
	if !traits.Confines {
		return append(checks, notConfining())
	}
	return slices.Concat(checks, confinementChecks(e), networkChecks(e))
}

func traitsCheck(traits sdk.Traits) check {
	return check{"traits", func(context.Context, lab) error {
		if traits.World == "" {
			return errors.New("the world field of its traits is empty")
		}
		return nil
	}}
}

func notConfining() check {
	return check{"confines", func(context.Context, lab) error { return skipped("the plugin says that it does not confine") }}
}

func (s shell) report(ctx context.Context, l lab) error {
	var starts atomic.Int32
	outcome, err := s.runFunc(ctx, l.command("echo to nobody", l.writable()), sdk.Streams{Started: func(*sdk.Report) { starts.Add(1) }})
	err = first(err, want("the number of start notices", starts.Load(), 1), want("having a sandbox report", outcome.Sandbox != nil, s.traits.Confines))
	if err != nil || outcome.Sandbox == nil {
		return err
	}
	return first(want("the report's mode", outcome.Sandbox.Mode, sdk.WorkspaceWrite), want("naming a runner", outcome.Sandbox.Backend != "", true))
}

func (s shell) fullAccess(ctx context.Context, l lab) error {
	_, err := s.succeed(ctx, l, `echo x >"$O/new"`, l.policy(sdk.DangerFullAccess))
	return first(err, holds(l.out("new"), "x\n"))
}

func (s shell) environment(ctx context.Context, l lab) error {
	cmd := l.command(`printf '%s|' "$FROM_HOST" "$ON_TOP" "$`+canary+`" "$PLUGIN_PROTOCOL_VERSIONS"`, l.writable())
	cmd.HostEnv = append(cmd.HostEnv, "FROM_HOST=host", "ON_TOP=host")
	cmd.Env = append(cmd.Env, "ON_TOP=a=b $c\n")
	expected := "|a=b $c\n|||"
	if s.traits.World == sdk.HostWorld || s.traits.Features.Has(sdk.FeaturePlaces) {
		expected = "host" + expected
	}
	r, err := s.run(ctx, cmd, nil)
	return first(err, want("a variable of the host's, one set on top, and two of the plugin's own", r.stdout, expected))
}

func (s shell) badWorkdir(ctx context.Context, l lab) error {
	cmd := l.command(`echo x >"$W/new"`, l.writable())
	cmd.Dir = l.in("missing")
	_, err := s.run(ctx, cmd, nil)
	return first(wantCode("a command in a missing folder", err, sdk.ErrInvalidWorkdir), untouched(l.w))
}

func (s shell) badCommand(ctx context.Context, l lab) error {
	_, err := s.run(ctx, l.command("echo x >new\x00", l.writable()), nil)
	return first(wantCode("a command with a NUL in it", err, sdk.ErrInvalidArgs), untouched(l.w))
}

// killed accepts the exit code 128+n in place of signal n, because some runners pass on nothing more.
func (s shell) killed(ctx context.Context, l lab) error {
	r, err := s.run(ctx, l.command("kill -KILL $$", l.writable()), nil)
	if err == nil && r.Signal != "SIGKILL" && r.ExitCode != 128+9 {
		err = fmt.Errorf("a command that was killed has the signal %q and the exit code %d", r.Signal, r.ExitCode)
	}
	return err
}

func (s shell) idleStdin(ctx context.Context, l lab) error {
	never, end := io.Pipe()
	defer func() { _ = end.Close() }()
	r, err := s.run(ctx, l.command("echo done", l.writable()), never)
	if err := first(err, want("the output with an idle stdin", r.stdout, "done\n")); err != nil {
		return err
	}
	r, err = s.run(ctx, l.command("cat; echo done", l.writable()), nil)
	return first(err, want("the output with no stdin", r.stdout, "done\n"))
}

// concurrent runs two commands that each wait for the other.
func (s shell) concurrent(ctx context.Context, l lab) error {
	var g errgroup.Group
	for _, pair := range [][2]string{{"a", "b"}, {"b", "a"}} {
		g.Go(func() error {
			script := fmt.Sprintf(`echo %[1]s >%[1]s; until [ -s %[2]s ] || ((SECONDS > 20)); do sleep 0.02; done; cat %[2]s`, pair[0], pair[1])
			r, err := s.succeed(ctx, l, script, l.writable())
			return first(err, want("the output", r.stdout, pair[1]+"\n"))
		})
	}
	return g.Wait()
}

func (s shell) timeout(ctx context.Context, l lab) error {
	cmd := l.command(heartbeat(8), l.writable())
	cmd.Timeout = time.Second
	r, err := s.run(ctx, cmd, nil)
	return first(err, want("timed out", r.TimedOut, true), stopped(l))
}

// cancel also proves that output is streamed: it cancels on seeing some.
func (s shell) cancel(ctx context.Context, l lab) error {
	outcome, err := s.cancelOnOutput(ctx, l, `trap 'echo x >cleaned; exit 1' TERM; `+heartbeat(60))
	if err == nil && holds(l.in("cleaned"), "x\n") != nil {
		err = errors.New("the command was not given TERM and time to clean up")
	}
	return first(err, want("timed out", outcome.TimedOut, false), stopped(l))
}

func (s shell) ignoredTerm(ctx context.Context, l lab) error {
	_, err := s.cancelOnOutput(ctx, l, `trap '' TERM; `+heartbeat(60))
	return first(err, stopped(l))
}

func (s shell) cancelOnOutput(ctx context.Context, l lab, script string) (sdk.Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return s.runFunc(ctx, l.command(script, l.writable()), sdk.Streams{Stdout: onWrite(cancel)})
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

// stopped returns an error if the heartbeat script is still running.
func stopped(l lab) error {
	size := func() int64 {
		info, err := os.Stat(l.in("beat"))
		if err != nil {
			return 0
		}
		return info.Size()
	}
	before := size()
	time.Sleep(300 * time.Millisecond)
	if size() != before {
		return errors.New("a process that the command started still runs after the call has ended")
	}
	return nil
}
