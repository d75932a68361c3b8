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
		return e.Finish(e.Program("bash", "-c", `mkdir "$1"; cd "$1"; rmdir "$1"; PWD=/ "$0" run --session s -- 'touch ran'`, e.Bin+"/cordon", dir))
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
		}{{"'echo hi'", 125}, {"seq 500000", 125}, {"'seq 500000 | cat'", 125}, {"'echo hi; exit 3'", 3}, {"--json true", 125}} {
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
		// The denial gives Cordon a line of its own to write.
		cmd := h.command(`touch "$O/denied" 2>&-; head -c 100000 /dev/zero; touch full; yes`)
		cmd.Stdout, cmd.Stderr = w, w
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		e.Eventually("the pipe is full", func() bool { return e.Exists("full") })
		_ = cmd.Process.Signal(syscall.SIGTERM)
		wantStatus(t, cmd, 143)
		e.Sh("rm full")
	})
}

func TestACallerHearsOfItsOwnCall(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	h := start(t, e)
	first, said := h.command("touch began; until [ -e go ]; do sleep 0.05; done", "--grant", "write:"+e.O+"/new/"), &strings.Builder{}
	first.Stderr = said
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	e.Eventually("the first runs", func() bool { return e.Exists("began") })
	second := h.run("touch go")
	if wantStatus(t, first, 0); !strings.Contains(said.String(), e.O+"/new") || second.Stderr != "" {
		t.Errorf("the first heard %q, and the second %q", said, second.Stderr)
	}
}

func TestAnotherDeploymentThanTheHostsIsNoted(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Block(narrow)
	start(t, e)
	explain := func() string { return e.Cordon("explain", "--session", "s", "f").Stderr }
	if said := explain(); said != "" {
		t.Error(said)
	}
	c := e.MCP("--session", "s", "--profile", "narrow")
	c.Bash("true")
	_ = c.Close()
	for _, said := range []string{c.Stderr(), explain()} {
		if !strings.Contains(said, "another policy") {
			t.Errorf("no notice in %q", said)
		}
	}
}

func TestACommandHasItsCallersUmask(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	bothWays(t, e, func(host) {
		got := e.Sh(`for m in 077 000; do umask $m; for run in umask 'sh -c umask'; do ` + e.Bin + `/cordon run --session s -- $run; done; done`)
		got += e.Sh(`umask 077; env "a.b=it's" ` + e.Bin + `/cordon run --session s -- printenv a.b`)
		e.Sh(`umask 077; ` + e.Bin + `/cordon run --session s -- true $(seq -f 'file-%020g' 7000)`)
		if got != "0077\n0077\n0000\n0000\nit's\n" {
			t.Error(got)
		}
	})
}
