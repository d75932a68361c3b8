package load

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

// withFS returns an Env whose fs plugin, on line 2, is the given program. When
// the test ends, no process and no socket may be left.
func withFS(t *testing.T, path func(*harness.Env) string, args ...string) *harness.Env {
	e := harness.New(t)
	tmp := e.Mkdir(e.Dir + "/t")
	e.Setenv("TMPDIR", tmp)
	e.Config(fmt.Sprintf("%splugin \"fs\" \"suspect\" {\npath = %q\nargs = [%s]\n}\n", localShell, path(e), strings.Join(args, ", ")))
	t.Cleanup(func() {
		if runtime.GOOS == "linux" {
			procs.WantNone(t, "W="+e.W)
		}
		if left, err := os.ReadDir(tmp); len(left) > 0 || err != nil {
			t.Errorf("left in the temp folder: %v, %v", left, err)
		}
	})
	return e
}

func TestPluginsThatNeverShakeHands(t *testing.T) {
	const sh = "#!/bin/sh\n"
	for name, c := range map[string]struct{ script, cause, more string }{
		"newer protocol":    {sh + "echo '1|2|unix|/none|grpc'; sleep 100", "speaks protocol version 2, and this Cordon speaks version 1", "Upgrade Cordon"},
		"older protocol":    {sh + "echo '1|0|unix|/none|grpc'; sleep 100", "speaks protocol version 0", "Upgrade the plugin"},
		"hangs":             {sh + "echo thinking >&2; sleep 100", "hung", "thinking"},
		"stops":             {sh + "kill -STOP $$", "hung", "no handshake"},
		"closes its stdout": {sh + "exec >&-; sleep 100", "hung", "no handshake"},
		"exits":             {sh + "echo 'no licence' >&2; exit 3", "exited with status 3 before its handshake", "no licence"},
		"exits cleanly":     {sh, "exited with status 0 before its handshake", "run it by hand"},
		"crashes":           {sh + "kill -SEGV $$", "segmentation fault", "before its handshake"},
		"leaves a child":    {sh + "sleep 100 & exit 1", "exited with status 1", "before its handshake"},
		"prints first":      {sh + `printf 'Welcome\033[2J\n'; sleep 100`, `printed "Welcome\x1b[2J" before its handshake`, "to stderr"},
		"floods":            {sh + "exec cat /dev/zero", "printed", "before its handshake"},
		"offers TCP":        {sh + "echo '1|1|tcp|nowhere|grpc'; sleep 100", `over "tcp"`, "Unix socket"},
		"does not listen":   {sh + `echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/none|grpc"; sleep 100`, "lost its connection", "serves gRPC"},
		"is no program":     {"\x00\x01\x02", "could not be started", "this system and architecture"},
		"has a CRLF #!":     {"#!/bin/sh\r\n", "could not be started", "its interpreter must be missing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := withFS(t, func(e *harness.Env) string { return e.WriteMode(e.Home+"/plugin", c.script, 0o755) })
			refused(t, e, "1 problem", "deploy.hcl:2:", `The plugin "suspect"`, c.cause, c.more)
		})
	}
}

func rogue(t *testing.T) func(*harness.Env) string {
	return func(*harness.Env) string { return harness.Build(t, "./itest/load/testdata/rogue") }
}

func TestPluginsThatMisbehaveAfterTheHandshake(t *testing.T) {
	for how, cause := range map[string]string{
		"no-seam":                   "fmt.Stringer is not a seam",
		"bad-schema":                `gives "size" no type`,
		"unknown-requirement":       "requires a seam that this Cordon does not know",
		"configure-fails":           "the moon is not full",
		"configure-panics":          "panicked: out of cheese",
		"configure-exits":           "exited with status 7",
		"configure-returns-nothing": "neither an implementation nor an error",
		"relative-program":          "not an absolute path",
		"no-world":                  "name no world",
		"other-world":               `edits files in "container:podman:dev"`,
	} {
		t.Run(how, func(t *testing.T) {
			refused(t, withFS(t, rogue(t), `"`+how+`"`), "1 problem", "deploy.hcl:2:", `"suspect"`, cause)
		})
	}
}

func TestPluginsThatAreOnlyRude(t *testing.T) {
	for _, how := range []string{"chatty", "never-closes"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			if r := withFS(t, rogue(t), `"`+how+`"`).Cordon("check"); r.Code != 0 || strings.Contains(r.Stdout+r.Stderr, "noise") {
				t.Error(r)
			}
		})
	}
}

func TestPluginRunByHand(t *testing.T) {
	e := harness.New(t)
	if r := e.Finish(e.Program(e.Bin + "/fs-local")); r.Code != 1 || !strings.Contains(r.Stderr, "deployment file") {
		t.Error(r)
	}
}
