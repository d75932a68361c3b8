package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/host/internal/jobs"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

// plainEnv keeps colours and pagers out of what a model reads.
var plainEnv = []string{"NO_COLOR=1", "TERM=dumb", "PAGER=cat", "GIT_PAGER=cat"}

func (c *call) bash(ctx context.Context, args tools.Args) Result {
	cmd := Command{Script: args.Command, Dir: cmp.Or(args.Workdir, c.startsIn)}
	cmd.Escalate, cmd.Justification, cmd.AskFor = args.SandboxPermissions, args.Justification, args.SandboxGrants
	if !args.RunInBackground {
		cmd.Timeout = args.Timeout()
	} else if err := c.jobs.Room(); err != nil {
		// The limit on jobs is checked again when the job starts. It is checked here so that nobody is
		// asked about a job that cannot run.
		return failure(err)
	}
	c.background = args.RunInBackground
	shell, command, err := c.prepare(ctx, cmd)
	if err != nil {
		return failure(err)
	}
	command.Env = slices.Concat(command.Env, plainEnv)
	if args.RunInBackground {
		return c.startJob(ctx, shell, command)
	}
	result := c.run(ctx, shell, c.followCwd(command), sdk.Streams{}, c.spills)
	if result.Err == nil && ctx.Err() != nil {
		result.Err = errCancelled()
		result.Text = render.Lines(result.Text, render.Error(result.Err))
	}
	return result
}

// jobID names a job after its event, so that it shares no ID with one from before a restart.
func (c *call) jobID() string { return fmt.Sprintf("job-%d", c.state.Seq) }

func (c *call) startJob(ctx context.Context, shell *execution, cmd sdk.Command) Result {
	id := c.jobID()
	job, err := c.jobs.Start(ctx, jobs.Spec{
		ID: id, Shell: shell, Command: cmd, Spills: c.spills, Network: c.logNetwork,
		FailsJob: func(err error) bool { return shell.plan.runnerAtFault(ctx, cmd.Policy, err) },
	})
	if err != nil {
		return failure(err)
	}
	return Result{Text: "Started background job " + id + ". Read it with job_output; stop it with job_kill.", JobID: id, JobStatus: string(job.End().Status)}
}

// runnerAtFault reports whether the runner could not be spawned, as opposed to the sandbox plugin having no
// runner for the policy. Both failures have the same code, so it asks the sandbox plugin again.
func (p plan) runnerAtFault(ctx context.Context, sent sdk.Policy, err error) bool {
	if !errors.Is(err, sdk.ErrSandboxUnavailable) {
		return false
	}
	enforced, err := p.site.Enforced(ctx, sent)
	return err == nil && enforced.Backend != ""
}

func (c *call) jobOutput(ctx context.Context, args tools.Args) Result {
	job, err := c.jobs.Find(args.JobID)
	if err != nil {
		return failure(err)
	}
	if args.Wait {
		select {
		case <-job.Done():
		case <-time.After(args.WaitLimit()):
		case <-ctx.Done():
			return failure(ctx.Err())
		}
	}
	return c.jobResult(ctx, job)
}

func (c *call) jobKill(ctx context.Context, args tools.Args) Result {
	job, err := c.jobs.Find(args.JobID)
	if err != nil {
		return failure(err)
	}
	job.Stop()
	select {
	case <-job.Done():
		return c.jobResult(ctx, job)
	case <-ctx.Done():
		return failure(ctx.Err())
	}
}

func (c *call) jobResult(ctx context.Context, job *jobs.Job) Result {
	// Read the status before the output, because a job that is seen to have ended has no more output to come.
	end := job.End()
	e := job.Shell.(*execution)
	c.executions = append(c.executions, e)
	stdout, stderr := job.Stdout.Take(), job.Stderr.Take()
	result := Result{Text: render.Output(stdout, stderr), printed: &printed{stdout, stderr}}
	switch {
	case errors.Is(end.Err, sdk.ErrSandboxUnavailable):
		report := sdk.Report{Mode: e.plan.mode}
		if end.Outcome.Sandbox != nil {
			report = *end.Outcome.Sandbox
		}
		result.Outcome = &Outcome{
			Stdout: output(stdout), Stderr: output(stderr), Sandbox: &report,
			RunnerFailed: true, Markers: []string{render.RunnerFailed(e.plan.mode)},
		}
		result.Text = render.Lines(result.Text, result.Outcome.Markers...)
	case end.Status == jobs.Completed || end.Status == jobs.Killed:
		result = c.ended(ctx, e, 0, end.Outcome, stdout, stderr)
	}
	result.Text = render.Lines(result.Text, "[status: "+jobStatus(end)+"]")
	result.JobID, result.JobStatus = job.ID, string(end.Status)
	return result
}

func jobStatus(end jobs.End) string {
	if end.Err != nil {
		return fmt.Sprintf("%s; %s: %s", end.Status, sdk.CodeOf(end.Err), sdk.Visible(end.Err.Error()))
	}
	return string(end.Status)
}

func (c *call) jobList() Result {
	var lines []string
	for _, job := range c.jobs.List() {
		end := job.End()
		facts := append([]string{job.ID, "[status: " + jobStatus(end) + "]"}, render.Ending(end.Outcome, 0)...)
		if c.provider.Confines {
			facts = append(facts, "[mode: "+string(job.Policy.BaseMode())+"]")
		}
		if granted := job.Shell.(*execution).plan.inForce(); len(granted) > 0 {
			facts = append(facts, sdk.Visible(fmt.Sprintf("[grants: %s]", granted)))
		}
		lines = append(lines, fmt.Sprintf("%s %.200s", strings.Join(facts, " "), sdk.Visible(job.Script)))
	}
	if len(lines) == 0 {
		return Result{Text: "(no jobs)"}
	}
	return Result{Text: strings.Join(lines, "\n")}
}
