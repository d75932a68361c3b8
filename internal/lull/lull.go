// Package lull puts work after the reply to a call, where it delays nobody.
package lull

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// delay lets the last reply go, and the next launcher load.
	delay = 6 * time.Millisecond
	// leastGarbage is worth a collection, if it is also a third of what is live. Go itself waits for twice as much or more.
	leastGarbage = 768 << 10
)

var waiting struct {
	sync.Mutex
	work []func()
}

// Await is for the end of a call, and does work soon afterwards. The process may exit first.
func Await(work func()) {
	waiting.Lock()
	defer waiting.Unlock()
	if waiting.work = append(waiting.work, work); len(waiting.work) == 1 {
		time.AfterFunc(delay, begin)
	}
}

func begin() {
	waiting.Lock()
	all := waiting.work
	waiting.work = nil
	waiting.Unlock()
	for _, work := range all {
		work()
	}
}

// Collect collects a server's garbage, if there is enough. Left to itself, Go would do that in the middle of one call in six.
func Collect() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	if live, all := heap[0].Value.Uint64(), heap[1].Value.Uint64(); all > live+max(leastGarbage, live/3) {
		runtime.GC()
	}
}
