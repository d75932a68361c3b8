package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

const (
	// questionKey names the one input request of a parked call.
	questionKey = "approval"
	// parkLimit ends a call whose client never comes back with an answer. Nothing else would end it.
	parkLimit = 15 * time.Minute
)

// A flight is one tool call that may span several requests. It is made once, and
// waits in its own goroutine between them, so nothing is logged or run twice.
type flight struct {
	call      host.ToolCall
	cancel    context.CancelFunc
	questions chan question
	result    chan host.Result
	notice    *waiting
}

// A question is a parked call's request for approval.
type question struct {
	state  string
	form   *mcp.ElicitParams
	flight *flight
	answer chan *mcp.ElicitResult
}

// parking holds the open questions. The SDK does not verify that an answer
// belongs to a question, so the request state is a random key, good for one use.
type parking struct {
	lifetime context.Context
	open     sync.Map // request state → question
}

func (s *server) start(ctx context.Context, req *mcp.CallToolRequest, call host.ToolCall, turn *turn, notice *waiting) *mcp.CallToolResult {
	callCtx, cancel := context.WithCancel(s.parked.lifetime)
	f := &flight{call: call, cancel: cancel, questions: make(chan question), result: make(chan host.Result, 1), notice: notice}
	call.Approve = traitsOf(req.ClientInfo()).asker(func(ctx context.Context, form *mcp.ElicitParams) (*mcp.ElicitResult, error) {
		return s.parked.ask(ctx, f, form)
	})
	go func() {
		defer cancel()
		defer func() {
			if cause := recover(); cause != nil {
				f.result <- failure(sdk.ErrInternal, s.panicked(call.Name, cause))
			}
		}()
		f.result <- s.callInTurn(callCtx, call, turn)
	}()
	return s.follow(ctx, req, f)
}

// follow answers the current request with the flight's result, or with its next question.
func (s *server) follow(ctx context.Context, req *mcp.CallToolRequest, f *flight) *mcp.CallToolResult {
	select {
	case q := <-f.questions:
		return &mcp.CallToolResult{RequestState: q.state, InputRequests: mcp.InputRequestMap{questionKey: q.form}}
	case result := <-f.result:
		return s.present(ctx, req, result)
	case <-ctx.Done():
		f.cancel()
		return s.present(ctx, req, <-f.result)
	}
}

func (p *parking) ask(ctx context.Context, f *flight, form *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	q := question{state: rand.Text(), form: form, flight: f, answer: make(chan *mcp.ElicitResult, 1)}
	p.open.Store(q.state, q)
	defer p.open.Delete(q.state)
	expired := time.After(parkLimit)
	for questions := f.questions; ; {
		select {
		case questions <- q:
			questions = nil
		case answer := <-q.answer:
			return answer, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-expired:
			return nil, fmt.Errorf("the MCP client brought no answer within %s", parkLimit)
		}
	}
}

func (s *server) resume(ctx context.Context, req *mcp.CallToolRequest) *mcp.CallToolResult {
	found, ok := s.parked.open.LoadAndDelete(req.Params.RequestState)
	if !ok {
		return s.present(ctx, req, failure(sdk.ErrApprovalUnavailable,
			"this answer belongs to no open request: it came too late, was used before, or was never issued. Nothing ran; call the tool afresh to ask again"))
	}
	q := found.(question)
	if call := q.flight.call; call.Name != req.Params.Name || !sameJSON(call.Arguments, req.Params.Arguments) {
		q.flight.cancel()
		<-q.flight.result
		return s.present(ctx, req, failure(sdk.ErrApprovalUnavailable,
			"this answer was given for a different call. Nothing ran; call the tool afresh to ask again"))
	}
	answer, _ := req.Params.InputResponses[questionKey].(*mcp.ElicitResult)
	q.answer <- answer
	defer reportProgress(ctx, req, q.flight.notice)()
	return s.follow(ctx, req, q.flight)
}

// sameJSON compares two JSON texts by value, because a client may encode the arguments again.
func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
