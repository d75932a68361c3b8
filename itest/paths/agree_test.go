package paths

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// The tree that the random rules and paths are drawn from. Every folder holds a file f.
var (
	folders = []string{"a", "a/b", "a/b/c", "d", "é ü", "../o", "../o/p", "../o/p/q", "../o/r"}
	links   = map[string]string{"in": "a/b", "out": "../o/p", "../o/back": "../w/d"}
	routes  = append([]string{".", "in", "in/..", "out", "out/q", "../o/back"}, folders...)
)

func TestShellWriteAndExplainAgree(t *testing.T) {
	for seed := range harness.Rounds(4, 8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			harness.EachBackend(t, func(t *testing.T, e *harness.Env) { agree(t, e, rand.New(rand.NewPCG(uint64(seed), 0))) })
		})
	}
}

func agree(t *testing.T, e *harness.Env, random *rand.Rand) {
	for _, dir := range append([]string{"."}, folders...) {
		e.Write(dir+"/f", "old")
	}
	for link, target := range links {
		e.Sh(fmt.Sprintf("ln -s %s %s", target, link))
	}
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var policy []string
	for _, attribute := range []string{"writable", "protect", "hide"} {
		entries := []string{}
		for range random.IntN(map[string]int{"writable": 4, "protect": 4, "hide": 2}[attribute]) {
			entries = append(entries, pick(routes[1:]...)+pick("", "", "", "/f", "/new"))
		}
		list, _ := json.Marshal(entries)
		policy = append(policy, attribute+" = "+string(list))
	}
	e.Policy(policy...)
	c := e.MCP()
	if r := c.Bash("true"); r.IsError {
		// Landlock cannot take a hidden path out of a grant, and must then run nothing.
		if e.Backend != "landlock" || r.Facts.Error.Code != "SANDBOX_UNAVAILABLE" || !strings.Contains(r.Text, "hid") {
			t.Fatalf("%v: %+v", policy, r)
		}
		policy[2] = "hide = []"
		e.Policy(policy...)
		c = e.MCP()
	}

	for range 8 {
		path := pick(routes...) + pick("/f", "/new")
		var explained struct {
			Path        string
			Read, Write bool
		}
		if r := e.Cordon("explain", "--json", path); json.Unmarshal([]byte(r.Stdout), &explained) != nil {
			t.Fatal(r)
		}
		// wrote says whether the last attempt reached the disk, and undoes it.
		wrote := func() bool {
			content, _ := os.ReadFile(e.W + "/" + path)
			if filepath.Base(path) == "new" {
				_ = os.Remove(e.W + "/" + path)
			} else if err := os.WriteFile(e.W+"/"+path, []byte("old"), 0o644); err != nil {
				t.Fatal(err)
			}
			return string(content) == "new"
		}
		check := func(what string, got, want bool, r harness.ToolResult) {
			if reported := strings.Contains(r.Text, "[sandbox: file access denied"); got != want || reported == want {
				t.Errorf("%v\n%s %s: happened is %t, and explain says %+v\n%s", policy, what, path, got, explained, r.Text)
			}
		}
		if filepath.Base(path) == "f" {
			r := c.Bash("cat '" + path + "'")
			check("cat", r.Facts.Stdout.Text == "old", explained.Read, r)
			r = read(c, path)
			check("read", !r.IsError, explained.Read, r)
		}
		r := c.Bash("printf new > '" + path + "'")
		// A command finds a folder at a missing entry of writable that has such a name, and can write in that.
		if strings.Contains(r.Facts.Stderr.Text, "Is a directory") {
			r = c.Bash("touch '" + path + "/f' && rm '" + path + "/f' && printf new")
			check("bash, in the folder", r.Facts.Stdout.Text == "new", explained.Write, r)
			wrote()
		} else {
			check("bash", wrote(), explained.Write, r)
		}
		read(c, path) // The session may have written a file here that has since been removed.
		r = write(c, path, "new")
		check("write", wrote(), explained.Write, r)
	}
}
