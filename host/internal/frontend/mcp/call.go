package mcp

import (
	"cmp"
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/internal/lull"
	"github.com/cordon/cordon/sdk"
)

// roundTripRevision is the first in which a server sends no requests. It ends a
// call with its questions instead, and the client calls again with the answers.
const roundTripRevision = "2026-07-28"

func (s *server) callTool(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	turn := s.order.claim(req.Extra)
	if question := s.settleRoot(ctx, req); question != nil {
		turn.end()
		return question, nil
	}
	if req.Params.RequestState != "" || len(req.Params.InputResponses) > 0 {
		// The call took its turn in the order with its first request, so this request's turn is not needed.
		defer turn.end()
		return s.resume(ctx, req), nil
	}

	client, notice := traitsOf(req.ClientInfo()), &waiting{}
	defer reportProgress(ctx, req, notice)()
	call := host.ToolCall{Name: req.Params.Name, Arguments: req.Params.Arguments, Images: true, Limit: s.limit(client)}
	call.Asking = func(asked sdk.ApprovalRequest) func() {
		turn.stepAside()
		return s.announce(asked, notice)
	}
	switch {
	case s.opts.Ask != nil:
		call.Approve = s.opts.Ask
	case s.cannotAsk(req):
		call.Approve = pass
	case req.ProtocolVersion() >= roundTripRevision:
		return s.start(ctx, req, call, turn, notice), nil
	default:
		call.Approve = client.asker(elicitThrough(req.Session))
	}
	return s.present(ctx, req, s.callInTurn(ctx, call, turn)), nil
}

func (s *server) limit(client traits) host.TextLimit {
	return host.TextLimit{Bytes: cmp.Or(s.opts.MaxResult, client.result.Bytes), Lines: client.result.Lines}
}

// peer is a request, as far as it describes its sender.
type peer interface {
	ClientInfo() *mcp.Implementation
	ClientCapabilities() *mcp.ClientCapabilities
}

// cannotAsk reports whether this client can show no request for approval at all.
func (s *server) cannotAsk(client peer) bool {
	return s.opts.Ask == nil && (!canElicit(client.ClientCapabilities()) || traitsOf(client.ClientInfo()).formRows == noRows)
}

// callInTurn makes a call once those that it follows have ended, and ends its turn.
func (s *server) callInTurn(ctx context.Context, call host.ToolCall, turn *turn) host.Result {
	defer lull.Await(lull.Collect)
	defer turn.end()
	turn.wait(ctx)
	return s.session.Call(ctx, call)
}

// failure is a tool error that the session had no part in.
func failure(code sdk.Code, message string) host.Result {
	return host.Result{Text: fmt.Sprintf("%s: %s", code, message), Err: &sdk.Error{Code: code, Message: message}}
}

// present turns a result into text for the model and facts for the client, and
// appends the policy context if the model has not had it.
func (s *server) present(ctx context.Context, req *mcp.CallToolRequest, result host.Result) *mcp.CallToolResult {
	out := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.Text}}, IsError: result.Err != nil}
	if image := result.Image(); image != nil {
		out.Content = append(out.Content, &mcp.ImageContent{MIMEType: image.MediaType, Data: image.Data})
	}
	if facts := result.Facts(); len(facts) > 0 {
		out.Meta = mcp.Meta{factsKey: facts}
	}
	for _, notice := range s.session.Notices() {
		s.log.Warn(notice)
	}
	client := traitsOf(req.ClientInfo())
	invitesRetry := len(result.SuggestedGrants()) > 0 || result.Outcome != nil && result.Outcome.Retry != ""
	if invitesRetry && client.hidesProgress && s.cannotAsk(req) {
		// Only the model can tell this client's user of a wait.
		out.Content = append(out.Content, &mcp.TextContent{Text: inboxAdvice})
	}
	// Nobody reads the result of a cancelled call, so the context must wait for the next one.
	if ctx.Err() != nil || !s.roomForContext(ctx, result.Text, s.limit(client)) {
		return out
	}
	policy, err := s.session.PolicyContext(ctx)
	if err != nil {
		s.log.Warn("cannot produce the policy context", "error", err)
	} else if policy != "" {
		out.Content = append(out.Content, &mcp.TextContent{Text: policy})
	}
	return out
}

// roomForContext is false if the context would take a long result over the limit. It then comes with a later one.
func (s *server) roomForContext(ctx context.Context, text string, limit host.TextLimit) bool {
	if limit == (host.TextLimit{}) || limit.Holds(text+text) {
		return true
	}
	status, err := s.session.Status(ctx)
	return err == nil && limit.Holds(text+"\n"+status.Context)
}
