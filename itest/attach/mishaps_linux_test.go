package attach

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// bothWays runs a test with no host, and then with one.
func bothWays(t *testing.T, e *harness.Env, test func(h host)) {
	wantOK(t, e.Run("true", "--session", "s"))
	test(host{t: t, e: e})
	test(start(t, e))
}

func TestARunIsNoWiderThanItsOwnMode(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	bothWays(t, e, func(h host) {
		for range 15 {
			narrow := h.command("touch written", "--mode", "read-only")
			if err := narrow.Start(); err != nil {
				t.Fatal(err)
			}
			wantOK(t, h.run("true", "--mode", "workspace-write"))
			wantStatus(t, narrow, 1)
		}
		e.WantMissing("written")
	})
}

func TestNothingRunsFromAFolderThatIsGone(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	from := func(dir string) harness.Result {
		return e.Finish(e.Program("bash", "-c", `mkdir "$1"; cd "$1"; rmdir "$1"; "$0" run --session s -- 'touch ran'`, e.Bin+"/cordon", dir))
	}
	bothWays(t, e, func(host) {
		wantFailure(t, from(e.W+"/build"), 125, "INVALID_WORKDIR")
		e.WantMissing("ran")
		wantOK(t, from(e.O+"/elsewhere"))
		e.Sh("rm ran")
	})
}

func TestOutputThatIsLostIsAFailure(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	bothWays(t, e, func(host) {
		for _, c := range []struct {
			args   string
			status int
		}{{"'echo hi'", 125}, {"seq 500000", 125}, {"'echo hi; exit 3'", 3}, {"--json true", 125}} {
			wantFailure(t, e.Finish(e.Program("bash", "-c", `"$0" run --session s `+c.args+` >/dev/full`, e.Bin+"/cordon")), c.status, "no space left")
		}
		wantFailure(t, e.Finish(e.Program("bash", "-c", `"$0" run --session s 'echo hi >&2' 2>/dev/full`, e.Bin+"/cordon")), 125, "")
		if got := wantOK(t, e.Finish(e.Program("bash", "-c", `"$0" run --session s true >/dev/full`, e.Bin+"/cordon"))); got != "" {
			t.Error(got)
		}
	})
}

func TestAReaderThatStallsDoesNotOutlastASignal(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	e := harness.New(t)
	// With something hidden, Cordon relays the output.
	e.Policy(`hide = ["secret"]`)
	bothWays(t, e, func(h host) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = r.Close(), w.Close() }()
		cmd, said := h.command("head -c 100000 /dev/zero; touch full; yes"), &strings.Builder{}
		cmd.Stdout, cmd.Stderr = w, said
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		e.Eventually("the pipe is full", func() bool { return e.Exists("full") })
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if wantStatus(t, cmd, 143); said.Len() > 0 {
			t.Error(said)
		}
		e.Sh("rm full")
	})
}
