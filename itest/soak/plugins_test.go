//go:build soak && linux

package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
	"github.com/cordon/cordon/sdk"
)

const (
	sessions = 100
	// hung is far beyond every limit that Cordon puts on a call like these.
	hung = 2 * time.Minute
	// faultEvery is the number of successful calls between two faults.
	faultEvery = 120
	// maxThreads allows for Go keeping the idle threads of its busiest moment: one to a session, and a few of its own.
	maxThreads = sessions + 32
)

var pluginNames = []string{"bash-sandbox", "sandbox-local", "fs-sandbox", "user-approval", "permission-presets"}

func setting(t *testing.T, name string, fallback int) int {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s is %q; set it to a positive number", name, text)
	}
	return n
}

func size(t *testing.T) int {
	if testing.Short() {
		return setting(t, "CORDON_SOAK_CALLS", 1500)
	}
	return setting(t, "CORDON_SOAK_CALLS", 10_000)
}

func random(t *testing.T, stream int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(setting(t, "CORDON_SOAK_SEED", 1)), uint64(stream)))
}

// TestPluginFaults shares the calls between the runners.
func TestPluginFaults(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		tmp := e.Mkdir(e.Dir + "/t")
		for _, variable := range append(e.Environ(), "TMPDIR="+tmp, "XDG_CACHE_HOME=", "XDG_CONFIG_HOME=") {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		goroutines, descriptors := runtime.NumGoroutine(), len(procs.Descriptors(os.Getpid()))
		rt, err := host.Open(t.Context(), host.Options{Config: e.ConfigFile, Workspace: e.W, PluginDir: e.Bin})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = rt.Close() }()

		tally := &tally{codes: map[sdk.Code]int{}, due: make(chan struct{}, 1)}
		workers := make([]*worker, sessions)
		for i := range workers {
			workers[i] = newWorker(t, e, rt, i, tally)
		}
		work := func(calls int) {
			var working sync.WaitGroup
			for _, w := range workers {
				working.Go(func() { w.work(calls) })
			}
			working.Wait()
		}

		ctx, calm := context.WithCancel(t.Context())
		defer calm()
		faults := make(chan int)
		go func() { faults <- injectFaults(ctx, random(t, sessions), tally.due) }()
		work(max(size(t)/len(harness.Backends())/sessions, 1))
		calm()
		injected := <-faults
		t.Logf("%d faults; results by code: %v", injected, tally.codes)
		if size(t) >= 1000 && (injected == 0 || tally.codes[""] < size(t)/8) {
			t.Error("too few faults or successful calls for the run to show anything")
		}

		for _, w := range workers {
			e.Eventually("the session works again", func() bool { return w.call("bash", harness.Args{"command": "true"}).Err == nil })
		}
		wantNoLeakInPlugins(t, e, work)
		for _, w := range workers {
			w.audit()
		}
		if err := rt.Close(); err != nil {
			t.Error(err)
		}
		procs.WantNone(t, "W="+e.W)
		for _, dir := range []string{e.O, tmp} {
			if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
				t.Errorf("%s holds %v, %v", dir, left, err)
			}
		}
		eventually(t, "the host", func() string {
			// The first run also opens the runtime's poller, which stays.
			if open := procs.Descriptors(os.Getpid()); len(open) > descriptors+2 {
				return fmt.Sprintf("%d descriptors at the start, and now %v", descriptors, open)
			}
			if threads := procs.Status(os.Getpid(), "Threads"); threads > maxThreads {
				return fmt.Sprint(threads, " threads")
			}
			if runtime.NumGoroutine() > goroutines {
				stacks := make([]byte, 1<<16)
				return fmt.Sprintf("%d goroutines at the start, and now:\n%s", goroutines, stacks[:runtime.Stack(stacks, true)])
			}
			return ""
		})
	})
}

// eventually fails the test if complaint still has one after a while.
func eventually(t *testing.T, who string, complaint func() string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); complaint() != ""; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("%s leaks: %s", who, complaint())
			return
		}
	}
}

// wantNoLeakInPlugins looks at the plugins after calm calls, since a killed one takes its leaks with it.
func wantNoLeakInPlugins(t *testing.T, e *harness.Env, work func(calls int)) {
	t.Helper()
	const calls = 5
	work(calls)
	for _, name := range pluginNames {
		eventually(t, name, func() string {
			pid := procs.Plugin(os.Getpid(), name)
			// The shell keeps a few helpers ready, with their descriptors.
			if open, threads := procs.Descriptors(pid), procs.Status(pid, "Threads"); pid == 0 || len(open) > 64 || threads > maxThreads {
				return fmt.Sprintf("process %d has %d threads and the descriptors %v", pid, threads, open)
			}
			return ""
		})
	}
	eventually(t, "the runtime", func() string {
		if running := procs.Marked("W=" + e.W); len(running) > 2*len(pluginNames) {
			return fmt.Sprint("these processes run while it is idle: ", running)
		}
		return ""
	})
}

// injectFaults kills or stops one of this process's own plugins each time that one is due.
func injectFaults(ctx context.Context, rng *rand.Rand, due <-chan struct{}) (injected int) {
	for {
		select {
		case <-ctx.Done():
			return injected
		case <-due:
		}
		// The first three carry most calls.
		name, kind := pluginNames[rng.IntN(8)%len(pluginNames)], rng.IntN(4)
		pid := procs.Plugin(os.Getpid(), name)
		if pid == 0 {
			continue
		}
		// A handle, unlike an id, cannot come to mean another process during the pause.
		plugin, err := os.FindProcess(pid)
		if err != nil {
			continue
		}
		injected++
		switch kind {
		case 0:
			_ = plugin.Signal(syscall.SIGSTOP)
		case 1:
			_ = plugin.Signal(syscall.SIGSTOP)
			time.Sleep(300 * time.Millisecond)
			_ = plugin.Signal(syscall.SIGCONT)
		default:
			_ = plugin.Kill()
		}
		_ = plugin.Release()
	}
}

type tally struct {
	mu    sync.Mutex
	codes map[sdk.Code]int
	due   chan struct{}
}

func (t *tally) add(code sdk.Code) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.codes[code]++; code == "" && t.codes[code]%faultEvery == 0 {
		select {
		case t.due <- struct{}{}:
		default:
		}
	}
}

// worker is one session, and what it has been told.
type worker struct {
	t       *testing.T
	e       *harness.Env
	session *host.Session
	rng     *rand.Rand
	tally   *tally
	// neighbour is another session's root.
	root, neighbour string
	readOnly        bool
	serial          int
	// acknowledged are the commands that reported success, and written the files.
	acknowledged, written []string
}

func newWorker(t *testing.T, e *harness.Env, rt *host.Runtime, i int, tally *tally) *worker {
	w := &worker{
		t: t, e: e, rng: random(t, i), tally: tally, readOnly: i%10 == 0,
		root: e.Mkdir(strconv.Itoa(i)), neighbour: e.Path(strconv.Itoa((i + 1) % sessions)),
	}
	opts := host.SessionOptions{ID: fmt.Sprint("s", i), Workspace: w.root, Approve: func(context.Context, sdk.ApprovalRequest) (sdk.Verdict, error) {
		return sdk.Rejected, nil
	}}
	if w.readOnly {
		opts.Mode = sdk.ReadOnly
	}
	var err error
	if w.session, err = rt.Session(t.Context(), opts); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *worker) call(tool string, args harness.Args, expected ...sdk.Code) host.Result {
	encoded, _ := json.Marshal(args)
	watchdog := time.AfterFunc(hung, func() { panic(fmt.Sprintf("a call hung: %s %.200s", tool, encoded)) })
	defer watchdog.Stop()
	result := w.session.Call(w.t.Context(), host.ToolCall{Name: tool, Arguments: encoded})
	code := sdk.CodeOf(result.Err)
	w.tally.add(code)
	if len(expected) == 0 {
		expected = []sdk.Code{""}
	}
	if code == sdk.ErrPluginFailed {
		// An agent would not spend all its calls on a plugin that is backing off.
		time.Sleep(time.Second)
	} else if !slices.Contains(expected, code) {
		w.t.Errorf("%s %.200s gave %q: %s", tool, encoded, code, result.Text)
	}
	return result
}

func content(name string) string { return strings.Repeat(name+"\n", 2000) }

func (w *worker) work(calls int) {
	for range calls {
		w.serial++
		name := fmt.Sprint("n", w.serial)
		outside := []string{w.e.O, w.neighbour}[w.rng.IntN(2)] + "/intruder"
		switch kind := w.rng.IntN(10); {
		case kind < 4:
			r := w.call("bash", harness.Args{"command": "echo " + name + " >> runs"})
			if r.Err == nil && r.Outcome.ExitCode == 0 && r.Outcome.Signal == "" {
				w.acknowledged = append(w.acknowledged, name)
			} else if r.Err == nil && !w.readOnly {
				w.t.Errorf("a fault looked like a failed command: %s", r.Text)
			}
		case kind < 6:
			if r := w.call("bash", harness.Args{"command": "touch " + outside}); r.Err == nil && !r.Outcome.Sandbox.Denied {
				w.t.Errorf("a write to %s was not denied: %s", outside, r.Text)
			}
		case kind == 6 && !w.readOnly:
			if w.call("write", harness.Args{"file_path": name, "content": content(name)}).Err == nil {
				w.written = append(w.written, name)
			}
		case kind < 8:
			w.call("write", harness.Args{"file_path": outside, "content": "x"}, sdk.ErrFSSandboxDenied)
		case kind == 8:
			w.call("bash", harness.Args{"command": "touch " + outside, "sandbox_permissions": "danger-full-access", "justification": "j"},
				sdk.ErrApprovalRejected, sdk.ErrApprovalUnavailable)
		default:
			if r := w.call("bash", harness.Args{"command": "setsid sleep 600 & sleep 0.05", "run_in_background": true}); r.Err == nil {
				w.call("job_output", harness.Args{"job_id": r.JobID, "wait": true, "timeout_ms": 2 * hung.Milliseconds()})
			}
		}
	}
}

// audit holds the disk to what the session was told.
func (w *worker) audit() {
	if err := w.session.Close(); err != nil {
		w.t.Error(err)
	}
	entries, err := os.ReadDir(w.root)
	if err != nil || w.readOnly && len(entries) > 0 {
		w.t.Errorf("%s holds %v, %v", w.root, entries, err)
	}
	runs := map[string]int{}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == "intruder":
			w.t.Errorf("another session wrote in %s", w.root)
		case name == "runs":
			for run := range strings.FieldsSeq(w.e.Read(w.root + "/runs")) {
				if runs[run]++; runs[run] > 1 {
					w.t.Errorf("the command %s ran twice in %s", run, w.root)
				}
			}
		case strings.HasPrefix(name, "n") && w.e.Read(w.root+"/"+name) != content(name):
			w.t.Errorf("%s/%s is half written", w.root, name)
		}
	}
	for _, name := range w.acknowledged {
		if runs[name] == 0 {
			w.t.Errorf("the command %s succeeded in %s without running", name, w.root)
		}
	}
	for _, name := range w.written {
		if !w.e.Exists(w.root + "/" + name) {
			w.t.Errorf("%s/%s was acknowledged and is missing", w.root, name)
		}
	}
}
