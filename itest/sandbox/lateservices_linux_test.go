package sandbox

import (
	"net"
	"os"
	"slices"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// Every socket here is a listener of the test's own.

func TestAServiceThatNoMountCoveredIsAGap(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Setenv("DOCKER_HOST", "unix://"+e.O+"/engine")
		e.Setenv("XDG_RUNTIME_DIR", e.Mkdir(e.O+"/run"))
		stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: e.O + "/run/vscode-ipc-stale.sock"})
		if err != nil {
			t.Fatal(err)
		}
		stale.SetUnlinkOnClose(false)
		_ = stale.Close()

		c := e.MCP()
		during := func(what string, want bool, bound ...string) {
			t.Helper()
			job := c.Call("bash", harness.Args{"command": `touch started; until [ -e go ]; do sleep 0.01; done; rm started go`, "run_in_background": true})
			e.Eventually("the command starts", func() bool { return e.Exists("started") })
			for _, path := range bound {
				_ = os.Remove(path)
				serve(t, path)
			}
			e.Write("go", "")
			got := c.Call("job_output", harness.Args{"job_id": job.Facts.JobID, "wait": true}).Facts
			if got.ExitCode != 0 || slices.Contains(got.Sandbox.Gaps, "unix-sockets") != want {
				t.Errorf("%s: want the gap = %v, got %+v", what, want, got)
			}
		}
		during("another server starts", false, e.O+"/run/database")
		during("an editor starts", true, e.O+"/run/vscode-ipc-1.sock")
		during("the editor was there before", !e.HasMounts())
		during("an engine starts", true, e.O+"/engine")
		during("the engine restarts", true, e.O+"/engine")
		during("nothing changes", !e.HasMounts())
	})
}
