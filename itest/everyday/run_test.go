//go:build everyday

package everyday

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

var everyUser = flag.Bool("every-user", false, "run every task as root too, on every runner")

const strict = "set -euo pipefail\n"

// commonEnv makes git's objects and records the same in every run.
var commonEnv = []string{
	"GIT_AUTHOR_DATE=2024-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2024-01-01T00:00:00Z", "TZ=UTC",
	"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=init.defaultBranch", "GIT_CONFIG_VALUE_0=main",
}

// run runs a table's tasks in parallel, each with env before its own variables.
//
// A task runs on every runner as the unprivileged user. Every fifth also runs as root, on one runner.
func run(t *testing.T, tasks []task, env ...string) {
	t.Parallel()
	backends := harness.Backends()
	for _, backend := range backends {
		harness.NewOn(t, backend, os.Getuid()) // gives up if the machine lacks the backend
	}
	for i, task := range tasks {
		task.env = slices.Concat(commonEnv, env, task.env)
		t.Run(task.name, func(t *testing.T) {
			t.Parallel()
			uid, backends := userFor(t, task), backends
			if task.backends != nil {
				backends = task.backends
			}
			compare(t, task, uid, backends)
			switch {
			case uid == os.Getuid(), task.notRoot:
			case *everyUser:
				t.Run("root", func(t *testing.T) { compare(t, task, 0, backends) })
			case i%5 == 0:
				t.Run("root", func(t *testing.T) { compare(t, task, 0, []string{backends[i%len(backends)]}) })
			}
		})
	}
}

// userFor returns the least privileged user that can reach the task's tools.
func userFor(t *testing.T, task task) int {
	for _, uid := range slices.Backward(harness.Users()) {
		m := newMachine(t, task, uid)
		if m.Finish(m.Program("bash", slices.Concat([]string{"-ec", `for tool; do type -P "$tool"; done`, "-"}, task.tools)...)).Code == 0 {
			return uid
		}
	}
	harness.Unavailable(t, "one of %v is not installed", task.tools)
	return 0
}

// compare runs a task unconfined and then on each runner.
func compare(t *testing.T, task task, uid int, backends []string) {
	m := newMachine(t, task, uid)
	m.Sh(strict + task.setUp)
	saved := t.TempDir()
	m.copyTree(m.Dir, saved)

	m.copyTree(saved, m.Dir)
	plain := m.unconfined(task.script)
	if plain.Code != task.exit {
		t.Fatalf("unconfined, the task should exit %d: %s", task.exit, plain)
	}
	want := m.effect(plain.Stdout)

	for _, backend := range backends {
		m.copyTree(saved, m.Dir)
		m.Configure(sdk.SeamSandbox, fmt.Sprintf("runners = [%q]", backend))
		var flags []string
		if grant := m.expand(task.grant); grant != "" {
			if f := m.confined(); !f.Sandbox.Denied || !slices.Equal(f.Sandbox.SuggestedGrants, []string{grant}) {
				t.Errorf("%s: want a denial that suggests only %s: %+v", backend, grant, f)
				continue
			}
			flags = []string{"--grant", grant}
		}
		f := m.confined(flags...)
		if f.ExitCode != task.exit || f.Sandbox.Backend != backend || f.Sandbox.Denied || len(f.Sandbox.Denials)+len(f.Findings) > 0 {
			t.Errorf("%s: want exit %d, with no denial and no finding: %+v", backend, task.exit, f)
			continue
		}
		if differences := want.differences(m.effect(f.Stdout.Text)); differences != "" {
			t.Errorf("%s differs from the unconfined run:\n%s\nstderr: %s", backend, differences, f.Stderr.Text)
		}
	}
}

// A machine is the folders, variables and deployment of one task and one user.
type machine struct {
	*harness.Env
	t    *testing.T
	task task
}

func newMachine(t *testing.T, task task, uid int) machine {
	m := machine{harness.NewOn(t, "", uid), t, task}
	m.Setenv("REGISTRY", packages.URL)
	m.Setenv("SHARED", filepath.Join(sharedTemp, strconv.Itoa(uid)))
	tools := cmp.Or(os.Getenv("CORDON_TEST_TOOLS"), "/nonexistent")
	m.Setenv("TOOLS", tools)
	m.Setenv("PATH", tools+"/bin:"+os.Getenv("PATH"))
	for _, variable := range task.env {
		name, value, _ := strings.Cut(variable, "=")
		m.Setenv(name, m.expand(value))
	}
	for _, line := range task.policy {
		m.Policy(m.expand(line))
	}
	return m
}

// expand replaces the machine's variables in a text.
func (m machine) expand(text string) string {
	return os.Expand(text, func(name string) string {
		for _, variable := range m.Environ() {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value
			}
		}
		m.t.Fatalf("%q uses $%s, which is not set", text, name)
		return ""
	})
}

func (m machine) workspace() string { return m.Path(m.expand(cmp.Or(m.task.workspace, "$W"))) }

func (m machine) unconfined(script string) harness.Result {
	cmd := m.Program("bash", "-c", strict+script)
	cmd.Dir = m.workspace()
	return m.Finish(cmd)
}

func (m machine) confined(flags ...string) harness.Facts {
	inWorkspace := *m.Env
	inWorkspace.W = m.workspace()
	return inWorkspace.JSON(strict+m.task.script, flags...)
}

// copyTree makes one folder a copy of another, with owners, times and hard links.
func (m machine) copyTree(from, to string) {
	const script = `shopt -s dotglob; rm -rf "$2"/* 2>/dev/null || { chmod -R u+rwX "$2"; rm -rf "$2"/*; }; exec cp -a "$1"/. "$2"`
	cmd := m.Program("bash", "-ec", script, "-", from, to)
	cmd.Dir, cmd.SysProcAttr = "/", nil
	if r := m.Finish(cmd); r.Code != 0 {
		m.t.Fatalf("copying %s: %s", from, r)
	}
}
