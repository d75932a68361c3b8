package mcp

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/sdk"
)

const (
	// progressInterval is well under the time after which clients give up on a silent call.
	progressInterval = time.Second
	// inboxInterval is how often a call that is being decided looks for itself in the inbox.
	inboxInterval = 100 * time.Millisecond

	// watchCommand shows a request whole before it takes an answer, which `cordon approve` does not.
	watchCommand = "cordon approvals --watch"
)

// waiting holds what the person should be told of a call, or nil.
type waiting = atomic.Pointer[string]

// announce sets notice for as long as the request is in the inbox. It looks there, since only the approval
// plugin knows whom it asks. The notice starts with the command to run, for a client that shows only one row.
func (s *server) announce(req sdk.ApprovalRequest, notice *waiting) (stop func()) {
	stopLooking := every(inboxInterval, func() {
		if !s.opts.Inbox.Holds(req.ID) {
			notice.Store(nil)
		} else if notice.Load() == nil {
			text := fmt.Sprintf("Approval needed: run `%s` in another terminal. It shows the request whole; "+
				"`cordon approve %[2]s` or `cordon reject %[2]s` also answers it.", watchCommand, req.ID)
			notice.Store(&text)
			s.log.Warn(text)
		}
	})
	return func() { stopLooking(); notice.Store(nil) }
}

// reportProgress tells a client that asked that the call is alive, or what it waits for, until stop is called.
func reportProgress(ctx context.Context, req *mcp.CallToolRequest, notice *waiting) (stop func()) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	began := time.Now()
	return every(progressInterval, func() {
		elapsed := time.Since(began)
		message := fmt.Sprintf("%s has taken %s so far", req.Params.Name, elapsed.Round(time.Second))
		if text := notice.Load(); text != nil {
			message = *text
		}
		if ctx.Err() == nil {
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: elapsed.Seconds(), Message: message})
		}
	})
}

// every calls do at each interval. No call runs once stop has returned: progress after a result is a protocol error to some clients.
func every(interval time.Duration, do func()) (stop func()) {
	finished := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for {
			select {
			case <-finished:
				return
			case <-tick.C:
				do()
			}
		}
	})
	return func() { close(finished); running.Wait() }
}
