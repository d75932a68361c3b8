package mcp

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host/internal/tools"
)

// order makes the calls that a client sends without waiting take effect in the order sent. The SDK runs
// each request in a goroutine of its own, so a call gets its turn here, as the transport reads it.
//
// A write or an edit follows every earlier file call. A read or a command follows every earlier write
// and edit. Nothing follows a command, which may run for minutes, and the job tools follow nothing.
// Paths play no part, since one file can have many paths.
type order struct {
	mu   sync.Mutex
	line *line
	// open has the turn of each call that awaits its response.
	open map[jsonrpc.ID]*turn
	// unclaimed are the turns that have reached no handler, which is given a request's Extra and not its ID.
	unclaimed map[*mcp.RequestExtra]*turn
}

// line is what a new call may have to follow: the last change, and the reads since.
type line struct {
	change *turn
	reads  []*turn
}

// turn is one call's place in the order. The methods of a nil turn do nothing.
type turn struct {
	order *order
	extra *mcp.RequestExtra
	// line is set for a call that others may follow.
	line  *line
	after []<-chan struct{}
	// done is closed once the call, and all that it follows, have ended.
	done chan struct{}
}

func newOrder() *order {
	return &order{line: &line{}, open: map[jsonrpc.ID]*turn{}, unclaimed: map[*mcp.RequestExtra]*turn{}}
}

// arrive gives a tool call its turn.
func (o *order) arrive(req *jsonrpc.Request) {
	var call struct{ Name string }
	isCall := req.Method == "tools/call" && json.Unmarshal(req.Params, &call) == nil
	o.mu.Lock()
	defer o.mu.Unlock()
	if !isCall || !req.ID.IsValid() || call.Name == tools.JobOutput || call.Name == tools.JobKill || call.Name == tools.JobList {
		return
	}
	t, l := &turn{order: o, extra: &mcp.RequestExtra{}, done: make(chan struct{})}, o.line
	if l.change != nil {
		t.after = append(t.after, l.change.done)
	}
	switch call.Name {
	case tools.Read:
		t.line, l.reads = l, append(slices.DeleteFunc(l.reads, (*turn).ended), t)
	case tools.Bash:
	default: // Every other tool changes files.
		for _, read := range l.reads {
			t.after = append(t.after, read.done)
		}
		t.line, l.change, l.reads = l, t, nil
	}
	req.Extra, o.open[req.ID], o.unclaimed[t.extra] = t.extra, t, t
}

// claim hands a request's turn to its handler, which must end it.
func (o *order) claim(extra *mcp.RequestExtra) *turn {
	o.mu.Lock()
	defer o.mu.Unlock()
	t := o.unclaimed[extra]
	delete(o.unclaimed, extra)
	return t
}

// answered ends the turn of a request that the SDK answered by itself, as it does for an unknown tool.
func (o *order) answered(id jsonrpc.ID) {
	o.mu.Lock()
	t := o.open[id]
	delete(o.open, id)
	o.mu.Unlock()
	if t != nil {
		o.claim(t.extra).end()
	}
}

// wait returns when it is the call's turn, or ctx has ended.
func (t *turn) wait(ctx context.Context) {
	if t == nil {
		return
	}
	for _, earlier := range t.after {
		select {
		case <-earlier:
		case <-ctx.Done():
		}
	}
}

// stepAside lets calls that arrive from now on pass this one, which waits for a person. Those already behind it stay there.
func (t *turn) stepAside() {
	if t == nil {
		return
	}
	t.order.mu.Lock()
	defer t.order.mu.Unlock()
	if t.order.line == t.line {
		t.order.line = &line{}
	}
}

// end does not let later calls pass earlier ones, even if this one was cancelled before its turn.
func (t *turn) end() {
	if t != nil {
		go func() {
			t.wait(context.Background())
			close(t.done)
		}()
	}
}

func (t *turn) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}
