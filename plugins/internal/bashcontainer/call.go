package bashcontainer

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/plugins/internal/container"
	"github.com/cordon/cordon/sdk"
)

const (
	// startTimeout is how long the engine has to start a command.
	startTimeout = 30 * time.Second
	// signalTimeout is how long it has to deliver a signal, and then the outcome of a KILL.
	signalTimeout = 10 * time.Second
)

// call is one command in the container.
type call struct {
	container *container.Container
	id        string
	started   <-chan struct{}
	// broken says that the caller no longer takes the output.
	broken <-chan struct{}
	// ended is closed when the engine's client has exited.
	ended chan struct{}
}

// watch stops the command when it must, and returns once it has ended or the engine has stopped responding.
func (c *call) watch(ctx context.Context, timeout time.Duration) (timedOut bool) {
	// Wait for the command to start. Until then there is nothing to signal, and the engine's start-up
	// must not count against the timeout.
	select {
	case <-c.started:
	case <-c.ended:
		return false
	case <-time.After(startTimeout):
		return false
	}

	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}
	signal := "TERM"
	select {
	case <-c.ended:
		return false
	case <-deadline:
		timedOut = true
	case <-ctx.Done():
	case <-c.broken:
		signal = "PIPE"
	}

	// Finding nothing to signal is not a failure: the command has just ended.
	if err := c.script(`sweep "$1" "$2"; exit 0`, signal, c.id); err != nil {
		hclog.Default().Warn("cannot signal a command in the container", "error", err)
	}
	if !c.endsWithin(sdk.StopGrace) && c.kill() == nil {
		c.endsWithin(signalTimeout)
	}
	return timedOut
}

func (c *call) endsWithin(d time.Duration) bool {
	select {
	case <-c.ended:
		return true
	case <-time.After(d):
		return false
	}
}

func (c *call) kill() error { return c.script(`purge "$1"`, c.id) }

func (c *call) script(script string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), signalTimeout)
	defer cancel()
	return container.Run(c.container.Bash(ctx, sweepScript+script, args...))
}
