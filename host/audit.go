package host

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/internal/protocol/enforcement"
	"github.com/cordon/cordon/sdk"
)

// Finding is something that Cordon found, or reversed, when it audited the workspace after a confined call.
type Finding struct {
	// Kind is one of these, and later releases add more: "disarmed" means that git would have run
	// something, and now will not; "unchecked" that the path could not be read or disarmed; "appeared"
	// that a protected name was created; "replaced" that a protected file was replaced or removed; and
	// "exposed" that a secret was put in a readable settings file.
	Kind string `json:"kind"`
	Path string `json:"path"`
	// Detail is what was disarmed, or why it could not be checked.
	Detail string `json:"detail,omitempty"`
	// Copy is the path of a copy of the disarmed file, as the command left it.
	Copy string `json:"copy,omitempty"`
}

// sharedAudit is the auditor of one root, which the runtime's sessions with that root share.
type sharedAudit struct {
	*audit.Workspace
	sessions int
}

// auditorOf returns a workspace root's auditor, and a function that releases it.
func (r *Runtime) auditorOf(root string) (_ *audit.Workspace, release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	shared := r.audits[root]
	if shared == nil {
		shared = &sharedAudit{Workspace: audit.NewWorkspace(root, r.store.dir, r.resolver.Getenv)}
		r.audits[root] = shared
	}
	shared.sessions++
	return shared.Workspace, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if shared.sessions--; shared.sessions == 0 {
			delete(r.audits, root)
			shared.Close()
		}
	}
}

// execution is one use of a plan: a command, a hook or a change to a file. It is audited, and its
// report gains the gaps that only the host knows of. As an [sdk.Shell] it runs one command.
type execution struct {
	call *call
	plan plan
	// hook is true for a hook from the deployment file, whose work is not part of the call's own.
	hook bool

	mu    sync.Mutex
	ran   bool
	watch site.Watch
	gaps  []sdk.Gap
	// unreported are the findings that no result has shown yet.
	unreported []audit.Finding
}

func (c *call) execution(p plan) *execution {
	e := &execution{call: c, plan: p, gaps: slices.Clone(p.gaps)}
	c.executions = append(c.executions, e)
	return e
}

func (e *execution) Traits(ctx context.Context) (sdk.Traits, error) {
	return e.call.rt.shell.Traits(ctx)
}

func (e *execution) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	streams.Started = e.announce(streams.Started)
	outcome, err := e.run(func() (sdk.Outcome, error) { return e.call.rt.shell.Run(ctx, cmd, streams) })
	if code := sdk.CodeOf(err); len(e.plan.grants) > e.plan.own && (code == sdk.ErrSandboxUnavailable || code == sdk.ErrStateExposed) {
		e.call.notify("the refused policy includes grants that were allowed earlier; `cordon grants` lists them, and `cordon revoke` ends one")
	}
	return outcome, err
}

// announce wraps the callback started, so that the report which it gets includes the gaps that the host knows of.
func (e *execution) announce(started func(*sdk.Report)) func(*sdk.Report) {
	if started == nil {
		return nil
	}
	return func(report *sdk.Report) { started(e.complete(report)) }
}

// run calls do, and audits the workspace afterwards, whether or not do succeeds.
func (e *execution) run(do func() (sdk.Outcome, error)) (outcome sdk.Outcome, err error) {
	do, after := e.recorded(do)
	defer after()
	done, lent := e.useGrants(), e.plan.lent
	defer func() {
		done()
		if !e.cutOff(err) {
			lent.GiveBack()
		}
	}()
	defer func() { outcome = failedAtLimit(outcome) }()
	if !e.plan.audited {
		e.rememberOwned()
		outcome, err = do()
		outcome.Sandbox = e.complete(outcome.Sandbox)
		return outcome, err
	}
	watch, err := e.plan.site.Watch(e.plan.Plan)
	if err != nil {
		return sdk.Outcome{}, err
	}
	e.rememberOwned()
	e.mu.Lock()
	e.watch = watch
	e.mu.Unlock()
	defer func() {
		report := outcome.Sandbox
		if e.cutOff(err) {
			e.note(site.Unwatched(e.call.Root()))
		} else {
			e.note(watch.End(leftExposed(report)))
		}
		e.mu.Lock()
		e.watch = nil
		e.mu.Unlock()
		outcome.Sandbox = e.complete(report)
	}()
	return do()
}

// cutOff reports whether a command lost its connection to the session's place. Its audit and its loans
// went with that connection, and asking about them would only wait for the place to come back.
func (e *execution) cutOff(err error) bool {
	faults := []sdk.Code{sdk.ErrConnectionLost, sdk.ErrEvicted, sdk.ErrOutOfMemory, sdk.ErrPlaceUnavailable}
	return err != nil && e.call.place != nil && (e.hook || !e.call.provider.files) && slices.Contains(faults, sdk.CodeOf(err))
}

// leftExposed reports whether a command was free to change protected files.
func leftExposed(report *sdk.Report) bool {
	return report != nil && report.Evidence != sdk.EvidenceWitness &&
		(slices.Contains(report.Gaps, sdk.GapProtectedPaths) || slices.Contains(report.Gaps, sdk.GapUnconfined))
}

// rememberOwned notes the user's hooks and settings, so that undoing the call can bring them back.
func (e *execution) rememberOwned() {
	if c := e.call; c.records() && c.provider.World == sdk.HostWorld && e.plan.Policy.Mode != sdk.ReadOnly {
		e.note(c.local.Auditor.Remember())
	}
}

// note logs findings, and keeps them for the next result.
func (e *execution) note(findings []audit.Finding) {
	if len(findings) == 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var events []sessionlog.Payload
	for _, f := range findings {
		e.unreported, e.gaps = append(e.unreported, f), append(e.gaps, f.Gap())
		events = append(events, &sessionlog.SandboxFinding{
			Call: e.call.state.Seq, Kind: string(f.Kind), Path: sessionlog.Text(f.Path), Detail: sessionlog.Text(f.Detail), Copy: sessionlog.Text(f.Copy),
		})
	}
	if _, err := e.call.log.Append(events...); err != nil {
		e.call.notify(fmt.Sprint("the audit's findings for a call could not be logged: ", err))
	}
}

// findings audits a command that is still running, and returns what no result has shown yet.
func (e *execution) findings() []audit.Finding {
	e.mu.Lock()
	watch := e.watch
	e.mu.Unlock()
	if watch != nil {
		e.note(watch.Check())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	findings := e.unreported
	e.unreported = nil
	return findings
}

// complete returns a report with the host's gaps in it.
func (e *execution) complete(report *sdk.Report) *sdk.Report {
	report = e.withCredentialsGap(e.withLimitsGap(report))
	if report == nil || report.Mode == sdk.DangerFullAccess {
		return report
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	whole := *report
	if whole.Mode == e.plan.commandPolicy().Mode {
		whole.Mode = e.plan.mode
	}
	whole.Gaps = slices.Concat(report.Gaps, e.gaps)
	// A plugin that was built before this gap existed does not report it, so the host adds it.
	if report.Evidence != sdk.EvidenceWitness && e.plan.needsWitness {
		whole.Gaps = append(whole.Gaps, sdk.GapProtectedNames)
	}
	if e.plan.leavesSnapshots && e.plan.audited && !slices.Contains(hideSnapshots, report.Backend) {
		whole.Gaps = append(whole.Gaps, sdk.GapSnapshots)
	}
	whole.Gaps = enforcement.Tidy(whole.Gaps)
	return &whole
}

// hideSnapshots are the runners that are known to use [sdk.Policy.WithSnapshotsHidden].
var hideSnapshots = []string{"namespace", "bwrap", "seatbelt"}

// withGaps returns the report with a gap added for each finding. The report may lack them, because a
// finding can come from a hook, or be newer than a running job's report.
func withGaps(report *sdk.Report, found []audit.Finding) *sdk.Report {
	if report == nil || report.Mode == sdk.DangerFullAccess {
		return report
	}
	whole := *report
	whole.Gaps = slices.Clone(report.Gaps)
	for _, f := range found {
		whole.Gaps = append(whole.Gaps, f.Gap())
	}
	whole.Gaps = enforcement.Tidy(whole.Gaps)
	return &whole
}

// withFindings adds what the call's executions found to its result.
func (c *call) withFindings(result Result) Result {
	var found []audit.Finding
	for _, e := range c.executions {
		found = append(found, e.findings()...)
	}
	if len(found) == 0 {
		return result
	}
	lines := render.Findings(found)
	result.Text = render.Lines(result.Text, lines...)
	findings := make([]Finding, len(found))
	for i, f := range found {
		findings[i] = Finding{Kind: string(f.Kind), Path: f.Path, Detail: f.Detail, Copy: f.Copy}
	}
	result.findings = &findings
	if o := result.Outcome; o != nil {
		o.Markers, o.Findings = append(o.Markers, lines...), findings
		o.Sandbox = withGaps(o.Sandbox, found)
	} else if result.Err != nil {
		// Run and Exec return no text when they fail, so the findings go to the person as notices.
		c.notify(lines...)
	}
	return result
}
