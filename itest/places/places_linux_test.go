package places

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// cluster is a deployment whose sessions have the root veil/work, which does not exist on the host.
type cluster struct {
	*harness.Env
	t                          *testing.T
	dir, veil, root, placeHome string
	programs                   string
}

func newCluster(t *testing.T, e *harness.Env, flags ...string) *cluster {
	c := &cluster{Env: e, t: t, dir: e.Mkdir(e.Dir + "/places"), veil: e.Mkdir(e.Dir + "/veil é"), programs: e.Mkdir(e.Dir + "/programs")}
	c.root, c.placeHome = c.veil+"/work", c.veil+"/home"
	e.Sh(fmt.Sprintf("cp %q %q/{ns,landlock,net}-run %q", harness.Build(t, "./host/cmd/cordon-inside"), e.Bin, c.programs))
	e.Plugin(sdk.SeamSandbox, "")
	e.Policy(fmt.Sprintf("workspace_root = %q", c.root))
	c.configure(nil, flags...)
	return c
}

func (c *cluster) configure(broken []string, flags ...string) {
	list := func(items []string) []byte {
		data, _ := json.Marshal(append([]string{}, items...))
		return data
	}
	for _, seam := range []sdk.Seam{sdk.SeamShell, sdk.SeamFS} {
		c.Plugin(seam, fmt.Sprintf("plugin %[1]q \"folders\" {\npath = %q\nargs = [%[1]q]\nconfig {\ndir = %[3]q\nveil = %q\ninside = %s\nbroken = %s\n}\n}",
			seam, harness.Build(c.t, "./plugins/internal/remote/testdata/folders"), c.dir, c.veil,
			list(append([]string{c.programs + "/cordon-inside"}, flags...)), list(broken)))
	}
}

func each(t *testing.T, fn func(t *testing.T, c *cluster)) {
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) { fn(t, newCluster(t, e)) })
}

func once(t *testing.T) *cluster {
	t.Parallel()
	return newCluster(t, harness.NewOn(t, "namespace", harness.Users()[len(harness.Users())-1]))
}

// place returns the folder that `session show` names.
func (c *cluster) place(session string) string {
	c.t.Helper()
	r := c.Cordon("session", "show", session)
	_, rest, found := strings.Cut(r.Stdout, " folder ")
	if !found {
		c.t.Fatalf("session show names no place: %s", r)
	}
	dir, _, _ := strings.Cut(rest, "\n")
	return dir
}

// outside returns where the host can see a path of a session's place.
func (c *cluster) outside(session, path string) string {
	return c.place(session) + "/files" + strings.TrimPrefix(path, c.veil)
}

func (c *cluster) places() []string {
	found, _ := filepath.Glob(c.dir + "/*")
	return found
}

// cut kills every cordon-inside that was started for a place.
func (c *cluster) cut(place string) {
	started, _ := filepath.Glob(place + "/pid-*")
	for _, name := range started {
		pid, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(name), "pid-"))
		ours := func() bool {
			program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
			return program == c.programs+"/cordon-inside"
		}
		if ours() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			c.Eventually("cordon-inside to end", func() bool { return !ours() })
		}
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
