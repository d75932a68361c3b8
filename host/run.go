package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

// Command is one command for [Session.Run].
type Command struct {
	// Script is text for bash. It is used when Argv is empty.
	Script string
	Argv   []string
	// Dir is the working folder: absolute, or relative to the root, which is the default.
	Dir string
	// Timeout is how long the command may run. Zero means no timeout.
	Timeout time.Duration
	Stdin   io.Reader
	// Stdout and Stderr get the output as it comes. A stream whose writer is nil is captured in the outcome instead.
	Stdout, Stderr io.Writer
	// MaxMode, if set, narrows the session's mode for this command, whatever another caller has switched that to meanwhile.
	MaxMode sdk.Mode
	// Escalate and Justification ask for a wider mode for this one command.
	Escalate      sdk.Mode
	Justification string
	// AskFor asks for grants, with the Justification, as a model's sandbox_grants does.
	AskFor []sdk.Grant
	// Grants are for this one command, on the caller's own authority: nobody is asked. Never fill them from a model's text.
	Grants []sdk.Grant
	// Limits lower the deployment's limits for this command. They never raise one.
	Limits sdk.Limits
	// Started is called once the process exists. The report is nil under a shell that does not confine.
	Started func(*sdk.Report)
	// Environ, unless it is nil, replaces the environment that the process had at [Open]. Credentials
	// are removed from it in the same way. It affects only the command, and not the policy or the
	// trusted PATH. The one exception is that any service's socket that it names is closed too.
	// A command in a place gets the place's own environment instead.
	Environ []string
	// Umask, unless it is nil, replaces this process's for the command.
	Umask *fs.FileMode
	// Approve replaces [SessionOptions.Approve] for this command.
	Approve sdk.Asker
	// Own is set for a call of an agent's own shell tool.
	Own *OwnCommand
	// Permit is the answer that [Session.Ask] got for this command. It takes the place of any request.
	Permit *Permit
}

// Run runs a command of the caller's own, as `cordon run` does. It is logged and
// confined like a bash call, but no hook sees it, and it has no default timeout.
// Cancelling ctx stops the command, and Run still returns the outcome.
func (s *Session) Run(ctx context.Context, cmd Command) (*Outcome, error) {
	if s.rt.shell == nil {
		return nil, errNotStarted(sdk.SeamShell)
	}
	if cmd.Timeout < 0 {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, "the timeout %s is negative", cmd.Timeout).
			WithFix("use zero for none")
	}
	if err := cmp.Or(s.checkOwnTool(cmd.Own != nil), s.checkLimits(cmd.Limits), s.rt.checkSwitch(Switch{Mode: cmd.MaxMode})); err != nil {
		return nil, err
	}
	run := func(ctx context.Context, c *call) Result {
		if cmd.MaxMode != "" && s.rt.mode(c.state).WiderThan(cmd.MaxMode) {
			c.state.Mode = cmd.MaxMode
		}
		c.toolless = cmd.Own == nil
		shell, command, err := c.prepare(ctx, cmd)
		if err != nil {
			return failure(err)
		}
		return c.run(ctx, shell, command, sdk.Streams{Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, Started: cmd.Started}, s.runSpills)
	}
	var result Result
	if cmd.Own != nil {
		result = s.runOwn(ctx, cmd, run)
	} else {
		result = s.logged(ctx, commandEvent("run", cmd), cmd.Approve, func(ctx context.Context, c *call) Result {
			if err := c.arrive(ctx, false); err != nil {
				return failure(err)
			}
			return run(ctx, c)
		})
	}
	return result.Outcome, result.Err
}

func errNotStarted(seam sdk.Seam) error {
	return sdk.NewError(sdk.ErrInvalidArgs, "this runtime was opened without the %s seam", seam).
		WithFix("add it to Options.Seams")
}

func (cmd Command) text() string {
	if cmd.Own != nil {
		return cmd.Own.Text
	}
	if len(cmd.Argv) > 0 {
		return escalation.Argv(cmd.Argv)
	}
	return cmd.Script
}

// withUmask has the command set its own umask, which works under any shell plugin.
func (cmd Command) withUmask() Command {
	if cmd.Umask == nil {
		return cmd
	}
	set := fmt.Sprintf("umask %03o; ", uint32(cmd.Umask.Perm()))
	if len(cmd.Argv) > 0 {
		// Another shell would drop the variables whose names it cannot hold.
		cmd.Argv = append([]string{"bash", "-c", set + `exec -- "$@"`, "cordon"}, cmd.Argv...)
	} else {
		cmd.Script = set + cmd.Script
	}
	return cmd
}

func commandEvent(tool string, cmd Command) *sessionlog.ToolCall {
	// Strings and numbers always encode.
	args, _ := json.Marshal(struct {
		Command       sessionlog.Text   `json:"command"`
		Workdir       sessionlog.Text   `json:"workdir,omitempty"`
		TimeoutMS     int64             `json:"timeout_ms,omitempty"`
		Escalate      sdk.Mode          `json:"sandbox_permissions,omitempty"`
		Justification string            `json:"justification,omitempty"`
		AskFor        []sessionlog.Text `json:"sandbox_grants,omitempty"`
		Grants        []sessionlog.Text `json:"grants,omitempty"`
	}{
		sessionlog.Text(cmd.text()), sessionlog.Text(cmd.Dir), cmd.Timeout.Milliseconds(), cmd.Escalate, cmd.Justification,
		sessionlog.Grants(cmd.AskFor), sessionlog.Grants(cmd.Grants),
	})
	event := &sessionlog.ToolCall{Tool: tool, Arguments: args}
	if cmd.Own != nil {
		event.ID = cmd.Own.ID
	}
	return event
}

// decideCommand returns the request that a command may run as. If a person was asked, shown is the
// working folder that they were shown.
func (c *call) decideCommand(ctx context.Context, cmd Command) (_ request, shown string, _ error) {
	c.provider, c.environ, c.limits = c.rt.commands(), cmd.Environ, cmd.Limits
	dir := c.absolute(cmd.Dir)
	c.about(cmd.text(), dir, "")
	if cmd.Permit != nil {
		req, err := cmd.Permit.redeem(c)
		return req, cmd.Permit.workdir, err
	}
	w := wish{escalation.Pair{Mode: cmd.Escalate, Justification: cmd.Justification}, cmd.AskFor, cmd.Grants}
	// The person is shown where the workdir leads, since a link in the workspace may lead anywhere.
	req, err := c.decide(ctx, w, func(request) (req sdk.ApprovalRequest, err error) {
		shown, err = c.locateWorkdir(ctx, dir)
		return sdk.ApprovalRequest{Tool: tools.Bash, Command: cmd.text(), Workdir: shown}, err
	})
	return req, shown, err
}

// prepare decides a command's mode, asking if it has to.
func (c *call) prepare(ctx context.Context, cmd Command) (_ *execution, _ sdk.Command, refusal error) {
	var p plan
	req, shown, err := c.decideCommand(ctx, cmd)
	if err == nil {
		withdraw := c.recordAhead(req)
		defer func() {
			if refusal != nil {
				withdraw()
			}
		}()
		p, err = c.admitDecided(req)
	}
	dir := c.absolute(cmd.Dir)
	command := p.command(cmd.withUmask(), cmp.Or(shown, dir))
	// Only commands join the session's namespaces. A hook does not, because a job could then signal it
	// and change its verdict.
	command.Session = c.machine
	if err != nil || shown == "" {
		return c.execution(p), command, err
	}
	now, err := c.locateWorkdir(ctx, dir)
	if err == nil && now != shown {
		err = sdk.NewError(sdk.ErrInvalidWorkdir, "the user approved a command in %s, but the workdir now leads to %s; nothing ran",
			sdk.Visible(shown), sdk.Visible(now)).WithFix("name the folder by its real path, and ask again")
	}
	return c.execution(p), command, err
}

// locateWorkdir returns the canonical form of a folder on the shell plugin's file system, if the host
// has a way to see that file system.
func (c *call) locateWorkdir(ctx context.Context, dir string) (string, error) {
	if !c.rt.commands().onSite() {
		if c.rt.fs == nil {
			return dir, nil
		}
		return c.rt.fs.Locate(ctx, dir, c.unfenced())
	}
	at, err := c.site()
	if err != nil {
		return "", err
	}
	explained, err := at.Explain(c.unfenced(), dir)
	if err != nil {
		return "", err
	}
	return explained[0].Path, nil
}

// unfenced returns the policy under which a path is resolved in order to show it to a person.
func (s *Session) unfenced() sdk.Policy {
	p := sdk.Policy{Mode: sdk.DangerFullAccess, Root: s.Root()}
	if remote := s.remote(); remote != nil {
		p.Place = remote.Place()
	}
	return p
}

// run captures each stream that has no writer.
func (c *call) run(ctx context.Context, shell *execution, cmd sdk.Command, streams sdk.Streams, spills *capture.Spills) Result {
	stdout, stderr := spills.Stream("stdout"), spills.Stream("stderr")
	c.streamed = streams.Stdout != nil || streams.Stderr != nil
	filtered, flush := c.withoutTrail(stdout)
	if streams.Stdout == nil {
		streams.Stdout = filtered
	}
	if streams.Stderr == nil {
		streams.Stderr = stderr
	}
	streams.Network = c.logNetwork
	leave := c.commands.enter()
	ended, err := shell.Run(ctx, cmd, streams)
	leave()
	flush()
	stdout.Close()
	stderr.Close()
	if err != nil {
		return failure(err)
	}
	return c.ended(ctx, shell, cmd.Timeout, ended, stdout.Take(), stderr.Take())
}

// ended is the result of a command that ran.
func (c *call) ended(ctx context.Context, e *execution, timeout time.Duration, ended sdk.Outcome, stdout, stderr capture.Output) Result {
	o := &Outcome{
		ExitCode: ended.ExitCode, Signal: ended.Signal, TimedOut: ended.TimedOut,
		Stdout: output(stdout), Stderr: output(stderr), Sandbox: ended.Sandbox, Left: ended.Left,
		LimitHit: ended.LimitHit, Usage: ended.Usage, OutputError: ended.OutputError,
	}
	var a advice
	if report := ended.Sandbox; report != nil && report.Denied {
		a = c.advise(ctx, e.call, e.plan, report.Denials)
		o.Markers, o.Retry, o.SuggestedGrants = a.markers, a.retry, a.grants
	}
	o.Markers = append(o.Markers, renameMarkers(o, e.plan.site, c.streamed)...)
	o.Markers = append(o.Markers, obstacleMarkers(o, e.call.command, c.toolless)...)
	o.Markers = append(o.Markers, hiddenMarkers(o, e.plan.Policy, e.call.command, c.streamed)...)
	o.Markers = append(o.Markers, render.Processes(ended, c.toolless)...)
	o.Markers = append(o.Markers, render.OutputLost(ended.OutputError)...)
	o.Markers = append(o.Markers, render.LimitHit(ended.LimitHit, e.plan.Policy.Limits)...)
	o.Withheld = e.call.withheld(o, slices.Concat(e.plan.Guarded, e.plan.Passed))
	o.Markers = append(o.Markers, render.Withheld(o.Withheld)...)
	if c.own && a.hint != "" {
		o.Markers, a.hint = append(o.Markers, a.hint), ""
	}
	text := "(output streamed to the caller)"
	if !c.streamed {
		text = render.Output(stdout, stderr)
	}
	text = render.Lines(text, o.Markers...)
	if a.hint != "" {
		text = render.Lines(text, a.hint)
	}
	return Result{Text: render.Lines(text, render.Ending(ended, timeout)...), Outcome: o, printed: &printed{stdout, stderr}}
}
