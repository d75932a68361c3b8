package machine

import (
	"regexp"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestTheResultSaysWhatWasLeftRunning(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		c := e.MCP()
		for range 3 {
			text := c.Bash(`nohup sleep 9 &`).Text
			// On a busy machine the child may still be the shell, or nohup.
			if !regexp.MustCompile(`left running \([^,]*sleep 9( &)?\)`).MatchString(text) || !strings.Contains(text, "run_in_background") {
				t.Errorf("%s", text)
			}
			prints(t, c, `sleep 0.05 & echo a | cat; wait`, "a\n")
		}
		for _, mode := range []string{"workspace-write", "danger-full-access"} {
			if r := e.Run(`for i in {1..10}; do (exec -a $'a\nb' sleep 9) &
				until [[ $(tr '\0' ' ' </proc/$!/cmdline) == a?b\ 9* ]]; do :; done; done`, "--mode", mode); !strings.Contains(r.Stderr, `\nb 9`) ||
				!strings.Contains(r.Stderr, ", 2 more)") || strings.Count(r.Stderr, "\n") != 1 || r.Code != 0 {
				t.Errorf("%s", r)
			}
		}
	})
}

func TestEveryProcessGetsItsGrace(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		t.Parallel()
		e.Write("slow", `trap 'sleep 0.5; touch cleaned; exit' TERM; touch ready; while :; do sleep 0.1; done 2>/dev/null`)
		c := e.MCP()
		for _, script := range []string{"bash slow | tail", "(setsid bash slow &); sleep 600"} {
			e.Sh("rm -f cleaned")
			r := c.Call("job_kill", harness.Args{"job_id": job(e, c, script)})
			if !e.Exists("cleaned") || r.Facts.Signal != "SIGTERM" || strings.Contains(r.Text, "left running") {
				t.Errorf("%s: %s", script, r.Text)
			}
		}
		// One that ignores TERM does not hold the call for good.
		c.Call("job_kill", harness.Args{"job_id": job(e, c, `(trap '' TERM; touch ready; sleep 5; touch late) | tail`)})
		e.WantMissing("late")
	})
}

func TestAnInterruptedCommitLeavesNoLock(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`git init -q; echo a > a; git add a`)
		e.WriteMode(".git/hooks/pre-commit", "#!/bin/sh\ntest -e .git/index.lock && touch ready; sleep 600\n", 0o755)
		c := e.MCP()
		c.Call("job_kill", harness.Args{"job_id": job(e, c, `git commit -am x 2>&1 | tail`)})
		e.WantMissing(".git/index.lock")
	})
}

func TestProcessesWorkAsUnconfined(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		c := e.MCP()
		prints(t, c, `python3 -c '
import os, time
master, slave = os.openpty()
os.open(os.ttyname(slave), os.O_RDWR); os.close(master); time.sleep(0.1); print("alive")'`, "alive\n")
		prints(t, c, `python3 -c '
import resource, subprocess
child = subprocess.Popen(["sleep", "9"])
resource.prlimit(child.pid, resource.RLIMIT_NOFILE, (9, 9)); print(resource.prlimit(child.pid, resource.RLIMIT_NOFILE))
child.kill(); child.wait()'`, "(9, 9)\n")
	})
}

func TestLandlockChangesNoLimitOutside(t *testing.T) {
	t.Parallel()
	harness.Need(t, "prlimit")
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		e.Write("try", `sleep 9 & `+e.Bin+`/cordon run --mode $1 -- "prlimit --nofile=9:9 --pid $!" 2>/dev/null
			echo $? $(prlimit --nofile --pid $! -o hard --noheadings | grep -cw 9); kill $!`)
		if got := e.Sh(`bash try workspace-write; bash try danger-full-access`); got != "1 0\n0 1\n" {
			t.Errorf("%q", got)
		}
		if f := e.JSON(`prlimit --nofile=9:9 --pid $PPID`); f.ExitCode != 1 {
			t.Errorf("the reaper's limits: %+v", f)
		}
	})
}
