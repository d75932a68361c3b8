package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/hooks"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

// hooked runs do between the deployment's hooks. The pre_tool hooks run before any prompt, so that
// nobody is asked about a call that a hook forbids.
func (c *call) hooked(ctx context.Context, tc ToolCall, args tools.Args, do func() Result) Result {
	if len(c.rt.deployment.Hooks) == 0 {
		return do()
	}
	tc.Arguments = args.JSON
	in := c.hookInput(tc)
	if err := c.beforeTool(ctx, in); err != nil {
		return failure(err)
	}
	result := do()
	if result.Err != nil {
		return result
	}

	in.Response = &hooks.Response{Text: result.Text, Success: true}
	if file := c.record.Observed; file != nil {
		in.Response.FilePath = string(file.Path)
	}
	if o := result.Outcome; o != nil {
		in.Response.Stdout, in.Response.Stderr = &o.Stdout.Text, &o.Stderr.Text
		in.Response.Success, in.Response.Interrupted = o.exitCode() != nil && o.ExitCode == 0, o.Signal != "" || o.TimedOut
	}
	if result.Err = c.runHooks(ctx, deploy.PostTool, in, "the call has run, but a post_tool hook blocked further work"); result.Err != nil {
		result.Text = render.Lines(result.Text, render.Error(result.Err))
	}
	return result
}

func (c *call) hookInput(tc ToolCall) hooks.Input {
	return hooks.Input{
		SessionID: c.ID(), TranscriptPath: c.log.Path(), Cwd: c.absolute(c.startsIn),
		PermissionMode: hooks.PermissionMode(c.rt.mode(c.state), c.rt.approvalPolicy(c.state)),
		ToolName:       tc.Name, ToolInput: tc.Arguments, ToolUseID: cmp.Or(tc.ID, fmt.Sprintf("call-%d", c.state.Seq)),
	}
}

// ownHookArguments encodes the arguments of an agent's own tool in the form that a hook gets for Cordon's tools. It
// uses no needless escape, so that a hook's grep finds a ">". A path that is not empty becomes file_path.
func ownHookArguments(arguments json.RawMessage, path string) json.RawMessage {
	var members map[string]any
	dec := json.NewDecoder(bytes.NewReader(arguments))
	dec.UseNumber()
	if dec.Decode(&members) != nil || members == nil {
		members = map[string]any{}
	}
	if path != "" {
		members["file_path"] = path
	}
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	// What was decoded always encodes.
	_ = enc.Encode(members)
	return bytes.TrimSpace(text.Bytes())
}

func (c *call) beforeTool(ctx context.Context, in hooks.Input) error {
	return c.runHooks(ctx, deploy.PreTool, in, "a pre_tool hook blocked this call, and nothing ran")
}

// runHooks runs the hooks that match, in order, until one blocks.
func (c *call) runHooks(ctx context.Context, event deploy.HookEvent, in hooks.Input, blocked string) error {
	for _, hook := range c.rt.deployment.Hooks {
		if hook.Event != event || !hook.Matches(in.ToolName) {
			continue
		}
		// A hook runs under the session's own mode, whatever the call was granted.
		p, err := c.admit(request{provider: c.rt.commands(), state: c.state, hook: true})
		if err != nil {
			return err
		}
		cmd := p.command(Command{Script: hook.Command, Timeout: hook.Timeout}, c.Root())
		e := c.execution(p)
		e.hook = true
		verdict := hooks.Run(ctx, e, cmd, in, c.logNetwork)
		err = c.append(&sessionlog.HookResult{
			Call: c.state.Seq, Event: string(event), Command: hook.Command, ExitCode: verdict.ExitCode, Blocked: verdict.Blocked, Reason: verdict.Reason,
		})
		switch {
		case err != nil && !c.excuses(err):
			return err
		case ctx.Err() != nil:
			return errCancelled()
		case verdict.Blocked:
			return sdk.Errorf(sdk.ErrHookBlocked, "%s: %s", blocked, verdict.Reason)
		case verdict.Reason != "":
			c.rt.logger.Warn("a hook failed, but did not block the call", "event", event, "command", hook.Command, "reason", verdict.Reason)
		}
	}
	return nil
}
