// Package watchdog has timers that count only the time during which this
// process was running. An ordinary timer that expires while the process is
// stopped fires the moment it resumes, before anything it waits for had a chance.
package watchdog

import (
	"sync"
	"time"
)

// steps is how many pieces a wait is cut into. However long the process is stopped, that uses up only one piece.
const steps = 10

// AfterFunc calls f in its own goroutine after d, unless stop is called first.
func AfterFunc(d time.Duration, f func()) (stop func()) {
	var (
		mu    sync.Mutex
		timer *time.Timer
		left  = steps
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(d/steps, func() {
		mu.Lock()
		left--
		expired := left == 0
		if left > 0 {
			timer.Reset(d / steps)
		}
		mu.Unlock()
		if expired {
			f()
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		left = -1
		timer.Stop()
	}
}
