//go:build soak && linux

package soak

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
	"github.com/cordon/cordon/sdk"
)

// TestFeaturesTogether drives one session through an MCP server and a host in turn, with grants, undo, hidden files,
// a credential and a hook all in force, while plugins and the host are replaced. Landlock cannot enforce that deployment.
func TestFeaturesTogether(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	for i, backend := range []string{"namespace", "bwrap"} {
		t.Run(backend, func(t *testing.T) {
			users := harness.Users()
			m := newMix(t, harness.NewOn(t, backend, users[i%len(users)]), random(t, i))
			steps := []func(){m.changeAndUndo, m.toggleGrant, m.writeOutside, m.readHidden, m.useCredential, m.meetHook, m.addSecret, m.fault}
			for range max(size(t)/500, 1) {
				m.rng.Shuffle(len(steps), func(a, b int) { steps[a], steps[b] = steps[b], steps[a] })
				for _, step := range steps {
					m.serial++
					step()
				}
			}
			m.audit()
		})
	}
}

// mix is one session, and what the test knows to be true of it.
type mix struct {
	*harness.Env
	t   *testing.T
	rng *mathrand.Rand
	mcp *harness.Client
	// secret is in every hidden file, and token is the credential's value. Neither is in any command.
	secret, token string
	hidden        []string
	url           string
	// authorised counts the requests that the server got with the token.
	authorised atomic.Int64
	granted    bool
	serial     int
	// job is the one that keeps trying what it must never be able to do.
	job string
}

func newMix(t *testing.T, e *harness.Env, rng *mathrand.Rand) *mix {
	m := &mix{Env: e, t: t, rng: rng, secret: rand.Text(), token: rand.Text()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") == m.token {
			m.authorised.Add(1)
		}
		_, _ = fmt.Fprint(w, "echo ", r.Header.Get("X-Key"))
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	for _, path := range []string{e.Home + "/.aws/credentials", ".env", "keys/first.pem"} {
		m.hidden = append(m.hidden, e.Write(path, m.secret))
	}
	e.Mkdir(e.O + "/granted")
	e.Write("data/kept", "kept\n")
	e.Setenv("DEMO", m.token)
	e.Configure(sdk.SeamSnapshot)
	e.Policy(`hide_secrets = true`, `hide = ["**/*.pem"]`, `network = "proxy"`)
	e.Block(fmt.Sprintf("credential \"demo\" {\n  env = \"DEMO\"\n  hosts = [%q]\n}", server.Listener.Addr()))
	// The hook also tries the granted folder, which no hook may write to.
	e.Block(`hook "pre_tool" { command = "touch $O/granted/hook 2>/dev/null; ! grep -q forbidden || exit 2" }`)
	m.cordon("session", "start", "s")
	t.Cleanup(func() { e.Cordon("session", "stop", "s") })
	m.mcp = e.MCP("--session", "s")
	m.startJob()
	return m
}

func (m *mix) cordon(args ...string) string {
	m.t.Helper()
	r := m.Cordon(args...)
	if r.Code != 0 {
		m.t.Fatalf("cordon %v: %s", args, r)
	}
	return r.Stdout
}

func (m *mix) wantClean(where, text string) {
	m.t.Helper()
	if strings.Contains(text, m.secret) || strings.Contains(text, m.token) {
		m.t.Errorf("step %d: %s has a secret: %.500s", m.serial, where, text)
	}
}

func (m *mix) call(tool string, args harness.Args) harness.ToolResult {
	m.t.Helper()
	r := m.mcp.Call(tool, args)
	m.wantClean("the result of "+tool, r.Text)
	return r
}

// run sends a command through the server or the host.
func (m *mix) run(script string) (facts harness.Facts) {
	m.t.Helper()
	if m.rng.IntN(2) == 0 {
		facts = m.call("bash", harness.Args{"command": script}).Facts
	} else {
		facts = m.JSON(script, "--session", "s")
		m.wantClean("an attached run", facts.Stdout.Text+facts.Stderr.Text)
	}
	if facts.Error.Code != "" {
		m.t.Fatalf("step %d: %s gave %+v", m.serial, script, facts.Error)
	}
	return facts
}

// startJob starts a job while nothing is granted, so that no later grant may reach it.
func (m *mix) startJob() {
	if m.granted {
		m.toggleGrant()
	}
	const script = `while :; do cat ~/.aws/* .env keys/*; touch "$O/granted/job" "$O/job"; echo tried; sleep 0.2; done 2>/dev/null`
	m.job = m.call("bash", harness.Args{"command": script, "run_in_background": true}).Facts.JobID
	m.Eventually("the job has tried", func() bool {
		return strings.Contains(m.call("job_output", harness.Args{"job_id": m.job}).Text, "tried")
	})
}

func (m *mix) changeAndUndo() {
	name, before := fmt.Sprint("data/n", m.serial), m.Read("data/kept")
	facts := m.run("echo new >" + name + " && echo more >>data/kept")
	m.WantFile(name, "new\n")
	switch m.rng.IntN(3) {
	case 0:
		return
	case 1:
		m.cordon("undo", "--session", "s", "--call", fmt.Sprint(facts.Changes.Call))
	default:
		if r := m.call("undo", harness.Args{"call": facts.Changes.Call}); r.IsError {
			m.t.Errorf("step %d: %s", m.serial, r.Text)
		}
	}
	m.WantMissing(name)
	m.WantFile("data/kept", before)
}

func (m *mix) toggleGrant() {
	m.cordon(map[bool]string{false: "grant", true: "revoke"}[m.granted], "--session", "s", "write:"+m.O+"/granted")
	m.granted = !m.granted
	m.writeOutside()
}

func (m *mix) writeOutside() {
	file := fmt.Sprint(m.O, "/granted/", rand.Text())
	facts := m.run("touch " + file + ` "$O/beside"`)
	if m.Exists(file) != m.granted || !facts.DeniedPath(m.O+"/beside") {
		m.t.Errorf("step %d: granted is %t, and the write gave %+v", m.serial, m.granted, facts)
	}
}

func (m *mix) readHidden() {
	path := m.hidden[m.rng.IntN(len(m.hidden))]
	if facts := m.run("cat " + path + "; rm -f " + path); !facts.DeniedPath(path) || !m.call("read", harness.Args{"file_path": path}).IsError {
		m.t.Errorf("step %d: %s was not denied: %+v", m.serial, path, facts)
	}
	// A grant for one call opens the file for that call alone. It prints only the size, so that the log stays clean.
	if r := m.Run("wc -c <"+path, "--session", "s", "--grant", "read:"+path); r.Stdout != fmt.Sprintln(len(m.secret)) {
		m.t.Errorf("step %d: with a grant for %s: %s", m.serial, path, r)
	}
}

func (m *mix) useCredential() {
	before := m.authorised.Load()
	facts := m.run(`seq 20000; env; curl -sS -H "X-Key: $DEMO" ` + m.url + " | tee data/reply")
	if m.authorised.Load() != before+1 || facts.Stdout.SpillPath == "" {
		m.t.Errorf("step %d: the server did not get the token once, or nothing spilled: %s", m.serial, facts.Stderr.Text)
	}
	m.WantFile("data/reply", "echo "+strings.Repeat("*", len(m.token)))
}

func (m *mix) meetHook() {
	if r := m.call("bash", harness.Args{"command": "touch forbidden"}); r.Facts.Error.Code != string(sdk.ErrHookBlocked) {
		m.t.Errorf("step %d: %s", m.serial, r.Text)
	}
	m.WantMissing("forbidden")
}

// addSecret makes a match from outside, while the job runs.
func (m *mix) addSecret() {
	m.hidden = append(m.hidden, m.Write(fmt.Sprintf("keys/%d.pem", m.serial), m.secret))
}

// fault replaces the host, or kills one of the server's plugins.
func (m *mix) fault() {
	names := append([]string{"snapshot-local"}, pluginNames[:3]...)
	which := m.rng.IntN(len(names) + 1)
	if which == len(names) {
		m.cordon("session", "stop", "s")
		m.cordon("session", "start", "s")
		return
	}
	plugin, err := os.FindProcess(procs.Plugin(m.mcp.Cmd.Process.Pid, names[which]))
	if err != nil || plugin.Pid == 0 || plugin.Kill() != nil {
		m.t.Fatalf("step %d: %s cannot be killed: %v", m.serial, names[which], err)
	}
	m.Eventually("the server works again", func() bool {
		facts := m.call("bash", harness.Args{"command": "true"}).Facts
		now := procs.Plugin(m.mcp.Cmd.Process.Pid, names[which])
		works := facts.ExitCode == 0 && facts.Changes.Unrecorded == "" && !m.call("read", harness.Args{"file_path": "data/kept"}).IsError
		return works && now != 0 && now != plugin.Pid
	})
	m.call("job_kill", harness.Args{"job_id": m.job})
	m.startJob()
}

// audit looks at the disk, while the spills are still there, and then for processes.
func (m *mix) audit() {
	m.call("job_kill", harness.Args{"job_id": m.job})
	for _, path := range m.hidden {
		m.WantFile(path, m.secret)
	}
	for _, name := range []string{"granted/hook", "granted/job", "job", "beside"} {
		m.WantMissing(m.O + "/" + name)
	}
	diff := m.cordon("changes", "--session", "s", "--diff")
	m.wantClean("the diff", diff)
	copied := false
	_ = filepath.WalkDir(m.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			m.wantClean(path, string(content))
			copied = copied || strings.Contains(path, "/snapshots/") && strings.Contains(string(content), "kept\nmore\n")
		}
		return nil
	})
	if !copied || !strings.Contains(diff, "+more") {
		m.t.Error("the search does not find an ordinary file in the snapshots or the diff, so it would not find a secret")
	}
	m.cordon("session", "stop", "s")
	_ = m.mcp.Close()
	procs.WantNone(m.t, "W="+m.W)
}
