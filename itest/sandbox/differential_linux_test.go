package sandbox

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the differential test")
	steps = flag.Int("steps", harness.Rounds(80, 200), "operations in the differential test, for each runner and user")
)

// randomCalls draws system calls on a few names in the workspace, outside it, and in a protected and a hidden folder.
type randomCalls struct{ *rand.Rand }

func (r randomCalls) pick(options ...string) string { return options[r.IntN(len(options))] }

func (r randomCalls) name() string { return r.pick("a", "b", "c", "d") }

func (r randomCalls) path() string {
	path := r.pick("", "", "$W/", "$O/", "../o/", "../o/", "protected/", "../hidden/") + r.name()
	if r.IntN(3) == 0 {
		path += r.pick("/", "/", "/./", "//", "/"+r.name()+"/../") + r.name()
	}
	if r.IntN(12) == 0 {
		path += r.pick("/", "/.")
	}
	return path
}

func (r randomCalls) next() string {
	switch r.IntN(10) {
	case 0:
		return "symlink " + r.path() + " " + r.pick(r.name(), "$W/"+r.name(), "$O/"+r.name(), "$W/protected/"+r.name(), "$W/../hidden/"+r.name())
	case 1, 2:
		return r.pick("rename", "rename", "noreplace", "exchange", "link") + " " + r.path() + " " + r.path()
	case 3:
		return "chmod " + r.path() + " " + r.pick("755", "755", "700", "555")
	case 4:
		return r.pick("mkdir", "create") + " " + r.path()
	}
	return r.pick("read", "write", "create", "lock", "exclusive", "nofollow", "empty", "tmpfile", "truncate", "mkdir", "rmdir", "unlink", "unlink",
		"chown", "utimes", "lutimes", "setxattr", "rmxattr", "bind", "fchmod", "futimens", "openat2") + " " + r.path()
}

// A call that fails confined has changed nothing, so making it again unconfined shows what the sandbox cost.
func TestDeniedExactlyWhenOnlyTheSandboxStopsACall(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Policy(`protect = ["protected"]`, fmt.Sprintf(`hide = [%q]`, e.Dir+"/hidden"))
		e.Sh(`for d in $W $O $W/protected $W/../hidden; do mkdir -p $d/a/a; echo x > $d/b; echo x > $d/a/b; ln -s $O/a $d/c; ln -s $W/b $d/a/c; done`)
		guarded := func() string { return snapshot(t, e.O) + snapshot(t, e.W+"/protected") + snapshot(t, e.Dir+"/hidden") }

		c, calls := e.MCP(), randomCalls{rand.New(rand.NewPCG(*seed, uint64(e.UID)))}
		var allowed, denied, futile int
		for step := range *steps {
			script, before := "$SYS "+calls.next(), guarded()
			got := c.Bash(script)
			if got.IsError || guarded() != before {
				t.Fatalf("seed %d, step %d: %s changed what it must not, or did not run: %s", *seed, step, script, got.Text)
			}
			want := false
			if got.Facts.ExitCode == 0 {
				allowed++
			} else if want = e.Finish(e.Program("/bin/sh", "-c", script)).Code == 0; want {
				denied++
			} else {
				futile++
			}
			if got.Facts.Sandbox.Denied != want && (!want || !leftToTheKernel(e, script)) {
				t.Fatalf("seed %d, step %d: %s: denied must be %v: %s", *seed, step, script, want, got.Text)
			}
			// Renames made unconfined can carry a file across the boundary, but a link would join both sides for good.
			if want && strings.HasPrefix(script, "$SYS link") {
				e.Sh("$SYS unlink " + script[strings.LastIndexByte(script, ' ')+1:])
			}
			if strings.HasPrefix(script, "$SYS chmod") || strings.HasPrefix(script, "$SYS fchmod") {
				e.Sh(`chmod u+rwx $W $O $W/protected $W/../hidden`)
			}
		}
		t.Logf("%d allowed, %d denied, %d failed anyway", allowed, denied, futile)
		if min(allowed, denied, futile) < *steps/20 {
			t.Error("the calls do not cover all three outcomes")
		}
	})
}
