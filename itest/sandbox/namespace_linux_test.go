package sandbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestTheDefaultRunnerNeedsNoOtherProgram(t *testing.T) {
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Configure("sandbox")
		e.Sh(`mkdir "$O/bin"; ln -s "$(command -v bash)" "$O/bin/"; git init -q`)
		e.Setenv("PATH", e.O+"/bin")
		got := e.JSON(`> in; > "$O/out"`)
		if got.Sandbox.Backend != "namespace" || got.Sandbox.Enforcement != "full" || !got.DeniedPath(e.O+"/out") {
			t.Errorf("%+v", got)
		}
		e.WantFile("in", "")
		e.WantMissing(e.O + "/out")
	})
}

// forbid leaves Cordon no namespace of one kind. Each user namespace has its own limits, so this changes nothing on the machine.
func forbid(t *testing.T, e *harness.Env, kind string) {
	e.Configure("sandbox")
	bin := e.Bin
	e.Bin = e.Dir + "/wrapper"
	e.WriteMode(e.Bin+"/cordon", fmt.Sprintf(`#!/bin/sh
exec unshare --map-user=1000 --map-group=1000 --keep-caps sh -c '
echo 0 > /proc/sys/user/max_%s_namespaces && exec %s --ambient-caps=-all --inh-caps=-all "$@"' sh %s/cordon "$@"
`, kind, harness.Need(t, "setpriv"), bin), 0o755)
}

func TestALimitOnNamespacesIsNamed(t *testing.T) {
	t.Parallel()
	for kind, policy := range map[string]string{"pid": "", "net": `network = "none"`} {
		harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
			forbid(t, e, kind)
			e.Policy(policy)
			if r := e.Cordon("doctor"); !strings.Contains(r.Stdout, "user.max_") {
				t.Errorf("%s: %s", kind, r)
			}
		})
	}
}

func TestWhereUserNamespacesAreRefusedTheNextRunnerIsUsed(t *testing.T) {
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		forbid(t, e, "user")
		if got := e.JSON(`touch in "$O/out"`); got.Sandbox.Backend != "landlock" || !got.DeniedPath(e.O+"/out") {
			t.Errorf("%+v", got)
		}
		e.WantFile("in", "")
		e.WantMissing(e.O + "/out")
		if r := e.Cordon("doctor"); r.Code != 0 || !strings.Contains(r.Stdout, "sysctl user.max_user_namespaces=") {
			t.Errorf("doctor does not say how to allow them: %s", r)
		}
		e.Configure("sandbox", `runners = ["namespace"]`)
		wantUnavailable(t, e, "cannot make namespaces", "cordon doctor")
	})
}

func TestNsRunByItself(t *testing.T) {
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		run := func(args ...string) harness.Result { return e.Finish(e.Program(e.Bin+"/ns-run", args...)) }
		if r := run("--rw", e.W, "--", "bash", "-c", `touch in "$O/out"; exit 7`); r.Code != 7 {
			t.Errorf("%s", r)
		}
		e.WantFile("in", "")
		e.WantMissing(e.O + "/out")

		e.Sh(`ln -s "$O" link`)
		touch := []string{"--", "touch", e.W + "/ran"}
		for says, args := range map[string][]string{
			"unexpected argument":      {"--frobnicate", "/"},
			"needs an absolute path":   {"--ro", "relative"},
			"not a descriptor above 2": {"--status", "1"},
			"no such file":             {"--ro", e.W + "/missing"},
			"symbolic links":           {"--rw", e.W + "/link"},
		} {
			r := run(append(append([]string{"--rw", e.W}, args...), touch...)...)
			if r.Code != 125 || !strings.HasPrefix(r.Stderr, "ns-run: ") || !strings.Contains(r.Stderr, says) || strings.Count(r.Stderr, "\n") != 1 {
				t.Errorf("%q: %s", args, r)
			}
		}
		for _, args := range [][]string{{}, {"--"}, {"--rw", e.W}, append([]string{"--first", "3", "--rw", e.W}, touch...)} {
			if r := run(args...); r.Code != 125 {
				t.Errorf("%q: %s", args, r)
			}
		}
		e.WantMissing("ran")
	})
}

func TestManyMountsHoldOrNameTheLimitOnDescriptors(t *testing.T) {
	t.Parallel()
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Configure("shell", "witness = false")
		e.Policy(`protect = ["*.lock"]`)
		e.Sh(`touch {1..300}.lock`)
		e.Run(`for f in *.lock new; do echo x >$f; done`)
		if said := e.Sh(`ulimit -n 200; ` + e.Bin + `/cordon run -- 'echo x >ran' 2>&1 || true`); !strings.Contains(said, "ulimit -Hn") {
			t.Error(said)
		}
		if written := e.Sh(`find . -type f -size +0`); written != "./new\n" {
			t.Errorf("written: %s", written)
		}
	})
}

func TestNestedStepsEachDecideForTheirOwnFolder(t *testing.T) {
	t.Parallel()
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Sh(`mkdir -p a/b/c/d`)
		args := []string{"--rw", e.W, "--rw", e.W + "/a", "--ro", e.W + "/a/b", "--rw", e.W + "/a/b/c", "--ro", e.W + "/a/b/c/d"}
		e.Finish(e.Program(e.Bin+"/ns-run", append(args, "--", "touch", "f", "a/f", "a/b/f", "a/b/c/f", "a/b/c/d/f")...))
		if written := e.Sh(`find . -name f | sort`); written != "./a/b/c/f\n./a/f\n./f\n" {
			t.Errorf("written: %s", written)
		}
	})
}
