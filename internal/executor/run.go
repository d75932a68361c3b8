package executor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/internal/executor/witness"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// run is one command on its way.
type run struct {
	cmd sdk.Command
	// argv is what runs inside the runner, and env is the runner's environment.
	argv, env []string
	// tail is what the runner's arguments end with: argv, after any variables that the runner is to set.
	tail []string
	// words is how many of those are the command's own.
	words int
	// confinement is zero for a call that is not confined.
	confinement sdk.Confinement
	terminal    bool

	// unlimited says that the group, if there is one, does not enforce all of the limits.
	group     group
	unlimited bool

	// covered are the services' sockets as they were when the runner was about to cover them.
	covered map[string]fs.FileInfo

	cell       *cell
	network    *network
	status     statusReader
	statusPipe *os.File
	company    *company
	endWatch   func(succeeded bool) witness.Account
	// gainedMounts is set for a runner whose sandbox gets the mounts that are made outside it.
	gainedMounts func() bool
}

func (l *run) confined() bool { return l.cmd.Policy.Mode != sdk.DangerFullAccess }

// prepare does everything that can refuse a call.
func (e *Executor) prepare(ctx context.Context, cmd sdk.Command, argv []string, terminal bool, decided func(sdk.NetworkDecision)) (*run, error) {
	if err := cmd.Policy.Validate(); err != nil {
		return nil, err
	}
	if err := checkWorkdir(cmd.Dir); err != nil {
		return nil, err
	}
	l := &run{cmd: cmd, argv: argv, terminal: terminal, env: mergeEnv(cmd.HostEnv, cmd.Env, []string{"PWD=" + cmd.Dir})}
	if l.confined() {
		if err := e.confine(ctx, l); err != nil {
			return nil, err
		}
	}
	if ctx.Err() != nil {
		return nil, sdk.Errorf(sdk.ErrCancelled, "the call was cancelled before the command started")
	}

	var err error
	if l.cell, err = e.cells.take(l.placement()); err != nil {
		return nil, err
	}
	if l.confined() && terminal && l.maySignalCaller() {
		l.confinement.Gaps = append(l.confinement.Gaps, sdk.GapSignals)
	}
	l.company = e.sessions.enter(cmd.Session, l.isolation())
	l.network = &network{
		policy: cmd.Policy.Network, resolver: e.options.Resolver, decided: decided,
		injection: cmd.Injection, publisher: &e.publisher, byAddress: cmd.Policy.RequireFull,
	}
	if err := l.limit(ctx); err != nil {
		l.release()
		return nil, err
	}
	if gaps := l.report().Gaps; cmd.Policy.RequireFull && len(gaps) > 0 {
		where := "here"
		if !l.cell.witnessed() {
			where = "without the witness"
		}
		l.release()
		return nil, sdk.NewError(sdk.ErrSandboxUnavailable,
			"the policy requires full enforcement, and the %s runner has gaps %s: %s",
			l.confinement.Backend, where, joinGaps(gaps)).
			WithFix("`cordon doctor` says how to get a stronger runner, or unset require_full_enforcement")
	}
	return l, nil
}

func (e *Executor) confine(ctx context.Context, l *run) error {
	if e.sandbox == nil {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "there is no sandbox to enforce %s mode", l.cmd.Policy.Mode).
			WithFix("add a sandbox plugin to the deployment")
	}
	// The runner starts unconfined, so it gets no variable through which it could load code that a command wrote.
	safe, withheld := safepath.Env(l.env, runnerPath(getenv(l.env, "PATH"), l.cmd))
	l.words = len(l.argv)
	l.env, l.tail = safe, throughEnv(withheld, l.argv)
	var err error
	if l.confinement, err = e.answers.confine(ctx, e.sandbox, l.tail, l.cmd.Policy); err != nil {
		return err
	}
	own := len(l.confinement.Argv) - len(l.tail)
	if own < 0 {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the sandbox plugin's answer does not end with the command").
			WithFix("check it with `cordon plugin test sandbox`")
	}
	if l.declares(sdk.FeatureVariables) && slices.Equal(l.confinement.Argv[own:], l.tail) {
		l.tail = throughRunner(withheld, l.argv)
		l.confinement.Argv = slices.Concat(l.confinement.Argv[:own], l.tail)
	} else {
		l.argv = l.tail
	}
	if err := checkPublishable(l.cmd.Policy.Network, l.confinement); err != nil {
		return err
	}
	l.noteCovered()
	l.confinement.Gaps = append(slices.Clip(l.confinement.Gaps), proxyGaps(l.cmd, l.confinement)...)
	return checkVisible(l.cmd.Dir, l.cmd.Policy, l.confinement)
}

// maySignalCaller is for a terminal's command. The witness refuses `kill 0`, but a terminal can also be made to
// signal its foreground group, with O_ASYNC.
func (l *run) maySignalCaller() bool {
	group := callersGroup()
	return !group.Scoped && (group.HasTerminal || !l.cell.witnessed())
}

func (l *run) release() {
	l.network.close()
	l.company.leave()
	l.group.close()
	l.cell.release(l.launcher())
}

// report is what is known before the command runs.
func (l *run) report() *sdk.Report {
	if !l.confined() {
		return l.withLimitsGap(&sdk.Report{Mode: sdk.DangerFullAccess})
	}
	return l.withLimitsGap(newReport(l.cmd.Policy, l.confinement, l.cell.witnessed()))
}

func (l *run) start(pipes *process.Pipes, stdio []*os.File, started func(*sdk.Report)) (process.Tree, error) {
	spec := process.Spec{Argv: l.argv, Env: l.env, Dir: l.cmd.Dir, Files: slices.Clone(stdio), Terminal: l.terminal, Cgroup: l.group.name()}
	spawned := make(chan bool, 1)
	defer close(spawned)
	if l.confined() {
		spec.Pauses = l.declares(sdk.FeatureWaits) && !l.joined() && !l.terminal
		if spec.Pauses {
			l.status.firstLine = l.pauser(spawned)
		}
		extra, closeExtra, err := l.openDescriptors(pipes)
		if err != nil {
			return nil, sdk.Errorf(sdk.ErrSandboxUnavailable, "cannot prepare the %s runner, so the command did not run: %v", l.confinement.Backend, err)
		}
		defer closeExtra()
		if backend := l.confinement.Backend; backend == "bwrap" || backend == "runner_command" {
			l.gainedMounts = watchMounts()
		}
		l.announceToJava()
		spec.Argv, spec.Wrapped, spec.Contain = l.runnerArgv(), len(l.tail), true
		spec.Files, spec.Env = append(spec.Files, extra...), mergeEnv(l.env, l.network.env)

		subject := witness.Subject{
			Policy: l.cmd.Policy, Argv: l.argv, Refusal: refusalOf(l.confinement), ConfigHome: configHome(l.env),
			Starting: l.status.firstLine, Dialing: l.network.dialing, Reserved: l.cell.switchboard().has,
			ScopesSignals: l.confinement.Backend == "landlock" && !slices.Contains(l.confinement.Gaps, sdk.GapSignals),
		}
		if l.terminal {
			subject.Stdio, subject.Group = outputPaths(stdio), callersGroup()
		}
		l.endWatch = l.cell.watch(subject)
	}

	tree, err := l.cell.start(spec)
	spawned <- err == nil
	pipes.Started()
	if err != nil {
		return nil, l.spawnError(spec.Argv[0], err)
	}
	if started != nil {
		started(l.report())
	}
	return tree, nil
}

// pauser returns a function that has the runner paused when it next writes a line of status, so that the
// reaper can see what the command left running. The witness calls that function before the command can have
// ended. Without the witness it is called at the runner's first line, which is nearly always in time.
func (l *run) pauser(spawned <-chan bool) func() {
	return sync.OnceFunc(func() {
		if <-spawned && l.statusPipe != nil {
			l.cell.pauseOnWrite(l.statusPipe)
		}
	})
}

// spawnError blames the runner only for being missing or not executable, and only when the workdir is sound.
func (l *run) spawnError(program string, err error) error {
	if dirErr := checkWorkdir(l.cmd.Dir); dirErr != nil {
		return dirErr
	}
	switch {
	case errors.Is(err, syscall.E2BIG):
		return sdk.NewError(sdk.ErrInvalidArgs, "the command and its environment are past the kernel's argument limit").
			WithFix("put the long part in a file")
	case l.confined() && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EACCES)):
		return sdk.NewError(sdk.ErrSandboxUnavailable,
			"cannot start the sandbox runner %s: %v; the command did not run", sdk.Visible(program), err).
			WithFix("check that the runner and its interpreter exist and are executable")
	}
	return sdk.Errorf(sdk.ErrSpawnFailed, "cannot start %s: %v", sdk.Visible(program), err)
}

func spawnFailed(err error) error {
	return sdk.Errorf(sdk.ErrSpawnFailed, "cannot start the command: %v", err)
}

func (l *run) wait(ctx context.Context, tree process.Tree) (process.Exit, error) {
	exit, err := process.Supervise(ctx, tree, l.cmd.Timeout, sdk.StopGrace)
	if err != nil {
		return exit, sdk.Errorf(sdk.ErrPluginFailed, "%v; the command was killed, and may have had effects", err)
	}
	return exit, nil
}

// conclude turns how a command ended into its outcome.
func (l *run) conclude(exit process.Exit, stderr string, err error) (sdk.Outcome, error) {
	end := ending{exit: exit, stderr: stderr, status: l.status.verdict()}
	if l.endWatch != nil {
		end.account = l.endWatch(exit.Code == 0 && exit.Signal == 0)
	}
	gainedMounts := l.gainedMounts != nil && l.gainedMounts()
	if err != nil {
		return sdk.Outcome{}, err
	}
	if !l.confined() {
		outcome := outcomeOf(exit)
		outcome.Sandbox = l.report()
		outcome.Sandbox.Unshared = l.company.unshared(end)
		return outcome, nil
	}
	end.refused = l.network.close()
	outcome, err := classify(l.cmd.Policy, l.confinement, end)
	if err == nil {
		outcome.Sandbox.Unshared = l.company.unshared(end)
		outcome.Sandbox.Obstacles = append(outcome.Sandbox.Obstacles, l.network.obstacles...)
		l.nameUncovered(outcome.Sandbox)
		if gainedMounts {
			outcome.Sandbox.Gaps = slices.Sorted(slices.Values(append(outcome.Sandbox.Gaps, sdk.GapMounts)))
		}
	}
	return outcome, err
}

func joinGaps(gaps []sdk.Gap) string {
	names := make([]string, len(gaps))
	for i, gap := range gaps {
		names[i] = string(gap)
	}
	return strings.Join(names, ", ")
}
