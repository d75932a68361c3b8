//go:build linux || darwin

package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"

	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// TestMain makes the test binary a plugin too, so that every test crosses a real process boundary.
func TestMain(m *testing.M) {
	switch os.Getenv("FIXTURE") {
	case "shell":
		serve[sdk.Shell](scriptedShell{})
	case "fs":
		serve[sdk.FS](echoFS{})
	case "approval":
		serve[sdk.Approval](relayApproval{})
	case "snapshot":
		serve[sdk.Snapshot](&scriptedSnapshot{})
	case "dependent":
		plugin.Serve(sdk.Plugin[sdk.Shell]{
			Name: "dependent", Requires: []sdk.Requirement{{Seam: sdk.SeamSandbox}},
			Configure: func(ctx context.Context, setup sdk.Setup) (sdk.Shell, error) {
				c, err := setup.Sandbox.Confine(ctx, []string{"true"}, testPolicy)
				if err == nil {
					setup.Protect(c.Argv[0])
				}
				return scriptedShell{}, err
			},
		})
	}
	os.Exit(m.Run())
}

func serve[T any](impl T) {
	plugin.Serve(sdk.Plugin[T]{Name: "fixture", Configure: func(_ context.Context, setup sdk.Setup) (T, error) {
		if string(setup.Config) == `{"bad":true}` {
			return impl, fmt.Errorf("wrapped: %w", errors.Join(
				&sdk.ConfigError{Path: []string{"a"}, Message: "one"}, &sdk.ConfigError{Path: []string{"b", "0"}, Message: "two"}))
		}
		return impl, nil
	}})
}

var testPolicy = sdk.Policy{Mode: sdk.ReadOnly, Root: "/w", Network: sdk.Network{Mode: sdk.NetworkAllow}}

var testReport = sdk.Report{
	Mode: sdk.ReadOnly, Backend: "b", Gaps: []sdk.Gap{sdk.GapIoctl}, Denied: true,
	Evidence: sdk.EvidenceWitness, Denials: []sdk.Denial{{Op: sdk.OpCreate, Path: "/\xff"}},
}

// scriptedShell starts no process. A command's script names what it does instead.
type scriptedShell struct{}

func (scriptedShell) Traits(context.Context) (sdk.Traits, error) {
	return sdk.Traits{World: sdk.HostWorld}, nil
}

func (scriptedShell) Run(ctx context.Context, cmd sdk.Command, s sdk.Streams) (sdk.Outcome, error) {
	s.Started(&testReport)
	switch cmd.Script {
	case "cat":
		s.Network(sdk.NetworkDecision{Target: "example.com:443", Reason: "why"})
		_, isFile := s.Stdout.(*os.File)
		fmt.Fprint(s.Stderr, cmd.Argv, cmd.Dir, cmd.HostEnv, cmd.Env, cmd.Timeout, isFile)
		_, err := io.Copy(s.Stdout, s.Stdin)
		return sdk.Outcome{ExitCode: 3, TimedOut: true, Sandbox: &testReport}, err
	case "yes":
		for {
			if _, err := s.Stdout.Write(make([]byte, 4096)); err != nil {
				return sdk.Outcome{Signal: "SIGPIPE"}, nil
			}
		}
	case "wait":
		go func() { _, _ = s.Stdin.Read(make([]byte, 1)) }()
		<-ctx.Done()
		return sdk.Outcome{Signal: "SIGTERM"}, nil
	case "tidy":
		<-ctx.Done()
		time.Sleep(200 * time.Millisecond)
		return sdk.Outcome{}, os.WriteFile(cmd.Dir+"/tidied", nil, 0o600)
	case "linger":
		select {
		case <-ctx.Done():
			return sdk.Outcome{Signal: "SIGTERM"}, nil
		case <-time.After(2 * time.Millisecond):
		}
	case "route":
		fmt.Fprint(s.Stdout, route(ctx))
	case "deaf":
		time.Sleep(time.Hour)
	case "log":
		hclog.Default().Warn("a\x1b[2Jb", "key", 7)
	case "panic":
		panic("in the handler")
	case "last words":
		fmt.Fprint(s.Stdout, strings.Repeat("x", lastWords))
		panic("after its output")
	case "crash":
		go panic("in a goroutine")
		time.Sleep(time.Hour)
	}
	return sdk.Outcome{}, nil
}

// lastWords is more output than the host reads ahead, and less than a socket holds.
const lastWords = 6 << 10

// route names the gRPC method that a call arrived under.
func route(ctx context.Context) string {
	method, _ := grpc.Method(ctx)
	return path.Base(method)
}

// scriptedSnapshot does what a call's label says, and ends each call with its route and the count of cancelled ones.
type scriptedSnapshot struct {
	sdk.Snapshot
	cancelled atomic.Int64
}

func (s *scriptedSnapshot) Begin(ctx context.Context, req sdk.BeginRequest) error {
	switch req.Label {
	case "wait":
		_ = os.WriteFile(req.Scope.Root+"/waiting", nil, 0o600)
		<-ctx.Done()
		s.cancelled.Add(1)
		return sdk.Errorf(sdk.ErrCancelled, "cancelled")
	case "refuse":
		return sdk.Errorf(sdk.ErrSnapshotFailed, "refused")
	case "panic":
		panic("in the handler")
	}
	return nil
}

func (s *scriptedSnapshot) End(ctx context.Context, _ sdk.SnapshotScope, call int64) (sdk.Record, error) {
	return sdk.Record{Call: call, Label: route(ctx), Pruned: int(s.cancelled.Load())}, nil
}

type echoFS struct{ sdk.FS }

func (echoFS) Write(_ context.Context, req sdk.WriteRequest) (sdk.WriteResult, error) {
	if req.Observed == "" {
		return sdk.WriteResult{}, fmt.Errorf("wrapped: %w", &sdk.Error{Code: sdk.ErrFSSandboxDenied, Message: req.Path, Denial: &sdk.Denial{Op: sdk.OpWrite, Path: req.Path}})
	}
	return sdk.WriteResult{Path: req.Path, Version: req.Observed, Replacements: len(req.Content)}, nil
}

type relayApproval struct{ sdk.Approval }

func (relayApproval) Decide(ctx context.Context, req sdk.ApprovalRequest, ask sdk.Asker) (sdk.Decision, error) {
	switch req.Command {
	case "nonsense":
		return sdk.Decision{Verdict: "yes"}, nil
	case "withdraw":
		impatient, cancel := context.WithCancel(ctx)
		cancel()
		_, _ = ask(impatient, sdk.ApprovalRequest{ID: "first", From: req.From, To: req.To})
	}
	verdict, err := ask(ctx, req)
	return sdk.Decision{Verdict: verdict, Answerer: "client"}, err
}

func launchFixture(t *testing.T, name string, logger hclog.Logger) *Process {
	t.Helper()
	exe, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p, err := Start(t.Context(), Spec{Name: name, Path: exe, Env: []string{"FIXTURE=" + name}, Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func configured(t *testing.T, name string) *Process {
	t.Helper()
	p := launchFixture(t, name, nil)
	if err := p.Configure(t.Context(), sdk.Setup{}); err != nil {
		t.Fatal(err)
	}
	return p
}

func routeOfRun(t *testing.T, p *Process) string {
	t.Helper()
	var out strings.Builder
	if _, err := p.Shell().Run(t.Context(), script("route"), sdk.Streams{Stdout: &out}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// secondCall returns a shell whose next command goes over the socket, on Linux.
func secondCall(t *testing.T) *Process {
	t.Helper()
	p := configured(t, "shell")
	routeOfRun(t, p)
	return p
}

func bothWays(t *testing.T, test func(*testing.T, *Process)) {
	t.Run("gRPC", func(t *testing.T) { test(t, configured(t, "shell")) })
	t.Run("socket", func(t *testing.T) { test(t, secondCall(t)) })
}
