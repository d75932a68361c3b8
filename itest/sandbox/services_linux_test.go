package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// Every socket here is a listener of the test's own.

func TestServicesThatVariablesNameAreClosed(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Setenv("XDG_RUNTIME_DIR", e.Mkdir(e.O+"/run"))
		named := []string{
			e.O + "/7_interop", e.O + "/8_interop", e.O + "/nvim", "@" + e.O + "/a bus", "@" + e.O + "/kitty",
		}
		usual := []string{e.O + "/run/vscode-ipc-1.sock"}
		others := []string{e.O + "/database", "@" + e.O + "/display"}
		check := func(sockets []string, closed bool) {
			t.Helper()
			c := e.MCP()
			for _, socket := range sockets {
				got := c.Bash(fmt.Sprintf("$SYS connect %q", socket))
				if got.Facts.DeniedPath(socket) != closed || got.Facts.ExitCode != map[bool]int{true: 1}[closed] {
					t.Errorf("%s: want closed = %v, got %s", socket, closed, got.Text)
				}
			}
		}
		for _, sockets := range [][]string{named, usual, others} {
			for _, socket := range sockets {
				serve(t, socket)
			}
		}
		check(named, false)

		e.Setenv("WSL_INTEROP", named[0])
		e.Setenv("NVIM", named[2])
		e.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nonexistent;unix:guid=0a,abstract="+e.O+"/a%20bus")
		e.Setenv("KITTY_LISTEN_ON", "unix:"+named[4])
		check(append(named, usual...), true)
		check(others, false)
	})
}

func TestACommandsOwnServiceStaysOpen(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Setenv("SCREENDIR", e.Mkdir("screens"))
		got := e.JSON(`$SYS loop $W/screens/own`)
		if got.ExitCode != 0 || got.Sandbox.Denied {
			t.Errorf("%+v", got)
		}
	})
}

// connectLater starts a command, then serves the sockets, and returns what the command then printed.
func connectLater(t *testing.T, e *harness.Env, script string, sockets ...string) string {
	t.Helper()
	var out strings.Builder
	cmd := e.Command("run", "--", `touch started; until [ -e go ]; do sleep 0.02; done; `+script)
	cmd.Stdout = &out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	e.Eventually("the command starts", func() bool { return e.Exists("started") })
	for _, socket := range sockets {
		e.Mkdir(filepath.Dir(socket))
		serve(t, socket)
	}
	e.Write("go", "")
	if err := cmd.Wait(); err != nil {
		t.Fatal(err, out.String())
	}
	return out.String()
}

func TestAServiceThatStartsLaterIsClosed(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Setenv("WSL_INTEROP", e.O+"/wsl/1_interop")
		e.Setenv("DOCKER_HOST", "unix://"+e.O+"/engine")
		e.Setenv("SCREENDIR", e.Mkdir("screens"))
		got := connectLater(t, e, `ln screens/s alias
for s in $O/wsl/2_interop $O/engine screens/s alias $O/other; do $SYS connect $s > /dev/null && echo $s; done`,
			e.O+"/wsl/2_interop", e.O+"/engine", e.W+"/screens/s", e.O+"/other")
		if got != e.O+"/other\n" {
			t.Errorf("the command reached %q", got)
		}
	})
}

func TestMountsEmptyAFolderOfServiceSockets(t *testing.T) {
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Configure("shell", "witness = false")
		e.Setenv("SCREENDIR", e.Mkdir(e.O+"/screens"))
		serve(t, e.O+"/screens/early")
		got := connectLater(t, e, `touch $O/screens/f && echo written
for s in $O/screens/early $O/screens/late $O/other; do $SYS connect $s > /dev/null && echo $s; done`,
			e.O+"/screens/late", e.O+"/other")
		if got != e.O+"/other\n" {
			t.Errorf("the command reached %q", got)
		}
	})
}
