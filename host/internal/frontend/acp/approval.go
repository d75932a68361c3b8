package acp

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/sdk"
)

const (
	deskInterval = 200 * time.Millisecond
	// idPrefix starts the ID of a request of Cordon's. The rest is random, so no request of the agent's has the same.
	idPrefix = "cordon-approval-"
)

// approval is a request that the editor has been shown.
type approval struct {
	approvalinbox.Request
	session acp.SessionId
	// closed is true once it has been answered or withdrawn.
	closed bool
}

func (a *approval) id() acp.ToolCallId { return acp.ToolCallId(idPrefix + a.ID) }

// watchDesk brings each new request to the editor, and takes back those that no longer wait.
func (p *proxy) watchDesk(ctx context.Context) {
	tick := time.NewTicker(deskInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		waiting, err := p.Desk.List()
		if err != nil {
			p.Log.Warn("cannot read the requests for approval", "error", err)
			continue
		}
		fresh, withdrawn := p.compare(waiting)
		for _, a := range fresh {
			p.ask(a)
		}
		for _, a := range withdrawn {
			p.editor.send(message{Method: acp.ProtocolMethodCancelRequest, Params: encode(map[string]acp.ToolCallId{"requestId": a.id()})})
			p.conclude(a, "withdrawn", acp.ToolCallStatusFailed)
		}
	}
}

// compare brings the record of what the editor has been asked up to date.
func (p *proxy) compare(waiting []approvalinbox.Request) (fresh, withdrawn []*approval) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, a := range p.asked {
		if !slices.ContainsFunc(waiting, func(req approvalinbox.Request) bool { return req.ID == id }) {
			if delete(p.asked, id); !a.closed {
				withdrawn = append(withdrawn, a)
			}
		}
	}
	for _, req := range waiting {
		if p.asked[req.ID] != nil {
			continue
		}
		a := &approval{Request: req, session: p.askedIn(req.Session)}
		if a.session == "" {
			p.Log.Warn("a request for approval belongs to no session of the editor's, and is dismissed", "session", req.Session)
			_ = p.Desk.Dismiss(req.ID)
			continue
		}
		p.asked[req.ID], fresh = a, append(fresh, a)
	}
	return fresh, withdrawn
}

// options returns an option for each answer that the request accepts. An option's ID is its verdict.
func (a *approval) options() []acp.PermissionOption {
	option := func(verdict sdk.Verdict, kind acp.PermissionOptionKind, name string) acp.PermissionOption {
		return acp.PermissionOption{OptionId: acp.PermissionOptionId(verdict), Kind: kind, Name: name}
	}
	options := []acp.PermissionOption{option(sdk.AllowedOnce, acp.PermissionOptionKindAllowOnce, "Allow once")}
	for _, scope := range []sdk.Scope{sdk.ScopeSession, sdk.ScopeWorkspace} {
		if slices.Contains(a.Scopes, scope) {
			options = append(options, option(scope.Verdict(), acp.PermissionOptionKindAllowAlways, "Always allow these grants in this "+string(scope)))
		}
	}
	return append(options, option(sdk.Rejected, acp.PermissionOptionKindRejectOnce, "Reject"))
}

// ask puts the request in the content, whole. The title has nothing that the model wrote, since editors cut titles.
func (p *proxy) ask(a *approval) {
	title, _, _ := strings.Cut(a.Prompt, "\n")
	title = "Cordon: " + title
	content := []acp.ToolCallContent{acp.ToolContent(acp.TextBlock(fenced(a.Prompt)))}
	p.editor.update(a.session, acp.StartToolCall(a.id(), title,
		acp.WithStartKind(acp.ToolKindOther), acp.WithStartStatus(acp.ToolCallStatusPending), acp.WithStartContent(content)))
	p.editor.send(message{ID: encode(a.id()), Method: acp.ClientMethodSessionRequestPermission, Params: encode(acp.RequestPermissionRequest{
		SessionId: a.session, Options: a.options(),
		ToolCall: acp.ToolCallUpdate{ToolCallId: a.id(), Title: acp.PatchSet(title), Content: acp.PatchSet(content)},
	})})
}

// fenced is a Markdown code block that nothing in the text can end.
func fenced(text string) string {
	longest, run := 2, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + text + "\n" + fence
}

// answered reports whether a response is to a request of Cordon's, and passes its verdict on. Only an option that was offered allows.
func (p *proxy) answered(m message) bool {
	id, ours := strings.CutPrefix(m.key(), `"`+idPrefix)
	if !ours {
		return false
	}
	p.mu.Lock()
	a := p.asked[id]
	open := a != nil && !a.closed
	if open {
		a.closed = true
	}
	p.mu.Unlock()
	if !open {
		return true
	}

	var response acp.RequestPermissionResponse
	if m.Error == nil && json.Unmarshal(m.Result, &response) == nil && response.Outcome.Selected != nil {
		if verdict := sdk.Verdict(response.Outcome.Selected.OptionId); p.Desk.Answer(id, verdict) == nil {
			status := acp.ToolCallStatusCompleted
			if verdict == sdk.Rejected {
				status = acp.ToolCallStatusFailed
			}
			p.conclude(a, string(verdict), status)
			return true
		}
	}
	_ = p.Desk.Dismiss(id)
	p.conclude(a, string(sdk.Cancelled), acp.ToolCallStatusFailed)
	return true
}

func (p *proxy) conclude(a *approval, how string, status acp.ToolCallStatus) {
	p.editor.update(a.session, acp.UpdateToolCall(a.id(), acp.WithUpdateStatus(status), acp.WithUpdateTitle("Cordon's request: "+how)))
}
