package harness

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/sdk"
)

// Env is one user's scratch machine: folders, a deployment and an environment.
// The deployment starts as the default one: workspace-write, with every seam but
// snapshot, which [Env.Configure] adds.
type Env struct {
	// Backend is the only runner of the deployment, or "" for the default chain.
	Backend string
	// UID is the user that owns the folders and runs the commands.
	UID int
	// Dir holds the folders below. All are canonical, and none is under /tmp.
	Dir string
	// W is the workspace and working folder, and O a folder outside it. Commands see them as $W and $O.
	W, O string
	// Home is $HOME, and State is $CORDON_STATE_DIR, which does not exist at first.
	Home, State string
	// Bin holds the binaries. It is shared between tests until [Env.CopyBin].
	Bin string
	// ConfigFile is the deployment file, at its default place under Home.
	ConfigFile string
	// HangLimit, unless it is zero, replaces the time after which a command counts as hung.
	HangLimit time.Duration

	t       testing.TB
	vars    map[string]string
	policy  []string
	plugins map[sdk.Seam]string
	blocks  []string
}

// New returns an Env for the current user, with the default chain of runners.
func New(t testing.TB) *Env {
	t.Helper()
	return NewOn(t, "", os.Getuid())
}

// NewOn returns an Env for one runner and user.
func NewOn(t testing.TB, backend string, uid int) *Env {
	t.Helper()
	e := &Env{Backend: backend, UID: uid, Bin: Bin(t), t: t}
	dir, err := os.MkdirTemp(scratch, "cordon-")
	e.must(err)
	t.Cleanup(func() { e.must(removeTree(dir)) })
	e.must(os.Chmod(dir, 0o755))
	e.Dir, err = filepath.EvalSymlinks(dir)
	e.must(err)
	e.own(e.Dir)

	e.W, e.O, e.Home = e.Mkdir(e.Dir+"/w"), e.Mkdir(e.Dir+"/o"), e.Mkdir(e.Dir+"/home")
	e.State = e.Dir + "/state"
	e.ConfigFile = e.Home + "/.config/cordon/deploy.hcl"
	e.vars = map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": e.Home, "LANG": "C.UTF-8", "W": e.W, "O": e.O,
		"CORDON_STATE_DIR": e.State, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com",
		"GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
	}
	e.plugins = map[sdk.Seam]string{
		sdk.SeamSandbox:  `plugin "sandbox" "sandbox-local" {}`,
		sdk.SeamShell:    `plugin "shell" "bash-sandbox" {}`,
		sdk.SeamFS:       `plugin "fs" "fs-sandbox" {}`,
		sdk.SeamApproval: `plugin "approval" "user-approval" {}`,
		sdk.SeamPresets:  `plugin "presets" "permission-presets" {}`,
	}
	if backend != "" {
		e.Configure(sdk.SeamSandbox, fmt.Sprintf("runners = [%q]", backend))
	}
	e.Policy(`mode = "workspace-write"`)
	e.needBackend()
	return e
}

// Policy adds lines such as `hide = ["~/.ssh"]` to the policy block. Each
// replaces an earlier line for the same attribute.
func (e *Env) Policy(lines ...string) {
	e.t.Helper()
	attribute := func(line string) string {
		name, _, _ := strings.Cut(line, "=")
		return strings.TrimSpace(name)
	}
	for _, line := range lines {
		e.policy = slices.DeleteFunc(e.policy, func(old string) bool { return attribute(old) == attribute(line) })
		e.policy = append(e.policy, line)
	}
	e.deploy()
}

// Plugin replaces a seam's whole plugin block. An empty one drops the seam.
func (e *Env) Plugin(seam sdk.Seam, block string) {
	e.t.Helper()
	e.plugins[seam] = block
	e.deploy()
}

// Configure gives a seam its default plugin, with these lines as its config block.
func (e *Env) Configure(seam sdk.Seam, lines ...string) {
	e.t.Helper()
	name := map[sdk.Seam]string{
		sdk.SeamSandbox: "sandbox-local", sdk.SeamShell: "bash-sandbox", sdk.SeamFS: "fs-sandbox",
		sdk.SeamApproval: "user-approval", sdk.SeamPresets: "permission-presets", sdk.SeamSnapshot: "snapshot-local",
	}[seam]
	e.Plugin(seam, fmt.Sprintf("plugin %q %q {\n  config {\n    %s\n  }\n}", seam, name, strings.Join(lines, "\n    ")))
}

// Block adds a top-level block, such as a hook or a profile.
func (e *Env) Block(hcl string) {
	e.t.Helper()
	e.blocks = append(e.blocks, hcl)
	e.deploy()
}

// Config replaces the whole deployment file, until the next Policy, Plugin, Configure or Block.
func (e *Env) Config(hcl string) {
	e.t.Helper()
	e.Write(e.ConfigFile, hcl)
}

func (e *Env) deploy() {
	e.t.Helper()
	parts := []string{"policy {\n  " + strings.Join(e.policy, "\n  ") + "\n}"}
	for _, seam := range sdk.Seams() {
		parts = append(parts, e.plugins[seam])
	}
	e.Config(strings.Join(append(parts, e.blocks...), "\n") + "\n")
}

// Setenv sets a variable for every later command.
func (e *Env) Setenv(name, value string) { e.vars[name] = value }

// Unsetenv removes a variable.
func (e *Env) Unsetenv(name string) { delete(e.vars, name) }

// Environ returns the commands' environment. Of the test's own it holds only PATH.
func (e *Env) Environ() []string {
	var environ []string
	for _, name := range slices.Sorted(maps.Keys(e.vars)) {
		environ = append(environ, name+"="+e.vars[name])
	}
	return environ
}

func (e *Env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// removeTree also removes read-only folders, such as Go's module cache.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
