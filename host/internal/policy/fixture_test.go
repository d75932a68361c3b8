//go:build unix

package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/sdk"
)

// machine is a scratch folder that holds a workspace w, a folder o outside it, and a home.
type machine struct {
	t    testing.TB
	dir  string
	cfg  Config
	host Host
	call Call
}

func newMachine(t testing.TB) *machine {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	was := systemTemp
	systemTemp = []string{dir + "/tmp"}
	t.Cleanup(func() { systemTemp = was })
	m := &machine{t: t, dir: dir, cfg: Default()}
	m.host = Host{StateDir: dir + "/state", Environ: []string{"HOME=" + dir + "/home"}}
	m.call = Call{Mode: sdk.WorkspaceWrite, Root: dir + "/w"}
	m.sh("mkdir w o home tmp")
	return m
}

// sh runs a script in the machine's folder. `repo DIR` makes a repository with one commit.
func (m *machine) sh(script string) {
	m.t.Helper()
	cmd := exec.Command("bash", "-ec", `repo() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m x; }; `+script)
	cmd.Dir = m.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.dir + "/home", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (m *machine) resolve() Resolved {
	m.t.Helper()
	r, err := NewResolver(m.cfg, m.host).Resolve(m.call)
	if err != nil {
		m.t.Fatal(err)
	}
	return r
}

// want checks the access to each of the space-separated paths, which start from the machine's folder.
func (m *machine) want(p sdk.Policy, access sdk.Access, paths string) {
	m.t.Helper()
	for path := range strings.FieldsSeq(paths) {
		if rule := p.Decide(filepath.Join(m.dir, path)); rule.Access != access {
			m.t.Errorf("%s: got %s from %+v, want %s", path, rule.Access, rule, access)
		}
	}
}
