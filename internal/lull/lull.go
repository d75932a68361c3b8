// Package lull collects a server's garbage after its calls. Left to itself, Go would do that in the middle of one call in six.
package lull

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// delay lets the last reply go, and the next launcher load.
	delay = 6 * time.Millisecond
	// leastGarbage is worth a collection, if it is also a third of what is live. Go itself waits for twice as much or more.
	leastGarbage = 768 << 10
)

var pending atomic.Bool

// Begins is for the end of a call.
func Begins() {
	if !pending.Swap(true) {
		time.AfterFunc(delay, collect)
	}
}

func collect() {
	defer pending.Store(false)
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	if live, all := heap[0].Value.Uint64(), heap[1].Value.Uint64(); all > live+max(leastGarbage, live/3) {
		runtime.GC()
	}
}
