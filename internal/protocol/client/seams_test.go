//go:build linux || darwin

package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/sdk"
)

func script(text string) sdk.Command { return sdk.Command{Script: text, Policy: testPolicy} }

func wantError(t *testing.T, err error, code sdk.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %s: %v; want %s with %q", sdk.CodeOf(err), err, code, text)
	}
}

func TestRunCarriesEverything(t *testing.T) {
	bothWays(t, func(t *testing.T, p *Process) {
		input := make([]byte, 5<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(input)
		var stdout, stderr bytes.Buffer
		var started *sdk.Report
		var decision sdk.NetworkDecision
		outcome, err := p.Shell().Run(t.Context(),
			sdk.Command{Script: "cat", Argv: []string{"\xff"}, Dir: "/d", HostEnv: []string{"A=\xfe"}, Env: []string{"B=1"}, Timeout: time.Hour, Policy: testPolicy},
			sdk.Streams{
				Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr,
				Started: func(r *sdk.Report) { started = r }, Network: func(d sdk.NetworkDecision) { decision = d },
			})
		if diff := cmp.Diff(sdk.Outcome{ExitCode: 3, TimedOut: true, Sandbox: &testReport}, outcome) + cmp.Diff(&testReport, started); diff != "" || err != nil {
			t.Error(diff, err)
		}
		if !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "[\xff]/d[A=\xfe] [B=1] 1h0m0s false" || decision.Target != "example.com:443" {
			t.Errorf("got %d bytes, %q and %+v", stdout.Len(), &stderr, decision)
		}
	})
}

func TestOutputFileIsPassedAndReleased(t *testing.T) {
	bothWays(t, func(t *testing.T, p *Process) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		var stderr bytes.Buffer
		_, err = p.Shell().Run(t.Context(), script("cat"), sdk.Streams{Stdin: strings.NewReader("abc"), Stdout: w, Stderr: &stderr})
		if err := errors.Join(err, w.Close()); err != nil {
			t.Fatal(err)
		}
		// This ends only if the plugin has closed its copy.
		if got, _ := io.ReadAll(r); string(got) != "abc" || !strings.HasSuffix(stderr.String(), "true") {
			t.Errorf("got %q and %q", got, &stderr)
		}
	})
}

func TestFailedWriteBreaksThePipe(t *testing.T) {
	bothWays(t, func(t *testing.T, p *Process) {
		r, w := io.Pipe()
		_ = r.Close()
		if outcome, err := p.Shell().Run(t.Context(), script("yes"), sdk.Streams{Stdout: w}); outcome.Signal != "SIGPIPE" {
			t.Errorf("got %+v, %v", outcome, err)
		}
	})
}

func TestCancelStillGivesTheOutcome(t *testing.T) {
	bothWays(t, func(t *testing.T, p *Process) {
		silent, _ := io.Pipe()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		outcome, err := p.Shell().Run(ctx, script("wait"), sdk.Streams{Stdin: silent, Started: func(*sdk.Report) { cancel() }})
		if outcome.Signal != "SIGTERM" || err != nil {
			t.Errorf("got %+v, %v", outcome, err)
		}
	})
}

func TestShellThatIgnoresATimeoutIsEnded(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for -short")
	}
	t.Parallel()
	p, cmd := configured(t, "shell"), script("deaf")
	cmd.Timeout = time.Millisecond
	_, err := p.Shell().Run(t.Context(), cmd, sdk.Streams{})
	wantError(t, err, sdk.ErrPluginFailed, "did not end a command")
	wantError(t, p.Err(), sdk.ErrPluginFailed, "hung")
}

func TestPanics(t *testing.T) {
	bothWays(t, func(t *testing.T, p *Process) {
		_, err := p.Shell().Run(t.Context(), script("panic"), sdk.Streams{})
		wantError(t, err, sdk.ErrPluginFailed, "panicked: in the handler")
		if _, err := p.Shell().Run(t.Context(), script(""), sdk.Streams{}); err != nil {
			t.Fatalf("a handler's panic ended the plugin: %v", err)
		}
		_, err = p.Shell().Run(t.Context(), script("crash"), sdk.Streams{})
		wantError(t, err, sdk.ErrPluginFailed, "panic: in a goroutine")
		_, err = p.Shell().Traits(t.Context())
		wantError(t, err, sdk.ErrPluginFailed, `the plugin "shell"`)
	})
}

func TestLargestFileAndCodedErrors(t *testing.T) {
	fs := configured(t, "fs").FS()
	got, err := fs.Write(t.Context(), sdk.WriteRequest{Path: "/\xff", Content: make([]byte, sdk.MaxFileSize), Observed: "v", Policy: testPolicy})
	if want := (sdk.WriteResult{Path: "/\xff", Version: "v", Replacements: sdk.MaxFileSize}); got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = fs.Write(t.Context(), sdk.WriteRequest{Path: "/\xff", Policy: testPolicy})
	wantError(t, err, sdk.ErrFSSandboxDenied, "wrapped: /\xff")
	if coded, ok := errors.AsType[*sdk.Error](err); !ok || coded.Denial == nil || coded.Denial.Path != "/\xff" {
		t.Errorf("the denial was lost from %#v", err)
	}
	_, err = fs.Write(t.Context(), sdk.WriteRequest{Path: "/x", Observed: "v"})
	wantError(t, err, sdk.ErrInvalidArgs, "unknown mode")
}

func TestConfigErrorsKeepTheirPaths(t *testing.T) {
	p := launchFixture(t, "fs", nil)
	mistakes, other := wire.SplitConfigErrors(p.Configure(t.Context(), sdk.Setup{Config: []byte(`{"bad":true}`)}))
	if diff := cmp.Diff([]*sdk.ConfigError{{Path: []string{"a"}, Message: "one"}, {Path: []string{"b", "0"}, Message: "two"}}, mistakes); diff != "" || other != nil {
		t.Error(diff, other)
	}
	_, err := p.FS().Traits(t.Context())
	wantError(t, err, sdk.ErrPluginFailed, "before it was configured")
}

func TestDecide(t *testing.T) {
	approval := configured(t, "approval").Approval()
	request := func(command string) sdk.ApprovalRequest {
		return sdk.ApprovalRequest{
			ID: "i", Session: "s", Tool: "bash", Command: command, Path: "\xff", Change: "c", Workdir: "/w",
			From: sdk.ReadOnly, To: sdk.WorkspaceWrite, Justification: "j", Denials: testReport.Denials, Prompt: "p",
		}
	}
	withdrawn := make(chan struct{})
	d, err := approval.Decide(t.Context(), request("withdraw"), func(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
		if req.ID == "first" {
			<-ctx.Done()
			close(withdrawn)
			return sdk.AllowedOnce, nil
		}
		<-withdrawn
		if diff := cmp.Diff(request("withdraw"), req); diff != "" {
			t.Error(diff)
		}
		return sdk.Rejected, nil
	})
	if d != (sdk.Decision{Verdict: sdk.Rejected, Answerer: "client"}) {
		t.Errorf("a late answer to another question counted: %+v, %v", d, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	d, _ = approval.Decide(ctx, request(""), func(context.Context, sdk.ApprovalRequest) (sdk.Verdict, error) {
		cancel()
		return sdk.AllowedOnce, nil
	})
	if d.Verdict != sdk.Cancelled {
		t.Errorf("an answer after cancellation counted: %+v", d)
	}

	_, err = approval.Decide(t.Context(), request("nonsense"), nil)
	wantError(t, err, sdk.ErrPluginFailed, "unknown verdict")
	_, err = approval.Decide(t.Context(), request(""), func(context.Context, sdk.ApprovalRequest) (sdk.Verdict, error) { panic("oops") })
	wantError(t, err, sdk.ErrInternal, "panicked")
}
