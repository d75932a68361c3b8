//go:build linux

package inside

import (
	"os"
	"strconv"
	"sync"
	"time"
)

// activity tells whoever ends an idle place that this one is in use.
type activity struct {
	file string

	mu sync.Mutex
	// running counts the calls in flight, and begun is true if one has begun since the file was last written.
	running        int
	begun, beating bool
}

func newActivity(file string) *activity { return &activity{file: file} }

// begin notes a call, until end is called.
func (a *activity) begin() (end func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running, a.begun = a.running+1, true
	if !a.beating && a.file != "" {
		a.beating = true
		go a.beat()
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.running--
	}
}

func (a *activity) beat() {
	for a.goesOn() {
		// If this fails the place ends early, and the next call says so.
		_ = os.WriteFile(a.file, append(strconv.AppendInt(nil, time.Now().UnixNano(), 10), '\n'), 0o600)
		time.Sleep(time.Second)
	}
}

func (a *activity) goesOn() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.beating, a.begun = a.running > 0 || a.begun, false
	return a.beating
}
