package claude

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/cordon/cordon/host/internal/frontend/attach"
	"github.com/cordon/cordon/host/internal/frontend/own"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

// event names one of Claude Code's hooks.
type event string

// The events that [Hook] must be given.
const (
	sessionStart      event = "SessionStart"
	userPromptSubmit  event = "UserPromptSubmit"
	preToolUse        event = "PreToolUse"
	permissionRequest event = "PermissionRequest"
	postToolUse       event = "PostToolUse"
	postToolBatch     event = "PostToolBatch"
	sessionEnd        event = "SessionEnd"
)

type input struct {
	Event      event  `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Agent      string `json:"agent_id"`
	Cwd        string `json:"cwd"`
	Transcript string `json:"transcript_path"`
	Mode       string `json:"permission_mode"`
	// Reason is why the session ends.
	Reason string `json:"reason"`

	Tool      string          `json:"tool_name"`
	Call      string          `json:"tool_use_id"`
	Arguments json.RawMessage `json:"tool_input"`

	// Cursor and VS Code run the hooks in Claude Code's settings too, and each adds one of these.
	CursorVersion json.RawMessage `json:"cursor_version"`
	Timestamp     json.RawMessage `json:"timestamp"`
}

func (in input) owner() attach.Owner { return attach.Owner{Agent: in.Agent, Call: in.Call} }

func (in input) fromAnotherAgent() bool {
	return (in.CursorVersion != nil || in.Timestamp != nil) && os.Getenv(sessionVariable) != in.Session
}

type decision string

const (
	allow decision = "allow"
	ask   decision = "ask"
	deny  decision = "deny"
)

// answer is the part of a hook's output that depends on its event. With no decision, Claude Code's own rules apply.
type answer struct {
	Event    event       `json:"hookEventName"`
	Decision decision    `json:"permissionDecision,omitempty"`
	Reason   string      `json:"permissionDecisionReason,omitempty"`
	Input    own.Members `json:"updatedInput,omitempty"`
	// Context is for the model.
	Context string `json:"additionalContext,omitempty"`
}

type output struct {
	Answer *answer `json:"hookSpecificOutput,omitempty"`
	// Message is for the person.
	Message string `json:"systemMessage,omitempty"`
}

// Hook answers one event. prefix is the program that Claude Code must have as its shell prefix.
// An error before a tool must be made to block that tool.
func Hook(ctx context.Context, hosts own.Hosts, prefix string, r io.Reader, w io.Writer) error {
	var in input
	if err := json.NewDecoder(r).Decode(&in); err != nil {
		return sdk.NewError(sdk.ErrInvalidArgs, "the hook's input is not in Claude Code's format").WithCause(err)
	}
	if in.fromAnotherAgent() {
		return nil
	}
	id, err := sessionID(in.Session)
	if err != nil {
		return err
	}
	h := hook{input: in, hosts: hosts, session: id, prefix: prefix}
	a, err := h.answer(ctx)
	var out output
	if h.client != nil {
		out.Message = own.Notices(h.client)
		h.client.Close()
	}
	switch {
	case err != nil && in.Event == preToolUse:
		a = answer{Decision: deny, Reason: render.Error(err)}
	case err != nil:
		out.Message = render.Lines(out.Message, "cordon: "+err.Error())
	}
	if a.Event = in.Event; a.Decision != "" || a.Context != "" || a.Input != nil {
		out.Answer = &a
	}
	return json.NewEncoder(w).Encode(out)
}

// hook is one event being answered.
type hook struct {
	input
	hosts           own.Hosts
	session, prefix string
	client          *attach.Client
}

func (h *hook) attach(ctx context.Context) (err error) {
	h.client, err = h.hosts.Attach(ctx, h.session, os.Getenv(projectVariable))
	return err
}

func (h *hook) answer(ctx context.Context) (answer, error) {
	switch h.Event {
	case preToolUse:
		return h.beforeTool(ctx)
	case permissionRequest:
		return answer{}, h.shown(ctx)
	case sessionStart:
		if own.BehindACP() {
			return answer{}, nil
		}
		if err := h.attach(ctx); err != nil {
			return answer{}, err
		}
		standing, err := h.client.Standing(ctx, true)
		return answer{Context: own.Briefing(standing)}, err
	case sessionEnd:
		// Claude Code goes on after these, and so do its background tasks.
		if h.Reason == "clear" || h.Reason == "resume" {
			return answer{}, nil
		}
		return answer{}, h.hosts.Stop(ctx, h.session)
	case postToolUse, postToolBatch, userPromptSubmit:
		return h.settle(ctx)
	}
	return answer{}, nil
}

// settle ends the call that the event is about, or else all of the agent's calls: a request that is still open was refused.
func (h *hook) settle(ctx context.Context) (answer, error) {
	if h.client = h.hosts.Running(ctx, h.session); h.client == nil {
		return answer{}, nil
	}
	text, err := h.client.Settle(ctx, h.owner())
	if err != nil || h.Event == postToolUse || h.Agent != "" {
		return answer{Context: text}, err
	}
	standing, err := h.client.Standing(ctx, true)
	if standing.Fresh {
		text = render.Lines(text, standing.Context)
	}
	return answer{Context: text}, err
}
