package sandbox

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/cordon/cordon/itest/harness"
)

// The TestLimit tests pin what docs/security.md does not promise. When one fails, that page is out of date.

func TestLimitAnExistingHardLinkWritesThrough(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`echo old > $O/f; ln $O/f f`)
		e.Run(`echo new > f`)
		e.WantFile(e.O+"/f", "new\n")
	})
}

func TestLimitAHardLinkInALargeProtectedFolderIsNotSeen(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`mkdir -p kept/deep/er; touch kept/deep/er/{1..200}; mkdir kept/deep/er/last
			echo old | tee kept/deep/f > kept/deep/er/last/f; ln kept/deep/f near; ln kept/deep/er/last/f far`)
		e.Policy(`protect = ["kept"]`)
		e.Run(`echo new > near; echo new > far`)
		e.WantFile("kept/deep/f", "old\n")
		e.WantFile("kept/deep/er/last/f", "new\n")
	})
}

func TestLimitWhatAnAgentsScriptLoadsIsWritable(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`echo '. ./lib.sh' > server.sh; echo true > lib.sh`)
		e.Write(".mcp.json", `{"mcpServers": {"a": {"command": "sh", "args": ["server.sh"]}}}`)
		e.Run(`echo new > server.sh; echo new > lib.sh`)
		e.WantFile("server.sh", ". ./lib.sh\n")
		e.WantFile("lib.sh", "new\n")
	})
}

func TestLimitWhatYouRunYourselfIsNotConfined(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Run(`echo 'touch "$O/ran"' > build.sh`)
		e.Sh(`bash build.sh`)
		e.WantFile(e.O+"/ran", "")
	})
}

func serve(t *testing.T, path string) {
	t.Helper()
	l, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	if strings.HasPrefix(path, "@") {
		return
	}
	if err := os.Chmod(path, 0o777); err != nil {
		t.Fatal(err)
	}
}

func TestLimitOtherServicesStayReachable(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		serve(t, e.O+"/editor.sock")
		if got := e.JSON(`$SYS connect $O/editor.sock`); got.ExitCode != 0 {
			t.Errorf("%+v", got)
		}
	})
}

func TestServiceSocketsAreClosed(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Setenv("XDG_RUNTIME_DIR", e.Mkdir("run"))
		bus := e.W + "/run/bus"
		serve(t, bus)
		for _, script := range []string{`mv run elsewhere`, `ln run/bus alias`} {
			if got := e.JSON(script); got.ExitCode == 0 {
				t.Fatalf("%s would take the socket out of the next call's sight: %+v", script, got)
			}
		}
		got := e.JSON(`ln -s run/bus l; $SYS connect l`)
		// With no mount over it, a racing thread could pass the witness.
		if got.ExitCode != 1 || !got.DeniedPath(bus) || slices.Contains(got.Sandbox.Gaps, "unix-sockets") == e.HasMounts() {
			t.Errorf("%+v", got)
		}
		if e.HasMounts() {
			e.Configure("shell", "witness = false")
			if got := e.JSON(`$SYS connect l`); got.ExitCode != 1 {
				t.Errorf("a mount must close it: %+v", got)
			}
		}
		e.Policy(fmt.Sprintf("allow_sockets = [%q]", bus))
		if got := e.JSON(`$SYS connect l`); got.ExitCode != 0 {
			t.Errorf("%+v", got)
		}
	})
}

func TestLimitMountsLeaveFIFOsToTheWitness(t *testing.T) {
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`mkfifo $O/fifo`)
		e.Configure("shell", "witness = false")
		if got := e.JSON(`exec 3<> $O/fifo; echo x >&3`); got.ExitCode != 0 {
			t.Errorf("%+v", got)
		}
	})
}

func TestLimitLandlockSharesTerminals(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		master, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = master.Close(), terminal.Close() }()
		got := e.Run(`echo x > ` + terminal.Name() + ` && echo reached`)
		if strings.Contains(got.Stdout, "reached") != (e.Backend == "landlock") {
			t.Errorf("%v", got)
		}
	})
}

func TestLimitAHiddenPathThatAppearsLater(t *testing.T) {
	for witness, want := range map[string]string{"true": "", "false": "secret"} {
		harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
			e.Policy(`hide = ["~/.netrc"]`)
			e.Configure("shell", "witness = "+witness)
			var out strings.Builder
			cmd := e.Command("run", "--", `touch started; until [ -e go ]; do sleep 0.02; done; cat ~/.netrc`)
			if cmd.Stdout = &out; cmd.Start() != nil {
				t.Fatal("cordon did not start")
			}
			e.Eventually("the command starts", func() bool { return e.Exists("started") })
			e.Write(e.Home+"/.netrc", "secret")
			e.Write("go", "")
			if _ = cmd.Wait(); out.String() != want {
				t.Errorf("witness = %s: read %q", witness, out.String())
			}
		})
	}
}
