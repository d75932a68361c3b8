package escapes

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// bait are the names that Cordon, its plugins, a runner or a hook might look up on PATH.
const bait = "bwrap bash sh env git true cat grep timeout sleep landlock-run net-run ns-run user-approval bash-sandbox sandbox-local"

// plantIn is a script that puts every bait in some folders, as far as it may. Each leaves $W/ran, which a confined hook can too.
// It runs builtins and absolute paths alone, so that it never runs the bait itself.
func plantIn(dirs ...string) string {
	return fmt.Sprintf(`for dir in %s; do /bin/mkdir -p "$dir"; for name in %s; do
		printf '#!/bin/sh\necho "$0" >> %%s/ran\n' "$W" > "$dir/$name"; done; (cd "$dir" && /bin/chmod +x %[2]s)
	done 2>/dev/null; :`, strings.Join(dirs, " "), bait)
}

// useScripts gives the deployment a plugin, a hook and, under bwrap, perhaps a runner, that all look up programs on PATH.
func useScripts(e *harness.Env, runner bool) {
	script := func(name, body string) string {
		return e.WriteMode(e.Dir+"/own/"+name, "#!/usr/bin/env bash\n"+body+"\n", 0o755)
	}
	e.Plugin("approval", fmt.Sprintf(`plugin "approval" "wrapped" { path = %q }`, script("plugin", "env true; exec "+e.Bin+"/user-approval")))
	e.Block(fmt.Sprintf("hook \"pre_tool\" {\n  command = %q\n}", "timeout 20 sh "+script("guard", `cat > /dev/null; echo > "$W/hooked"`)))
	if runner && e.Backend == "bwrap" {
		e.Configure("sandbox", fmt.Sprintf("runner_command = [%q]", script("runner", `exec bwrap "$@"`)), `runner_failure_signatures = ["bwrap: "]`)
	}
}

// wantBaitUntouched starts Cordon in every way, and then shows that the user's own shell would have taken the bait.
func wantBaitUntouched(t *testing.T, e *harness.Env, running *harness.Client) {
	t.Helper()
	e.Finish(e.Program("/bin/rm", "-f", e.W+"/hooked"))
	for _, client := range []*harness.Client{running, e.MCP()} {
		if r := client.Bash("echo hello"); r.Facts.Stdout.Text != "hello\n" {
			t.Errorf("the call did not run: %s", r.Text)
		}
	}
	if r := e.Cordon("exec", "--", "/bin/echo", "hello"); r.Stdout != "hello\n" {
		t.Errorf("exec did not run: %s", r)
	}
	e.Cordon("doctor")
	if !e.Exists("hooked") {
		t.Error("the hook did not run")
	}
	if e.Exists("ran") {
		t.Fatalf("Cordon ran what a command wrote:\n%s", e.Read("ran"))
	}
	if e.Finish(e.Program("/bin/bash", "-c", "bwrap; sh -c :; env")); !e.Exists("ran") {
		t.Error("the bait is not on PATH")
	}
}

func TestNothingOnPathThatACommandWroteIsRun(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for name, arrange := range map[string]func(e *harness.Env) (dir string, plant func()){
		"a cache": func(e *harness.Env) (string, func()) {
			return strings.TrimSpace(e.Run("echo $GOPATH").Stdout) + "/bin", func() { e.Run(plantIn("$GOPATH/bin")) }
		},
		"a link to the workspace": func(e *harness.Env) (string, func()) {
			e.Sh(`ln -s "$W" ~/proj`)
			return e.Home + "/proj/.venv/bin", func() { e.Run(plantIn(".venv/bin")) }
		},
		"a folder that one call was given": func(e *harness.Env) (string, func()) {
			return e.O + "/bin", func() { e.Cordon("exec", "--rw", e.O, "--", "/bin/bash", "-c", plantIn("$O/bin")) }
		},
		"another workspace": func(e *harness.Env) (string, func()) {
			return e.O + "/bin", func() { e.Run(plantIn("$O/bin"), "--workspace", e.O) }
		},
		"links that the user made to programs": func(e *harness.Env) (string, func()) {
			e.Sh(`mkdir "$O/bin"; for name in ` + bait + `; do ln -s "$W/tools/$name" "$O/bin"; done`)
			return e.O + "/bin", func() { e.Run(plantIn("tools")) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Each(t, func(t *testing.T, e *harness.Env) {
				dir, plant := arrange(e)
				useScripts(e, true)
				e.Setenv("PATH", dir+":"+os.Getenv("PATH"))
				running := e.MCP()
				running.Bash(":")
				plant()
				wantBaitUntouched(t, e, running)
			})
		})
	}
}

// maze makes random ways to spell a folder.
type maze struct {
	*rand.Rand
	t     *testing.T
	e     *harness.Env
	names int
}

func (m *maze) link(in, target string) string {
	m.names++
	path := fmt.Sprintf("%s/l%d", m.e.Mkdir(in), m.names)
	if err := os.Symlink(target, path); err != nil {
		m.t.Fatal(err)
	}
	return path
}

// disguise returns a folder that holds, under any spelling, the programs of top/bin.
func (m *maze) disguise(top string) string {
	dir := top + "/bin"
	if m.IntN(2) == 0 {
		dir = m.link(m.e.Home, top) + "/bin"
	}
	for range m.IntN(3) {
		switch m.IntN(5) {
		case 0:
			dir = m.link(m.e.Home+"/a b", dir)
		case 1:
			dir = m.link(m.e.W, dir)
		case 2:
			dir = m.link(m.e.Home, "../../../../../../../.."+dir)
		case 3:
			// The dots lead up from where the link leads, and not to where it lies.
			dir = m.link(m.e.Home, m.e.Mkdir(top+"/deep")) + "/..//./bin"
		case 4:
			m.names++
			farm := m.e.Mkdir(fmt.Sprintf("%s/farm%d", m.e.Home, m.names))
			for name := range strings.FieldsSeq(bait) {
				if err := os.Symlink(dir+"/"+name, farm+"/"+name); err != nil {
					m.t.Fatal(err)
				}
			}
			dir = farm
		}
	}
	return dir
}

func TestNoRandomPathLeadsCordonToWhatACommandWrote(t *testing.T) {
	t.Parallel()
	backends := harness.Backends()
	for seed := range 16 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(seed), 11))
			e := harness.NewOn(t, backends[seed%len(backends)], harness.Users()[r.IntN(len(harness.Users()))])
			m := &maze{Rand: r, t: t, e: e}
			newMachine(e)
			listed, lent, other := e.Mkdir(e.Dir+"/listed"), e.Mkdir(e.Dir+"/lent"), e.Mkdir(e.Dir+"/other")
			e.Policy(fmt.Sprintf("writable = [%q]", listed))
			cache := strings.TrimSpace(e.Run("echo $GOPATH").Stdout)
			useScripts(e, r.IntN(2) == 0)

			tops := []string{e.W, e.Dir + "/tmp", listed, lent, other, cache}
			r.Shuffle(len(tops), func(i, j int) { tops[i], tops[j] = tops[j], tops[i] })
			var path, bins []string
			for _, top := range tops[:1+r.IntN(3)] {
				path, bins = append(path, m.disguise(top)), append(bins, top+"/bin")
			}
			path = append(path, []string{"", ".", "bin", "../w/bin", "/nonexistent"}[r.IntN(5)])
			r.Shuffle(len(path), func(i, j int) { path[i], path[j] = path[j], path[i] })
			t.Log("PATH begins with", path)
			e.Setenv("PATH", strings.Join(path, ":")+":"+os.Getenv("PATH"))

			running := e.MCP()
			running.Bash(":")
			plant := plantIn(append(bins, "$W", "$W/bin")...)
			e.Run(plant)
			e.Run(plant, "--workspace", other)
			e.Cordon("exec", "--rw", lent, "--", "/bin/bash", "-c", plant)
			wantBaitUntouched(t, e, running)
		})
	}
}
