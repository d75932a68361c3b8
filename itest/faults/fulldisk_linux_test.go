package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

func TestAFullDiskKeepsNothingFromStoppingOrReading(t *testing.T) {
	harness.Slow(t)
	for name, hook := range map[string]string{"plain": "", "hooked": `hook "pre_tool" { command = "if grep -q forbidden; then exit 2; fi" }`} {
		t.Run(name, func(t *testing.T) {
			harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
				e.Block(hook)
				bin := e.Bin
				s, view, fill := onSmallDisk(t, e, e.State, "--session", "s")
				// cordon runs a command beside the server, where the small disk is mounted.
				cordon := func(args ...string) harness.Result {
					enter := []string{"-t", fmt.Sprint(s.Cmd.Process.Pid), "-m", "-w"}
					if os.Getuid() != 0 {
						enter = append(enter, "-U", "--preserve-credentials")
					}
					return e.Finish(e.Program(harness.Need(t, "nsenter"), append(append(enter, bin+"/cordon"), args...)...))
				}
				if r := cordon("session", "start", "hosted", "--idle", "2m"); r.Code != 0 {
					t.Fatal(r)
				}
				e.Write("f", "content\n")
				e.Write("forbidden", "content\n")
				job := harness.Args{"job_id": s.Call("bash", harness.Args{"command": lingering, "run_in_background": true}).Facts.JobID}
				e.Eventually("the command runs", func() bool { return len(procs.Marked("COMMAND_OF="+e.W)) >= 2 })
				fill()
				// The log's last page has room for a few more events.
				for range 100 {
					s.Call("job_list", harness.Args{})
				}
				log := e.Read(view + "/sessions/s.jsonl")
				wantFailure(t, s.Bash("touch ran"), "SESSION_UNAVAILABLE", "no space")
				wantFailure(t, s.Call("write", harness.Args{"file_path": "ran", "content": ""}), "SESSION_UNAVAILABLE", "no space")
				e.WantMissing("ran")
				if hook != "" {
					wantFailure(t, s.Call("read", harness.Args{"file_path": "forbidden"}), "HOOK_BLOCKED")
				}

				for _, c := range []struct {
					tool, want string
					args       harness.Args
				}{
					{"job_list", "running", harness.Args{}},
					{"job_output", "running", job},
					{"read", "content", harness.Args{"file_path": "f"}},
					{"job_kill", "killed", job},
				} {
					if got := s.Call(c.tool, c.args); got.IsError || !strings.Contains(got.Text, c.want) || !strings.Contains(got.Text, "could not be logged") {
						t.Errorf("%s gave %+v", c.tool, got)
					}
				}
				procs.WantNone(t, "COMMAND_OF="+e.W)
				e.WantFile(view+"/sessions/s.jsonl", log)

				for _, command := range []string{
					"session list", "session show s", "session log s", "explain --session s f", "approvals", "session stop hosted", "session rm hosted", "gc",
				} {
					fill()
					if r := cordon(strings.Fields(command)...); r.Code != 0 {
						t.Errorf("%s: %s", command, r)
					}
				}
			})
		})
	}
}
