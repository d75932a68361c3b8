package cli

import (
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// suspending runs a script under exec, from a shell that brings it back once it has stopped and the person has pressed Enter.
func suspending(t *testing.T, e *harness.Env, script string) *terminal {
	e.Write("program", script)
	return onTerminal(t, e, e.Program("bash", "-mc", `"$0" exec -- bash program; echo "stopped $?"; read; fg; echo "ended $?"`, e.Bin+"/cordon"))
}

func (term *terminal) wantResumed() {
	term.t.Helper()
	term.await("stopped 148")
	term.press("\n")
	term.await("ended 4")
	term.wantStatus(0)
}

// An editor takes Ctrl-Z as a key, and then stops its whole process group.
func TestAProgramCanSuspendItsExec(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		for _, script := range []string{"kill -TSTP 0", "trap '' TSTP; kill -STOP 0"} {
			term := suspending(t, e, script+"; touch resumed; exit 4")
			term.await("stopped 148")
			e.WantMissing("resumed")
			term.wantResumed()
			e.Sh("rm resumed")
		}
	})
}

// A pager catches Ctrl-Z, tidies the screen, and then stops itself while Cordon is stopped already.
func TestAProgramThatCatchesCtrlZComesBack(t *testing.T) {
	harness.Need(t, "python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		term := suspending(t, e, `exec python3 -c '
import os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP]); print("waiting", flush=True)
signal.sigwait([signal.SIGTSTP]); time.sleep(0.1); os.kill(os.getpid(), signal.SIGTSTP); print("tidied", flush=True)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP]); exit(4)'`)
		term.await("waiting")
		term.press("\x1a")
		term.await("tidied")
		term.wantResumed()
	})
}
