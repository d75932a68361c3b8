package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

const (
	rejectDecision = "reject"
	inboxDecision  = "send-to-inbox"

	// glance is less than a person needs to read a request, and far more than a client with nobody at it needs to dismiss one.
	glance = 2 * time.Second
)

// lastLine lets a person whose terminal is smaller than was assumed see that a prompt is cut.
const (
	lastLine  = "[end of request]"
	firstLine = "Reject unless you can read down to the line " + lastLine + "."
)

func decisionFor(scope sdk.Scope) string { return "allow-" + string(scope) }

var decisionMeans = map[sdk.Scope]string{
	sdk.ScopeOnce:      "allow-once runs this one call with the wider permissions; nothing is remembered.",
	sdk.ScopeSession:   "allow-session also keeps the grants for the rest of this session.",
	sdk.ScopeWorkspace: "allow-workspace keeps them for every session in this workspace, until `cordon revoke`.",
}

// form has one required field with no default, because some clients accept an empty form without
// showing it. A client that preselects a choice gets reject.
func form(message, description string, choices ...string) *mcp.ElicitParams {
	// Strings always encode.
	quoted, _ := json.Marshal(description)
	enum, _ := json.Marshal(append([]string{rejectDecision}, choices...))
	schema := fmt.Appendf(nil, `{"type":"object","properties":{"decision":{"type":"string","title":"Decision",`+
		`"description":%s,"enum":%s}},"required":["decision"]}`, quoted, enum)
	return &mcp.ElicitParams{Mode: "form", Message: message, RequestedSchema: json.RawMessage(schema)}
}

// formFor returns the form for a request, and whether it shows the request. A form that does not show
// the request offers no way to allow it.
func (t traits) formFor(req sdk.ApprovalRequest) (_ *mcp.ElicitParams, whole bool) {
	message := req.Prompt
	if t.formRows != 0 {
		message = firstLine + "\n" + message + "\n" + lastLine
	}
	if !t.shows(message) {
		return form(fmt.Sprintf("This %s call asks for more access, and the request is too long to show here.\n"+
			"To read and answer it, run `%s` in another terminal.", req.Tool, watchCommand),
			inboxDecision+" shows it there, and allows nothing yet.", inboxDecision), false
	}
	var choices, means []string
	for _, scope := range sdk.Scopes() {
		if req.Offers(scope) {
			choices, means = append(choices, decisionFor(scope)), append(means, decisionMeans[scope])
		}
	}
	return form(message, strings.Join(means, " "), choices...), true
}

// canElicit reports whether the client shows forms. Naming no mode means that it does.
func canElicit(caps *mcp.ClientCapabilities) bool {
	return caps != nil && caps.Elicitation != nil && (caps.Elicitation.Form != nil || caps.Elicitation.URL == nil)
}

// pass is the asker of a client that cannot ask, which leaves the request to the next answerer.
func pass(context.Context, sdk.ApprovalRequest) (sdk.Verdict, error) { return sdk.Unavailable, nil }

// An elicitor brings a form to the client, and its answer back.
type elicitor func(context.Context, *mcp.ElicitParams) (*mcp.ElicitResult, error)

// elicitThrough asks with a request of the server's own, as the older revisions do.
func elicitThrough(client *mcp.ServerSession) elicitor {
	return func(ctx context.Context, form *mcp.ElicitParams) (*mcp.ElicitResult, error) {
		answer, err := client.Elicit(ctx, form)
		if err != nil {
			return nil, fmt.Errorf("the MCP client could not ask the user: %w", err)
		}
		return answer, nil
	}
}

// asker allows only on an explicit decision about a request that was shown whole. The host refuses a scope that the request did not offer.
func (t traits) asker(elicit elicitor) sdk.Asker {
	return func(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
		form, whole := t.formFor(req)
		began := time.Now()
		answer, err := elicit(ctx, form)
		switch {
		case ctx.Err() != nil:
			return sdk.Cancelled, nil
		case err != nil:
			return sdk.Unavailable, err
		case answer == nil:
			return sdk.Unavailable, errors.New("the MCP client sent no answer")
		}
		var decision string
		if answer.Action == "accept" {
			decision, _ = answer.Content["decision"].(string)
		}
		unseen := time.Since(began) < glance && (answer.Action == "cancel" || answer.Action == "decline" && t.declinesUnseen)
		switch {
		case unseen:
			return sdk.Cancelled, host.ErrDismissedUnseen
		case decision == inboxDecision:
			return pass(ctx, req)
		case decision == rejectDecision, answer.Action == "decline":
			return sdk.Rejected, nil
		case answer.Action == "cancel":
			return sdk.Cancelled, nil
		}
		for _, scope := range sdk.Scopes() {
			if whole && decision == decisionFor(scope) {
				return scope.Verdict(), nil
			}
		}
		return sdk.Unavailable, errors.New("the MCP client's answer held no decision")
	}
}
