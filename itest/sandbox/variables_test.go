//go:build unix

package sandbox

import (
	"os"
	"strconv"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// A later call of a server finds a launcher on standby, and a closed network puts a second launcher behind the first.
func TestVariablesKeptFromTheRunnerReachTheCommand(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		path, odd := os.Getenv("PATH")+":"+e.W+"/my bin", "a=b --set \n é"
		e.Setenv("PATH", path)
		e.Setenv("PYTHONPATH", odd)
		for _, network := range []string{"allow", "none"} {
			e.Policy(`network = "` + network + `"`)
			c := e.MCP()
			for range 3 {
				got := c.Bash(`echo "$PYTHONPATH"; env | grep ^PATH= | cut -c -` + strconv.Itoa(len("PATH="+path)) + `; touch $O/out`).Facts
				if got.Stdout.Text != odd+"\nPATH="+path+"\n" || !got.DeniedPath(e.O+"/out") {
					t.Errorf("with network = %q: %+v", network, got)
				}
			}
		}
		e.WantMissing(e.O + "/out")
	})
}
