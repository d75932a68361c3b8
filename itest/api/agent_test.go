//go:build unix

package api

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

type args = harness.Args

const (
	fileDenied = "[sandbox: file access denied under workspace-write mode]"
	hint       = "[sandbox: escalation available — retry this exact command once with "
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// open loads the Env's deployment into this process, with the Env's variables.
func open(t testing.TB, e *harness.Env) *host.Runtime {
	t.Helper()
	return openWith(t, e, host.Options{Workspace: e.W})
}

func openWith(t testing.TB, e *harness.Env, opts host.Options) *host.Runtime {
	t.Helper()
	for _, name := range strings.Fields("XDG_CACHE_HOME XDG_CONFIG_HOME CORDON_CONFIG CORDON_PROFILE TMPDIR BASH_ENV") {
		t.Setenv(name, "")
	}
	// A failed command's result would name the developer's own credentials as withheld.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); regexp.MustCompile(`(?i)key|token|secret|pass|credential`).MatchString(name) {
			t.Setenv(name, "")
		}
	}
	for _, variable := range e.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	opts.PluginDir = e.Bin
	rt, err := host.Open(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := rt.Close(); err != nil {
			t.Error(err)
		}
	})
	return rt
}

// unconfined swaps the sandboxed plugins for the local ones.
func unconfined(e *harness.Env) {
	e.Plugin(sdk.SeamSandbox, "")
	e.Plugin(sdk.SeamPresets, "")
	e.Plugin(sdk.SeamShell, `plugin "shell" "bash-local" {}`)
	e.Plugin(sdk.SeamFS, `plugin "fs" "fs-local" {}`)
}

// agent is a session, and the person who answers for it.
type agent struct {
	*host.Session
	t testing.TB

	mu sync.Mutex
	// answer rejects, until a test replaces it.
	answer sdk.Asker
	asked  []sdk.ApprovalRequest
}

func start(t testing.TB, e *harness.Env) *agent {
	t.Helper()
	return join(t, open(t, e), host.SessionOptions{})
}

func join(t testing.TB, rt *host.Runtime, opts host.SessionOptions) *agent {
	t.Helper()
	a := &agent{t: t}
	a.says(sdk.Rejected)
	opts.Approve = func(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
		a.mu.Lock()
		a.asked = append(a.asked, req)
		answer := a.answer
		a.mu.Unlock()
		return answer(ctx, req)
	}
	var err error
	if a.Session, err = rt.Session(t.Context(), opts); err != nil {
		t.Fatal(err)
	}
	return a
}

func (a *agent) answers(answer sdk.Asker) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answer = answer
}

func (a *agent) says(v sdk.Verdict) {
	a.answers(func(context.Context, sdk.ApprovalRequest) (sdk.Verdict, error) { return v, nil })
}

func (a *agent) requests() []sdk.ApprovalRequest {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.asked
}

func (a *agent) callCtx(ctx context.Context, tool string, arguments args) result {
	return result{a.Call(ctx, host.ToolCall{Name: tool, Arguments: must(json.Marshal(arguments))}), a.t}
}

func (a *agent) call(tool string, arguments args) result {
	return a.callCtx(a.t.Context(), tool, arguments)
}

func (a *agent) bash(command string) result { return a.call("bash", args{"command": command}) }

func (a *agent) set(to host.Switch) {
	a.t.Helper()
	if err := a.Set(a.t.Context(), to); err != nil {
		a.t.Fatal(err)
	}
}

func (a *agent) status() host.Status { return must(a.Status(a.t.Context())) }

func (a *agent) events() []host.Event {
	var events []host.Event
	for event, err := range must(host.OpenStore("")).Events(a.ID()) {
		events = append(events, must(event, err))
	}
	return events
}

// wantEvents compares the types in the log, after its first skip events.
func (a *agent) wantEvents(skip int, want string) {
	a.t.Helper()
	var types []string
	for _, event := range a.events()[skip:] {
		types = append(types, event.Type)
	}
	if got := strings.Join(types, " "); got != want {
		a.t.Errorf("events: %s\nwant:   %s", got, want)
	}
}

// escalated adds the pair to a call's arguments.
func escalated(to sdk.Mode, arguments args) args {
	arguments["sandbox_permissions"], arguments["justification"] = to, "the task needs it"
	return arguments
}

type result struct {
	host.Result
	t testing.TB
}

// is wants exactly this text, and no error.
func (r result) is(text string) result {
	r.t.Helper()
	if r.Err != nil || r.Text != text {
		r.t.Errorf("got %.2000q\nwant %q", r.Text, text)
	}
	return r
}

// has wants these parts in the text, and no error.
func (r result) has(parts ...string) result {
	r.t.Helper()
	return r.fails("", parts...)
}

func (r result) fails(code sdk.Code, parts ...string) result {
	r.t.Helper()
	if got := sdk.CodeOf(r.Err); got != code {
		r.t.Errorf("code %q, want %q: %.2000s", got, code, r.Text)
	}
	for _, part := range parts {
		if !strings.Contains(r.Text, part) {
			r.t.Errorf("no %q in %.2000q", part, r.Text)
		}
	}
	return r
}

func (r result) lacks(part string) result {
	r.t.Helper()
	if strings.Contains(r.Text, part) {
		r.t.Errorf("%q is in %.2000q", part, r.Text)
	}
	return r
}

func (r result) facts() (facts harness.Facts) {
	return *must(&facts, json.Unmarshal(r.Facts(), &facts))
}

// A process cannot change user for one test, so root runs the cases that depend on the user again, in a copy of itself.
func TestAsUnprivilegedUser(t *testing.T) {
	harness.Slow(t)
	if os.Getuid() != 0 {
		t.Skip("the whole suite is running unprivileged")
	}
	e := harness.NewOn(t, "", harness.Nobody)
	e.Setenv("CORDON_TEST_BIN", e.Bin)
	e.Setenv("CI", os.Getenv("CI"))
	self := e.WriteMode(e.Dir+"/api.test", string(must(os.ReadFile(must(os.Executable())))), 0o755)
	got := e.Finish(e.Program(self, "-test.v", "-test.run", "^Test(Grant|TwoSessions|OverlappingJobs|Spill|ControlsAre|GC|HookRunsUnder|Unwritable)"))
	if got.Code != 0 || !strings.Contains(got.Stdout, "--- PASS: TestTwoSessions") {
		t.Error(got)
	}
}
