package plugin

import (
	"context"
	"os"
	"sync"

	"github.com/cordon/cordon/sdk"
)

// lifeline is the socket that was the plugin's stdin. The host first sends a hello on it, and
// afterwards file descriptors. When it closes, the host is gone.
type lifeline struct {
	cut chan struct{}

	mu sync.Mutex
	// passed holds a channel for each token. Whichever arrives first, the descriptor or the call that
	// needs it, creates the channel.
	passed map[uint64]chan *os.File
}

func (l *lifeline) box(token uint64) chan *os.File {
	l.mu.Lock()
	defer l.mu.Unlock()
	box, second := l.passed[token]
	if second {
		delete(l.passed, token)
	} else {
		box = make(chan *os.File, 1)
		l.passed[token] = box
	}
	return box
}

func (l *lifeline) claim(ctx context.Context, token uint64) (*os.File, error) {
	select {
	case file := <-l.box(token):
		if file != nil {
			return file, nil
		}
	case <-l.cut:
	case <-ctx.Done():
	}
	return nil, sdk.Errorf(sdk.ErrSpawnFailed, "a descriptor that the host sent did not arrive; the plugin may have too many files open")
}
