// Package jobs runs one session's background commands.
package jobs

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/sdk"
)

const (
	// MaxRunning is how many jobs a session may run at once.
	MaxRunning = 10
	// maxKept bounds memory: past it, the oldest job that has ended is forgotten.
	maxKept = 100
)

// Status is where a job stands.
type Status string

// The statuses.
const (
	Running Status = "running"
	// Completed means that the command ended, whatever its exit code.
	Completed Status = "completed"
	Killed    Status = "killed"
	// Failed means that its runner or its plugin did.
	Failed Status = "failed"
)

// Job is one background command.
type Job struct {
	ID     string
	Script string
	Policy sdk.Policy
	// Shell is what runs it.
	Shell          sdk.Shell
	Stdout, Stderr *capture.Stream

	cancel context.CancelFunc
	report atomic.Pointer[sdk.Report]
	done   chan struct{}
	// end is set before done is closed.
	end End
}

// End is how a job stands, and if it has ended, how.
type End struct {
	Status  Status
	Outcome sdk.Outcome
	// Err is why it failed. The outcome then holds only what was known at the start.
	Err error
}

// Done is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Stop begins to stop the job.
func (j *Job) Stop() { j.cancel() }

// End does not wait.
func (j *Job) End() End {
	select {
	case <-j.done:
		return j.end
	default:
		return End{Status: Running}
	}
}

func (j *Job) running() bool { return j.End().Status == Running }

// Table is a session's jobs. The zero value is empty.
type Table struct {
	mu   sync.Mutex
	jobs []*Job
}

// Room returns an error if no job could start now.
func (t *Table) Room() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.room()
}

func (t *Table) room() error {
	running := 0
	for _, j := range t.jobs {
		if j.running() {
			running++
		}
	}
	if running >= MaxRunning {
		return sdk.NewError(sdk.ErrJobLimit, "this session already runs %d background jobs, which is the limit", MaxRunning).
			WithFix("wait for one with job_output, or stop one with job_kill")
	}
	return nil
}

// Spec is a job to start.
type Spec struct {
	ID      string
	Shell   sdk.Shell
	Command sdk.Command
	Spills  *capture.Spills
	Network func(sdk.NetworkDecision)
	// FailsJob reports whether an error before the process exists is a failed job, rather than a refused call.
	FailsJob func(error) bool
}

// Start returns once the process exists. A command that is refused before that
// is an error, and leaves no job. Cancelling ctx stops the job only until then.
func (t *Table) Start(ctx context.Context, spec Spec) (*Job, error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	j := &Job{
		ID: spec.ID, Script: spec.Command.Script, Policy: spec.Command.Policy, Shell: spec.Shell,
		Stdout: spec.Spills.Stream("stdout"), Stderr: spec.Spills.Stream("stderr"),
		cancel: cancel, done: make(chan struct{}),
	}
	if err := t.add(j); err != nil {
		cancel()
		return nil, err
	}
	defer context.AfterFunc(ctx, cancel)()

	started := make(chan struct{})
	go j.run(life, spec, sync.OnceFunc(func() { close(started) }))
	select {
	case <-started:
	case <-j.done:
	}
	select {
	case <-started:
	default:
		if j.end.Err != nil && !spec.FailsJob(j.end.Err) {
			t.remove(j)
			return nil, j.end.Err
		}
	}
	return j, nil
}

func (j *Job) run(ctx context.Context, spec Spec, started func()) {
	defer j.cancel()
	outcome, err := spec.Shell.Run(ctx, spec.Command, sdk.Streams{
		Stdout: j.Stdout, Stderr: j.Stderr, Network: spec.Network,
		Started: func(r *sdk.Report) {
			j.report.Store(r)
			started()
		},
	})
	j.Stdout.Close()
	j.Stderr.Close()
	switch {
	case err != nil:
		j.end = End{Status: Failed, Outcome: sdk.Outcome{Sandbox: j.report.Load()}, Err: err}
	case ctx.Err() != nil:
		j.end = End{Status: Killed, Outcome: outcome}
	default:
		j.end = End{Status: Completed, Outcome: outcome}
	}
	close(j.done)
}

func (t *Table) add(j *Job) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.room(); err != nil {
		return err
	}
	if len(t.jobs) >= maxKept {
		oldest := slices.IndexFunc(t.jobs, func(j *Job) bool { return !j.running() })
		t.jobs = slices.Delete(t.jobs, oldest, oldest+1)
	}
	t.jobs = append(t.jobs, j)
	return nil
}

func (t *Table) remove(j *Job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobs = slices.DeleteFunc(t.jobs, func(other *Job) bool { return other == j })
}

// List returns the jobs, oldest first.
func (t *Table) List() []*Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.jobs)
}

// Find returns the job with that ID.
func (t *Table) Find(id string) (*Job, error) {
	for _, j := range t.List() {
		if j.ID == id {
			return j, nil
		}
	}
	return nil, sdk.NewError(sdk.ErrJobNotFound, "this session has no job %.64q (jobs do not outlive a restart)", id).
		WithFix("job_list shows this session's jobs")
}

// StopAll stops every job, and waits for them.
func (t *Table) StopAll() {
	jobs := t.List()
	for _, j := range jobs {
		j.Stop()
	}
	for _, j := range jobs {
		<-j.done
	}
}
