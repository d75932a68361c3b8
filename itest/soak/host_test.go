//go:build soak && linux

package soak

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

// TestHostKilledAtRandom kills a busy server, a starting command and a switch, over and over, on one session.
func TestHostKilledAtRandom(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		rng := random(t, 0)
		tmp := e.Mkdir(e.Dir + "/t")
		e.Setenv("TMPDIR", tmp)
		within := func(limit time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(limit))) }
		// runKilled reports whether the command succeeded before the kill reached it.
		runKilled := func(cmd *exec.Cmd, after time.Duration) bool {
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer time.AfterFunc(after, func() { _ = cmd.Process.Kill() }).Stop()
			return cmd.Wait() == nil
		}
		versions := []string{strings.Repeat("a\n", 200_000), strings.Repeat("b\n", 300_000)}
		e.Write("file", versions[0])

		// The kills are spread over the time that these take on this machine.
		start := time.Now()
		if r := e.Run("true", "--session", "s"); r.Code != 0 {
			t.Fatal(r)
		}
		usual := time.Since(start)

		for round := range max(size(t)/200, 2) {
			// Each write is logged whole and each opening reads it all, so one log for every round would take too long.
			id := "s" + strconv.Itoa(round/3)
			c := e.MCP("--session", id)
			call := func(tool string, args harness.Args) bool {
				_, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
				return err == nil
			}
			var busy sync.WaitGroup
			busy.Go(func() {
				for i := 0; call("read", harness.Args{"file_path": "file", "limit": 1}); i++ {
					call("write", harness.Args{"file_path": "file", "content": versions[i%2]})
				}
			})
			busy.Go(func() {
				for call("bash", harness.Args{"command": `setsid sleep 600 & touch "$O/x"; sleep 0.02`}) {
				}
			})
			time.Sleep(within(10 * usual))
			if err := c.Cmd.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			busy.Wait()
			_ = c.Close()

			runKilled(e.Command("run", "--session", id, "--", "setsid sleep 600 & sleep 600"), within(2*usual))
			acknowledged := runKilled(e.Command("session", "set", id, "--mode", "read-only"), within(3*usual))

			procs.WantNone(t, "W="+e.W)
			if got := e.Read("file"); got != versions[0] && got != versions[1] {
				t.Fatalf("round %d: the file is half written, at %d bytes", round, len(got))
			}
			facts := e.JSON("true", "--session", id)
			if facts.ExitCode != 0 || acknowledged && facts.Sandbox.Mode != "read-only" {
				t.Fatalf("round %d: the switch was acknowledged: %t; the session reopened as %+v", round, acknowledged, facts)
			}
			if r := e.Cordon("session", "set", id, "--mode", "workspace-write"); r.Code != 0 {
				t.Fatal(r)
			}
		}
		e.WantMissing(e.O + "/x")
		// A host killed between making a folder and starting its plugin leaves the folder, empty.
		folders, _ := os.ReadDir(tmp)
		for _, folder := range folders {
			if left, err := os.ReadDir(tmp + "/" + folder.Name()); len(left) > 0 || err != nil {
				t.Errorf("%s holds %v, %v", folder.Name(), left, err)
			}
		}
	})
}

// In a short run the minute passes during the other tests. A long run of those would outlast the harness's limit on a process.
func TestHostStoppedForAMinute(t *testing.T) {
	if !testing.Short() {
		t.Parallel()
	}
	e := harness.New(t)
	c := e.MCP()
	job := c.Call("bash", harness.Args{"command": "sleep 2; echo finished", "run_in_background": true}).Facts.JobID
	if err := c.Cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	end := time.Now().Add(time.Minute)
	if testing.Short() {
		t.Parallel()
	}
	time.Sleep(time.Until(end))
	if err := c.Cmd.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	if got := c.Call("job_output", harness.Args{"job_id": job, "wait": true}); !strings.Contains(got.Text, "finished") {
		t.Errorf("got %+v", got)
	}
	if got := c.Bash(`touch "$O/x"`); !got.Facts.Sandbox.Denied || strings.Contains(c.Stderr(), "restarting") {
		t.Errorf("got %+v\n%s", got, c.Stderr())
	}
}
