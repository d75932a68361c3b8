package faults

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

func TestNothingOutlivesTheHost(t *testing.T) {
	for name, end := range map[string]func(server){
		"killed": func(s server) {
			// A stopped plugin cannot see its lifeline end until something wakes it.
			procs.Stop(s.t, s.plugin("fs-sandbox"))
			s.signal(s.Cmd.Process.Pid, syscall.SIGKILL)
		},
		"closed": func(s server) { _ = s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			harness.Each(t, func(t *testing.T, e *harness.Env) {
				s := serve(t, e)
				s.Call("bash", harness.Args{"command": lingering, "run_in_background": true})
				e.Eventually("the command runs", func() bool { return len(procs.Marked("COMMAND_OF="+e.W)) >= 2 })
				end(s)
				procs.WantNone(t, "W="+e.W)
			})
		})
	}
}

// The soak test stops the host for a whole minute. This is just past the limit for a ping.
func TestStoppedHostBlamesNoPlugin(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	e := harness.New(t)
	s := serve(t, e)
	s.wantConfined()
	shell := s.plugin("bash-sandbox")
	// The host pings only a plugin that has a call in flight.
	result := s.begin("bash", harness.Args{"command": `touch runs; until [ -e end ]; do sleep 0.1; done; echo ended`})
	e.Eventually("the command runs", func() bool { return e.Exists("runs") })
	// Holding the plugin first leaves a ping unanswered when the host stops.
	s.signal(shell, syscall.SIGSTOP)
	time.Sleep(1500 * time.Millisecond)
	s.signal(s.Cmd.Process.Pid, syscall.SIGSTOP)
	time.Sleep(6 * time.Second)
	s.signal(s.Cmd.Process.Pid, syscall.SIGCONT)
	time.Sleep(500 * time.Millisecond)
	s.signal(shell, syscall.SIGCONT)
	e.Write("end", "")
	if got := result(); got.Facts.Stdout.Text != "ended\n" || got.IsError {
		t.Errorf("the call did not survive: %s", got.Text)
	}
	s.wantConfined()
	if s.plugin("bash-sandbox") != shell {
		t.Errorf("the shell was restarted:\n%s", s.Stderr())
	}
}

func TestDeletedWorkspace(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		s := serve(t, e)
		s.wantConfined()
		if err := os.Remove(e.W); err != nil {
			t.Fatal(err)
		}
		wantFailure(t, s.Bash("true"), "INVALID_WORKSPACE", e.W)
		wantFailure(t, s.Call("write", harness.Args{"file_path": "f", "content": "x"}), "INVALID_WORKSPACE")
		e.WantMissing(e.W)
		// The host's own working folder is gone too, which must not keep a plugin from restarting.
		s.kill("bash-sandbox")
		e.Mkdir(e.W)
		s.wantConfined()
	})
}

func TestUnwritableStateFolder(t *testing.T) {
	uid := os.Getuid()
	if uid == 0 {
		uid = harness.Nobody
	}
	e := harness.NewOn(t, "", uid)
	e.Sh(`mkdir -m 500 "$CORDON_STATE_DIR"`)
	if facts := e.JSON("touch ran", "--session", "s"); facts.Error.Code != "SESSION_UNAVAILABLE" || !strings.Contains(facts.Error.Message, e.State) {
		t.Errorf("got %+v", facts)
	}
	e.WantMissing("ran")
	if r := e.Run("echo stores nothing"); r.Code != 0 || r.Stdout != "stores nothing\n" {
		t.Error(r)
	}
	if facts := e.JSON("true"); !slices.Contains(facts.Sandbox.Gaps, "runner-path") {
		t.Errorf("the writable folders went unrecorded, and there is no gap: %+v", facts)
	}
}

// onSmallDisk serves with a 256 KiB file system over dir, in a mount namespace of the server's
// own. It returns the way to that folder from outside, and a function that fills it.
func onSmallDisk(t *testing.T, e *harness.Env, dir string, flags ...string) (s server, view string, fill func()) {
	unshare := harness.Need(t, "unshare") + " -m"
	if os.Getuid() != 0 {
		unshare += "r"
	}
	mount := fmt.Sprintf(`%s sh -c 'mount -t tmpfs -o size=256k,mode=700 small "$0" && cd "$W" && exec "$@"' %s`, unshare, e.Mkdir(dir))
	if r := e.Finish(e.Program("sh", "-c", mount+" true")); r.Code != 0 {
		harness.Unavailable(t, "cannot mount a small file system: %s", r)
	}
	bin := e.Bin
	e.Bin = e.Dir + "/wrapper"
	e.WriteMode(e.Bin+"/cordon", "#!/bin/sh\nexec "+mount+" "+bin+`/cordon "$@"`+"\n", 0o755)
	s = serve(t, e, flags...)
	view = fmt.Sprintf("/proc/%d/root%s", s.Cmd.Process.Pid, dir)
	return s, view, func() {
		if err := os.WriteFile(view+"/filler", make([]byte, 1<<20), 0o600); err == nil {
			t.Fatal("the disk did not fill")
		}
	}
}

func TestFullWorkspace(t *testing.T) {
	e := harness.New(t)
	s, view, fill := onSmallDisk(t, e, e.W)
	s.Call("write", harness.Args{"file_path": "f", "content": "whole"})
	s.Call("read", harness.Args{"file_path": "f"})
	fill()
	wantFailure(t, s.Call("write", harness.Args{"file_path": "f", "content": strings.Repeat("x", 100_000)}), "FS_FAILED", "no space")
	e.WantFile(view+"/f", "whole")
	if left, err := os.ReadDir(view); len(left) != 2 {
		t.Errorf("the workspace holds %v, %v", left, err)
	}
	if got := s.Bash("head -c 100000 /dev/zero > g"); got.IsError || got.Facts.ExitCode != 1 || got.Facts.Sandbox.Denied {
		t.Errorf("a full disk is a command's own failure, not %+v", got)
	}
}

func TestFullStateFolder(t *testing.T) {
	e := harness.New(t)
	s, view, fill := onSmallDisk(t, e, e.State, "--session", "s")
	s.wantConfined()
	if got := s.Bash("head -c 1000000 /dev/zero | tr '\\0' x; echo end"); !strings.HasSuffix(got.Facts.Stdout.Text, "xend\n") && got.Facts.Error.Code != "SESSION_UNAVAILABLE" {
		t.Errorf("a spill that does not fit gave %.300s", got.Text)
	}
	fill()
	// The comment keeps the call's record from fitting in the log's last page.
	wantFailure(t, s.Bash("touch ran # "+strings.Repeat("x", 8192)), "SESSION_UNAVAILABLE", "no space")
	e.WantMissing("ran")

	e.Sh("rm -rf " + view + "/filler " + view + "/spills/*")
	s.wantConfined()
	e.Write(e.Dir+"/copy/sessions/s.jsonl", e.Read(view+"/sessions/s.jsonl"))
	e.Setenv("CORDON_STATE_DIR", e.Dir+"/copy")
	if r := e.Finish(e.Program(harness.Bin(t)+"/cordon", "session", "log", "s")); r.Code != 0 {
		t.Errorf("the log was damaged: %.500s", r)
	}
}
