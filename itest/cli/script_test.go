// Package cli tests the cordon command. Most of it is the scripts in testdata.
package cli

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cordon/cordon/itest/harness"
)

// TestScripts runs each script in the workspace $W, beside the folder $O, with
// an empty home and so the built-in deployment. A script's files are in $WORK.
//
//	exits N ARGS...  runs cordon, and requires exit status N
func TestScripts(t *testing.T) {
	e := harness.New(t)
	testscript.Run(t, testscript.Params{
		Dir:         "testdata",
		WorkdirRoot: e.Mkdir(e.Dir + "/scripts"),
		Setup: func(env *testscript.Env) error {
			for name, dir := range map[string]string{"W": "w", "O": "o", "HOME": "home", "TMPDIR": "tmp"} {
				env.Setenv(name, filepath.Join(env.WorkDir, dir))
				if err := os.MkdirAll(env.Getenv(name), 0o755); err != nil {
					return err
				}
			}
			env.Setenv("PATH", e.Bin+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("CORDON_STATE_DIR", filepath.Join(env.WorkDir, "state"))
			env.Setenv("REPO", harness.Repo(t))
			env.Cd = env.Getenv("W")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: exits N ARGS...")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	if err := ts.Exec("cordon", args[1:]...); err != nil {
		exit, ok := err.(interface{ ExitCode() int })
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if got != want {
		ts.Fatalf("exit status %d, want %d", got, want)
	}
}
