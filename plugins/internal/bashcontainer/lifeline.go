package bashcontainer

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/cordon/cordon/plugins/internal/container"
)

// The second purge catches a command that the engine was still starting.
const lifelineScript = `read -r _ && exit; purge "$1"; sleep 2; purge "$1"`

// lifeline is a process in the container that kills this plugin's commands if
// the plugin dies, which it learns from the end of its input.
type lifeline struct {
	container *container.Container
	// calls is a pattern for the IDs of this plugin's calls.
	calls string

	mu    sync.Mutex
	input io.WriteCloser
	ended chan struct{}
	// users counts the calls that may still have processes.
	users int
}

// acquire makes sure that the lifeline runs, as it does not after the container has restarted.
func (l *lifeline) acquire() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.alive() {
		cmd := l.container.Bash(context.Background(), sweepScript+lifelineScript, l.calls)
		detach(cmd)
		input, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		ended := make(chan struct{})
		l.input, l.ended = input, ended
		go func() {
			defer close(ended)
			_ = cmd.Wait() // The next call starts another.
		}()
	}
	l.users++
	return nil
}

// release ends an acquire, for a call that is known to have left no process.
func (l *lifeline) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
}

func (l *lifeline) alive() bool {
	select {
	case <-l.ended:
		return false
	default:
		return l.ended != nil
	}
}

// close ends the lifeline quietly. If a call is unfinished, it has the lifeline kill the commands first.
func (l *lifeline) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.alive() {
		return
	}
	if l.users == 0 {
		_, _ = io.WriteString(l.input, "\n")
	}
	_ = l.input.Close()
	select {
	case <-l.ended:
	case <-time.After(time.Second):
	}
}
