package host

import (
	"context"
	"sync/atomic"

	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

// OwnCommand marks a [Command] as a call of an agent's own shell tool. It is then logged as a bash call, the
// deployment's hooks see it, and the outcome's markers say how the model can ask for more.
type OwnCommand struct {
	// ID is the agent's ID for the call. It may be empty.
	ID string
	// Text is the command as the model wrote it, without what the agent wraps around it.
	// The log, the hooks and the person get this in place of the script.
	Text string
	// Background says that the agent leaves the command running.
	Background bool
}

// Permit is the approval that [Session.Ask] obtained. It is valid for one run of the same command in the same folder.
type Permit struct {
	session *Session
	subject string
	// workdir is where the command's folder led when the person was asked.
	workdir string
	allowed request
	// approved is [call.approved].
	approved []sdk.Grant
	spent    atomic.Bool
}

// Needed is false if the command already had all that it asked for, so that nobody was asked.
func (p *Permit) Needed() bool { return p.workdir != "" }

// toolAsk is the name under which [Session.Ask] is logged.
const toolAsk = "ask"

// Ask decides a command's request for grants or a wider mode, and runs nothing. It is for an agent that must
// ask for approval before it tells Cordon how it will start the command. Pass the permit in [Command.Permit].
func (s *Session) Ask(ctx context.Context, cmd Command) (*Permit, error) {
	if s.rt.shell == nil {
		return nil, errNotStarted(sdk.SeamShell)
	}
	if err := s.checkOwnTool(cmd.Own != nil); err != nil {
		return nil, err
	}
	permit := &Permit{session: s}
	result := s.logged(ctx, commandEvent(toolAsk, cmd), cmd.Approve, func(ctx context.Context, c *call) Result {
		if err := c.arrive(ctx, false); err != nil {
			return failure(err)
		}
		c.background = cmd.Own != nil && cmd.Own.Background
		// Nobody is asked about a command that a hook forbids.
		if cmd.Own != nil {
			if err := c.beforeTool(ctx, c.hookInput(cmd.ownCall())); err != nil {
				return failure(err)
			}
		}
		var err error
		if permit.allowed, permit.workdir, err = c.decideCommand(ctx, cmd); err != nil {
			return failure(err)
		}
		permit.subject, permit.approved = c.subject, c.approved
		return Result{Text: "(allowed; the command is logged as a separate call)"}
	})
	if result.Err != nil {
		return nil, result.Err
	}
	return permit, nil
}

// redeem returns the request that the permit allows the call, under the session's settings as they are now,
// but under no wider mode than the person was shown.
func (p *Permit) redeem(c *call) (request, error) {
	if p.spent.Swap(true) || p.session != c.Session || p.subject != c.subject {
		return request{}, sdk.NewError(sdk.ErrApprovalUnavailable, "the approval was for another command or folder, or has been used, so nothing ran").
			WithFix("ask again")
	}
	req := c.ownRequest()
	req.grants, c.approved = p.allowed.grants, p.approved
	if p.allowed.escalated || req.mode.WiderThan(p.allowed.mode) {
		req.mode, req.escalated = p.allowed.mode, p.allowed.escalated
	}
	return req, nil
}

// ownCall is the bash call that hooks are told of.
func (cmd Command) ownCall() ToolCall {
	event := commandEvent(tools.Bash, cmd)
	return ToolCall{ID: event.ID, Name: event.Tool, Arguments: ownHookArguments(event.Arguments, "")}
}

// runOwn is [Session.Run] for a command with [Command.Own].
func (s *Session) runOwn(ctx context.Context, cmd Command, run func(context.Context, *call) Result) Result {
	tc := cmd.ownCall()
	return s.logged(ctx, tc.event(), cmd.Approve, func(ctx context.Context, c *call) Result {
		c.forOwnTool()
		return c.hooked(ctx, tc, tools.Args{JSON: tc.Arguments}, func() Result { return run(ctx, c) })
	})
}

// forOwnTool words the call's result for an agent that has none of Cordon's tools.
func (c *call) forOwnTool() {
	if c.own = true; c.recording != nil {
		c.recording.byPerson = true
	}
}
