package secrets

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestOnlyItsOwnSessionReadsASpill(t *testing.T) {
	t.Parallel()
	harness.Spread(t, func(t *testing.T, e *harness.Env) {
		e.Policy("hide_secrets = true")
		own, other := e.MCP(), e.MCP()
		spill := own.Bash("echo " + marker + "; seq 20000").Facts.Stdout.SpillPath
		other.Bash("seq 20000")
		for c, want := range map[*harness.Client]bool{own: true, other: false} {
			for _, got := range []harness.ToolResult{c.Bash("head -1 " + spill), c.Call("read", harness.Args{"file_path": spill, "limit": 1})} {
				if strings.Contains(got.Text, marker) != want {
					t.Errorf("want readable = %v, got %s", want, got.Text)
				}
			}
		}
		e.Policy("hide_secrets = false")
		if r := e.Run("head -1 " + spill); r.Stdout != marker+"\n" {
			t.Errorf("the control: %s", r)
		}
	})
}

func TestAStoreThatOnlyTheCallerNamesIsHidden(t *testing.T) {
	t.Parallel()
	harness.Spread(t, func(t *testing.T, e *harness.Env) {
		e.Policy("hide_secrets = true")
		e.Setenv("PGPASSFILE", e.Write(e.O+"/hosts", marker))
		e.Write(e.O+"/callers", marker)
		if r := e.Cordon("session", "start", "s"); r.Code != 0 {
			t.Fatal(r)
		}
		defer e.Cordon("session", "stop", "s")
		if r := e.Run(`cat "$O/callers"`, "--session", "s"); r.Stdout != marker {
			t.Errorf("the control: %s", r)
		}
		e.Unsetenv("PGPASSFILE")
		e.Setenv("KUBECONFIG", e.O+"/callers")
		if got := e.JSON(`cat "$O/callers" "$O/hosts"`, "--session", "s"); got.Stdout.Text != "" || len(got.Sandbox.Denials) != 2 {
			t.Errorf("%+v", got)
		}
	})
}

func TestAStoreWithARelativePathIsHidden(t *testing.T) {
	t.Parallel()
	harness.Spread(t, func(t *testing.T, e *harness.Env) {
		e.Policy("hide_secrets = true")
		e.Write("kc", marker)
		e.Write("sub/kc", marker)
		read := func(variable string) string {
			return e.Sh(`cd sub; env -u PWD ` + variable + ` ` + e.Bin + `/cordon run --workspace .. --session s -- 'cat kc ../kc' 2>/dev/null || true`)
		}
		defer e.Cordon("session", "stop", "s")
		for range 2 {
			if open, hidden := read(""), read("KUBECONFIG=./kc"); open != marker+marker || hidden != "" {
				t.Errorf("read %q without the variable, and %q with it", open, hidden)
			}
			e.Cordon("session", "start", "s")
		}
		e.Write(e.O+"/kc", marker)
		if got := e.Sh(`cd "$O"; KUBECONFIG=kc ` + e.Bin + `/cordon run --session s -- 'cat "$O/kc"' 2>/dev/null || true`); got != "" {
			t.Errorf("a caller outside the workspace read %q", got)
		}
	})
}

func TestEverySpellingOfAVariablesPathIsClosed(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	e := harness.New(t)
	e.Policy("hide_secrets = true")
	store := e.Write(e.Home+"/k/c", marker)
	e.Sh(`mkdir ~/k/sub; ln -s ~/k/sub "$O/link"`)
	for spelling, want := range map[string]string{"": marker, "~/k/c": "", e.O + "/link/../c": ""} {
		if e.Setenv("AWS_SHARED_CREDENTIALS_FILE", spelling); e.Run("cat "+store).Stdout != want {
			t.Errorf("%q: want %q", spelling, want)
		}
	}
	l, err := net.Listen("unix", e.W+"/d.sock")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	_ = os.Chmod(e.W+"/d.sock", 0o777)
	for spelling, want := range map[string]int{"tcp://d.sock:1": 0, "unix://./d.sock": 1, "unix://d.sock": 1} {
		e.Setenv("DOCKER_HOST", spelling)
		if r := e.Run(`python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("d.sock")'`); r.Code != want {
			t.Errorf("%s: %s", spelling, r)
		}
	}
}
