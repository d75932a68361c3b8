package sandboxlocal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/sdk"
)

// probePolicy grants nothing, so that a probe can show that writing is refused.
var probePolicy = sdk.Policy{Mode: sdk.ReadOnly, Root: "/", Network: sdk.Network{Mode: sdk.NetworkAllow}}

// probeScript really tries to make a file. BusyBox's `test -w` reads only the mode bits.
const probeScript = `if true 2>/dev/null >"$1"; then echo open; else echo confined; fi`

// The ways in which a probe fails, besides a [complaint].
var (
	errTimedOut   = errors.New("its probe did not finish within probe_timeout")
	errUnconfined = errors.New("it ran a command without confining it")
	errRanNothing = errors.New("it exited without running the command")
)

// complaint is the first line of error output of a runner that started and then failed.
type complaint string

func (c complaint) Error() string { return string(c) }

// prober runs a probe to its end, or until ctx ends.
type prober func(ctx context.Context, spec process.Spec) (process.Exit, error)

// probeConfinement has a runner, whose argv ends with "--", confine a command that writes to the one
// folder that anybody can write to. The files become the runner's descriptors from 3 on.
func probeConfinement(ctx context.Context, run prober, runner []string, files ...*os.File) error {
	target := "/tmp/cordon-probe-" + rand.Text()
	out, err := runProbe(ctx, run, slices.Concat(runner, []string{"/bin/sh", "-c", probeScript, "probe", target}), files...)
	switch {
	case os.Remove(target) == nil, out == "open":
		return errUnconfined
	case err == nil && out != "confined":
		return errRanNothing
	}
	return err
}

// runProbe returns what a probe printed.
func runProbe(ctx context.Context, run prober, argv []string, files ...*os.File) (string, error) {
	var stdout, stderr bytes.Buffer
	pipes, err := process.NewPipes(nil, &stdout, &stderr)
	if err != nil {
		return "", err
	}
	exit, err := run(ctx, process.Spec{
		// A launcher in Go starts sooner with one processor, as it has when it is on standby.
		Argv: argv, Dir: "/", Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LC_ALL=C", "GOMAXPROCS=1"},
		Files: slices.Concat(pipes.Stdio(), files), Contain: true,
	})
	pipes.Close()
	line, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
	switch {
	case ctx.Err() != nil:
		return "", errTimedOut
	case err != nil:
		return "", fmt.Errorf("cannot run %s: %w", argv[0], err)
	case exit.Code == 0 && exit.Signal == 0:
		return strings.TrimSpace(stdout.String()), nil
	case line != "":
		return "", complaint(line)
	case exit.Signal != 0:
		return "", fmt.Errorf("it was killed by %s", process.SignalName(exit.Signal))
	}
	return "", fmt.Errorf("it exited with status %d", exit.Code)
}

// runToEnd kills a probe when ctx ends. A probe has nothing to tidy, so it gets no grace.
func runToEnd(ctx context.Context, start process.Starter, spec process.Spec) (process.Exit, error) {
	tree, err := start(spec)
	if err != nil {
		return process.Exit{}, err
	}
	killed := make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		tree.Signal(syscall.SIGKILL)
		close(killed)
	})
	exit, err := tree.Wait()
	if !disarm() {
		<-killed
	}
	return exit, err
}
