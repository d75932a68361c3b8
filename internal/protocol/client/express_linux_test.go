package client

import (
	"context"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

func TestTheSocketCarriesOneCommandAtATime(t *testing.T) {
	p := configured(t, "shell")
	if first, second := routeOfRun(t, p), routeOfRun(t, p); first != "Run" || second != "Serve" {
		t.Errorf("the routes were %s and %s", first, second)
	}
	ctx, cancel := context.WithCancel(t.Context())
	beside := ""
	outcome, err := p.Shell().Run(ctx, script("wait"), sdk.Streams{Stdin: strings.NewReader(""), Started: func(*sdk.Report) {
		beside = routeOfRun(t, p)
		cancel()
	}})
	if after := routeOfRun(t, p); beside != "Run" || after != "Serve" || outcome.Signal != "SIGTERM" || err != nil {
		t.Errorf("the routes were %s and %s, around %+v, %v", beside, after, outcome, err)
	}
}

func TestAPluginThatCannotTakeTheSocketIsCalledWithoutIt(t *testing.T) {
	p := secondCall(t)
	var usual unix.Rlimit
	if err := unix.Prlimit(p.PID(), unix.RLIMIT_NOFILE, nil, &usual); err != nil {
		t.Fatal(err)
	}
	routeUnder := func(limit unix.Rlimit) string {
		if err := unix.Prlimit(p.PID(), unix.RLIMIT_NOFILE, &limit, nil); err != nil {
			t.Fatal(err)
		}
		return routeOfRun(t, p)
	}
	if short, after := routeUnder(unix.Rlimit{Max: usual.Max}), routeUnder(usual); short != "Run" || after != "Serve" {
		t.Errorf("the routes were %s and %s", short, after)
	}
}

func TestALateStopReachesNoOtherCommand(t *testing.T) {
	p := secondCall(t)
	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() {
			for round := range 100 {
				ctx, cancel := context.WithCancel(t.Context())
				_, err := p.Shell().Run(ctx, script(""), sdk.Streams{Started: func(*sdk.Report) {
					time.AfterFunc(time.Duration(round)*time.Microsecond, cancel)
				}})
				outcome, nextErr := p.Shell().Run(t.Context(), script("linger"), sdk.Streams{})
				if err != nil || nextErr != nil || outcome.Signal != "" {
					t.Errorf("round %d: %v, and then %+v, %v", round, err, outcome, nextErr)
				}
			}
		})
	}
	callers.Wait()
}

type snapshotCalls struct {
	*testing.T
	*Process
	scope sdk.SnapshotScope
}

// onSocket returns a snapshot plugin whose calls have begun to go over the socket.
func onSocket(t *testing.T) snapshotCalls {
	s := snapshotCalls{t, configured(t, "snapshot"), sdk.SnapshotScope{Root: t.TempDir(), Store: "/s", Session: "s"}}
	if err := s.begin(t.Context(), ""); err != nil || s.end().Label != "Serve" {
		t.Fatal("the socket is not in use:", err)
	}
	return s
}

func (s snapshotCalls) begin(ctx context.Context, label string) error {
	return s.Snapshot().Begin(ctx, sdk.BeginRequest{Scope: s.scope, Call: 1, Label: label})
}

func (s snapshotCalls) end() sdk.Record {
	s.Helper()
	record, err := s.Snapshot().End(s.Context(), s.scope, 1)
	if err != nil {
		s.Fatal(err)
	}
	return record
}

// interrupt returns the error of a Begin during which act is called.
func (s snapshotCalls) interrupt(ctx context.Context, act func()) error {
	go func() {
		for _, err := os.Stat(s.scope.Root + "/waiting"); err != nil && ctx.Err() == nil; _, err = os.Stat(s.scope.Root + "/waiting") {
			time.Sleep(time.Millisecond)
		}
		act()
	}()
	return s.begin(ctx, "wait")
}

func TestASnapshotCallOnTheSocketFailsAlone(t *testing.T) {
	s := onSocket(t)
	wantError(t, s.begin(t.Context(), "refuse"), sdk.ErrSnapshotFailed, "refused")
	wantError(t, s.begin(t.Context(), "panic"), sdk.ErrPluginFailed, "panicked: in the handler")
	ctx, cancel := context.WithCancel(t.Context())
	wantError(t, s.interrupt(ctx, cancel), sdk.ErrCancelled, "cancelled")
	for deadline := time.Now().Add(20 * time.Second); s.end().Pruned != 1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the plugin's call was not cancelled")
		}
	}
	if route := s.end().Label; route != "Serve" {
		t.Errorf("the route is now %s", route)
	}
}

func TestAPluginsEndDoesNotPassForACancelledCall(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		s := onSocket(t)
		wantError(t, s.interrupt(t.Context(), func() { _ = syscall.Kill(s.PID(), signal) }), sdk.ErrPluginFailed, "was not repeated")
	}
}

func TestOutputBeforeAFailureArrives(t *testing.T) {
	bothWays(t, func(t *testing.T, p *Process) {
		var out strings.Builder
		slowly := func(*sdk.Report) { time.Sleep(100 * time.Millisecond) }
		_, err := p.Shell().Run(t.Context(), script("last words"), sdk.Streams{Stdout: &out, Started: slowly})
		wantError(t, err, sdk.ErrPluginFailed, "panicked: after its output")
		if out.Len() != lastWords {
			t.Errorf("%d bytes of %d arrived", out.Len(), lastWords)
		}
	})
}

func TestCancelledCallsLeaveNoSockets(t *testing.T) {
	s := onSocket(t)
	open := func() int {
		count := 0
		for _, pid := range []int{s.PID(), os.Getpid()} {
			entries, err := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/fd")
			if err != nil {
				t.Skip(err)
			}
			count += len(entries)
		}
		return count
	}
	before := open()
	for round := range 200 {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Duration(round)*time.Microsecond, cancel)
		wantError(t, s.begin(ctx, "wait"), sdk.ErrCancelled, "cancelled")
	}
	for deadline := time.Now().Add(5 * time.Second); open() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d descriptors were open, and now %d are", before, open())
		}
	}
}
