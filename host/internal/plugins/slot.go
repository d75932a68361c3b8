package plugins

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/internal/protocol/client"
	"github.com/cordon/cordon/sdk"
)

const (
	firstBackOff = 100 * time.Millisecond
	maxBackOff   = 10 * time.Second
	// steadyAfter is how long a plugin must stay up before the back-off for restarting it is reset.
	steadyAfter = 10 * time.Second
	// maxHold is the longest back-off that a call waits out. During a longer one it is refused at once.
	maxHold = 2 * time.Second
)

// backOff is the wait before a restart, after that many restarts in a row.
func backOff(restarts int) time.Duration {
	if restarts == 0 {
		return 0
	}
	return min(firstBackOff<<min(restarts-1, 16), maxBackOff)
}

// slot holds one plugin's current process, which is replaced at each restart.
type slot struct {
	set    *Set
	plugin *deploy.Plugin
	wanted atomic.Bool
	// first is written while the set starts, and only read afterwards.
	first facts

	mu      sync.Mutex
	process *client.Process
	// refusal, if not nil, is what calls get. With neither it nor a live process, they wait.
	refusal error
	// changed is closed, and replaced, when either of the above changes.
	changed chan struct{}
}

func (s *slot) fill(process *client.Process, refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process, s.refusal = process, refusal
	close(s.changed)
	s.changed = make(chan struct{})
}

// live returns the process to make a call on. It waits for a restart that is
// under way, which is safe because nothing has been sent yet.
func (s *slot) live(ctx context.Context) (*client.Process, error) {
	for {
		s.mu.Lock()
		process, refusal, changed := s.process, s.refusal, s.changed
		s.mu.Unlock()
		switch {
		case s.set.life.Err() != nil:
			return nil, sdk.Errorf(sdk.ErrPluginFailed, "the plugin %q has been shut down; nothing ran", s.plugin.Name)
		case refusal != nil:
			return nil, refusal
		case process != nil && process.Alive():
			return process, nil
		}
		select {
		case <-changed:
		case <-s.set.life.Done():
		case <-ctx.Done():
			return nil, sdk.Errorf(sdk.ErrCancelled, "the call was cancelled while the plugin %q was starting; nothing ran", s.plugin.Name)
		}
	}
}

// supervise replaces the process whenever it ends, until ctx does.
func (s *slot) supervise(ctx context.Context) {
	logger := s.set.opts.Logger
	process, restarts := s.process, 0
	for {
		born := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-process.Done():
		}
		if time.Since(born) >= steadyAfter {
			restarts = 0
		}
		cause := process.Err()
		logger.Warn("restarting a plugin", "plugin", s.plugin.Name, "after", backOff(restarts), "cause", cause)
		process.Close()

		for failed := false; ; failed = true {
			wait := backOff(restarts)
			restarts++
			if failed || wait > maxHold {
				s.fill(nil, sdk.Errorf(sdk.ErrPluginFailed, "the plugin %q is down, so nothing ran; it is restarted within %v. The cause: %v", s.plugin.Name, wait, cause))
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			if process, cause = s.restart(ctx); cause == nil {
				break
			}
			if ctx.Err() == nil {
				logger.Error("could not restart a plugin", "plugin", s.plugin.Name, "cause", cause)
			}
		}
		s.fill(process, nil)
	}
}

// restart goes through all of loading again, checksum included, since the program may have been replaced.
func (s *slot) restart(ctx context.Context) (*client.Process, error) {
	process, problems := s.start(ctx)
	if process == nil {
		return nil, s.set.deployment.Fail(problems)
	}
	now := facts{description: process.Describe()}
	what := s.first.differsInNeeds(now)
	if what == "" {
		if problems = s.configure(ctx, process, &now, false); len(problems) == 0 {
			what = s.first.differsInEffect(now)
		}
	}
	if what != "" {
		problems = s.plugin.Problem("", fmt.Sprintf("The plugin %q has changed %s", s.plugin.Name, what), "Restart Cordon to use this version of it.")
	}
	if len(problems) > 0 {
		process.Close()
		return nil, s.set.deployment.Fail(problems)
	}
	return process, nil
}

func (f facts) differsInNeeds(now facts) string {
	if !slices.Equal(f.description.Requires, now.description.Requires) {
		return "what it requires"
	}
	return ""
}

// differsInEffect names a change to something that the host has already acted on.
func (f facts) differsInEffect(now facts) string {
	switch {
	case f.traits != now.traits:
		return "whether it confines, the file system that it works on, or its features"
	case f.approval != now.approval:
		return "its default approval policy"
	}
	for _, program := range now.programs {
		if !slices.Contains(f.programs, program) {
			return "the programs that it starts: " + program + " has not been protected"
		}
	}
	return ""
}

func (s *slot) close() {
	s.mu.Lock()
	process := s.process
	s.mu.Unlock()
	if process != nil {
		process.Close()
	}
}
