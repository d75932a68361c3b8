package own

import (
	"context"
	"fmt"
	"strings"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/attach"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

// Request is what the comment lines at the top of a command ask for.
type Request struct {
	Grants []sdk.Grant
	Mode   sdk.Mode
	Scope  sdk.Scope
	Why    string
}

// ParseRequest reads the comment lines that open a command. One further down is part of the command, as in a here-document.
func ParseRequest(command string) (r Request, err error) {
	for line := range strings.Lines(command) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		comment, ok := strings.CutPrefix(line, "#")
		if !ok {
			break
		}
		name, value, _ := strings.Cut(strings.TrimSpace(comment), ":")
		switch value = strings.TrimSpace(value); "# " + name + ": " {
		case render.DirectiveGrant:
			r.Grants = append(r.Grants, sdk.Grant(value))
		case render.DirectiveWhy:
			r.Why = value
		case render.DirectiveMode:
			if r.Mode, err = sdk.ParseMode(value); err != nil {
				return r, err
			}
		case render.DirectiveFor:
			if r.Scope = sdk.Scope(value); r.Scope.Verdict().Scope() == "" {
				return r, sdk.NewError(sdk.ErrInvalidArgs, "%q does not name a valid scope for grants", line).WithFix("use once, session or workspace")
			}
		}
	}
	return r, nil
}

// Asks reports whether the request is for anything.
func (r Request) Asks() bool { return len(r.Grants) > 0 || r.Mode != "" }

// For returns a command that makes the request. It drops a mode that the session has anyway.
func (r Request) For(cmd host.Command, session sdk.Mode) host.Command {
	if !r.Mode.WiderThan(session) {
		r.Mode = ""
	}
	if r.Asks() {
		cmd.AskFor, cmd.Escalate, cmd.Justification = r.Grants, r.Mode, r.Why
		if r.Why == "" {
			cmd.Justification = "(the agent gave none)"
		}
	}
	return cmd
}

// Run runs an agent's command. If that opens with a request, the request goes to the inbox,
// and the command's output says so: the agents show that output while they wait.
func Run(ctx context.Context, client *attach.Client, cmd host.Command) (*host.Outcome, error) {
	request, err := ParseRequest(cmd.Own.Text)
	if err != nil {
		return nil, err
	}
	if request.Asks() {
		standing, err := client.Standing(ctx, false)
		if err != nil {
			return nil, err
		}
		cmd = request.For(cmd, standing.Mode)
		cmd.Approve = func(_ context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
			_, _ = fmt.Fprintf(cmd.Stderr, "cordon: waiting for the user's approval of the request %s; in another terminal, run `cordon approvals --watch`\n", req.ID)
			return sdk.Unavailable, nil
		}
	}
	return client.Run(ctx, cmd)
}
