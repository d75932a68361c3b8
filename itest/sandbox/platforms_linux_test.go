package sandbox

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

func wantSaid(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// A wrapper that rejects options stands in for an old bwrap.
func TestBwrapIsAskedWhichOptionsItHas(t *testing.T) {
	for _, lacks := range []string{"--none", "--perms", "--bind-fd", "--perms|--bind-fd"} {
		for _, runners := range []string{`["bwrap"]`, `["bwrap", "landlock"]`} {
			t.Run(lacks+runners, func(t *testing.T) {
				e := harness.NewOn(t, "bwrap", os.Getuid())
				e.Configure("sandbox", "runners = "+runners)
				e.Write(e.Home+"/keys/id", "secret")
				e.Policy(`hide = ["~/keys"]`)
				fakeBwrap(e, e.Dir+"/fake", fmt.Sprintf(
					`for a; do case $a in %s) echo "bwrap: Unknown option $a" >&2; exit 1;; esac; done
echo $* >> %s/calls; exec %s "$@"`, lacks, e.O, harness.Need(t, "bwrap")))

				got := e.JSON(`touch in; cat ~/keys/id`)
				if got.Sandbox.Backend != "bwrap" || got.ExitCode != 1 || got.Stdout.Text != "" || !e.Exists("in") {
					t.Fatalf("%+v", got)
				}
				calls := strings.Split(strings.TrimSpace(e.Read(e.O+"/calls")), "\n")
				for _, option := range []string{"--perms", "--bind-fd"} {
					if strings.Contains(calls[len(calls)-1], option) == strings.Contains(lacks, option) {
						t.Errorf("%s must be used exactly if bwrap has it: %s", option, calls[len(calls)-1])
					}
				}
				if lacks == "--none" && len(calls) != 2 {
					t.Errorf("want one probe and the command: %q", calls)
				}
			})
		}
	}
}

func TestTheProbeAcceptsBwrapWithBusyBox(t *testing.T) {
	harness.On(t, "bwrap", func(t *testing.T, e *harness.Env) {
		e.Configure("sandbox", `runners = ["bwrap", "landlock"]`)
		sh := e.WriteMode(e.Dir+"/busybox/sh", e.Read(harness.Need(t, "busybox")), 0o755)
		fakeBwrap(e, e.Dir+"/fake", fmt.Sprintf(
			`for a; do shift; [ "$a" = /bin/sh ] && a=%s && : > %s/swapped; set -- "$@" "$a"; done; exec %s "$@"`,
			sh, e.O, harness.Need(t, "bwrap")))
		if got := e.JSON(`true`); got.Sandbox.Backend != "bwrap" || !e.Exists(e.O+"/swapped") {
			t.Errorf("%+v", got)
		}
	})
}

// Like bwrap while it starts, this runner has a child that does not end with it.
func TestAProbeEndsWithItsPlugin(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		e.Configure("sandbox", `runners = ["bwrap", "landlock"]`, `probe_timeout = "5m"`)
		fakeBwrap(e, e.Dir+"/fake", "export PROBE_OF="+e.W+"; sleep 60 & wait")
		for _, end := range []func(*harness.Client){
			func(c *harness.Client) { _ = c.Close() },
			func(c *harness.Client) {
				procs.Stop(t, c.Cmd.Process.Pid)
				if pid := procs.Plugin(c.Cmd.Process.Pid, "sandbox-local"); pid == 0 || syscall.Kill(pid, syscall.SIGKILL) != nil {
					t.Error("the plugin could not be killed")
				}
				_ = c.Cmd.Process.Kill()
			},
		} {
			c := e.MCP()
			e.Eventually("the probe runs", func() bool { return len(procs.Marked("PROBE_OF="+e.W)) > 0 })
			end(c)
			procs.WantNone(t, "PROBE_OF="+e.W)
		}
	})
}

// This kernel is not one with ABI 1. strace answers each thread's version query with 1, and
// the kernel then enforces the ruleset that such a kernel would be given.
func TestLandlockABI1ExplainsEXDEV(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		const script = `mkdir -p a b; touch a/f; ln -f a/f b/f`
		if got := e.MCP().Bash(script + `; echo EXDEV`); !e.Exists("b/f") || strings.Contains(got.Text, "ABI 1") {
			t.Fatalf("a later ABI allows it: %s", got.Text)
		}
		e.Sh("rm -r a b")
		wrapCordon(e, harness.Need(t, "strace")+" -f -qq -o /dev/null -e trace=landlock_create_ruleset"+
			" -e inject=landlock_create_ruleset:retval=1:when=1")
		c := e.MCP()
		wantSaid(t, c.Bash(script+" 2>&1").Text, "cross-device link", "Landlock (ABI 1)")
		e.WantMissing("b/f")
		if got := c.Bash(`touch $O/x`); !got.Facts.DeniedPath(e.O+"/x") || strings.Contains(got.Text, "ABI 1") {
			t.Errorf("another failure is not explained so: %s", got.Text)
		}
		wantSaid(t, e.Run(script).Stderr, "Landlock (ABI 1)")
		wantSaid(t, e.Cordon("doctor").Stdout, "Proof: passed", "Landlock ABI 1", "EXDEV", "truncate")
	})
}

func TestDoctorSaysWhyThereIsNoWitness(t *testing.T) {
	for name, why := range map[string]string{"switched off": "witness = false", "below a listener": "holds the seccomp listener"} {
		harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
			if got := e.Cordon("doctor"); got.Code != 0 || strings.Contains(got.Stdout, "witness is not running") {
				t.Fatal(got)
			}
			witnessLosses[name](t, e)
			e.Setenv("WSL_DISTRO_NAME", "test")
			got := e.Cordon("doctor").Stdout
			wantSaid(t, got, "witness is not running", why, "enforcement partial", "protected-names", "WSL 2")
			if name == "below a listener" {
				wantSaid(t, got, "networkingMode=nat")
			}
		})
	}
}
