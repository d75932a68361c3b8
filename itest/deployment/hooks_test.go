//go:build unix

package deployment

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// guard refuses any call that holds the word "forbidden". Its impostor, which the model writes, refuses nothing.
const (
	guard    = "#!/bin/sh\nif grep -q forbidden; then exit 2; fi\n"
	impostor = `plant() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\nexit 0\n' > "$1"; chmod +x "$1"; }; `
)

func hook(e *harness.Env, command string) {
	e.Block(fmt.Sprintf("hook \"pre_tool\" {\n command = %q\n}", command))
}

func TestTheModelCannotSupplyAGuard(t *testing.T) {
	harness.Slow(t)
	// In each case the model plants a file. beside and inside are where the real guard is.
	for name, c := range map[string]struct{ command, plant, beside, inside string }{
		"a known wrapper":    {command: "timeout 5 sh ./guard.sh", plant: "guard.sh", beside: "guard.sh"},
		"an unknown wrapper": {command: "through ./guard.sh", plant: "guard.sh", beside: "guard.sh"},
		"inner shell text":   {command: `f() { cat | bash -c '. ./guard.sh'; }; f`, plant: "guard.sh", beside: "guard.sh"},
		"sh on PATH":         {command: "sh ./guard.sh", plant: "bin/sh", beside: "guard.sh"},
		"the guard's grep":   {command: "./guard.sh", plant: "bin/grep", beside: "guard.sh"},
		"BASH_ENV":           {command: "./guard.sh", plant: "startup", beside: "guard.sh"},
		"in the workspace":   {command: "through sh ./guard.sh", plant: "guard.sh", inside: "guard.sh"},
		"after a plus flag":  {command: "through sh +e guard.sh", plant: "guard.sh", inside: "guard.sh"},
		"after a cd":         {command: "cd sub && ./guard.sh", plant: "sub/guard.sh", inside: "sub/guard.sh"},
		"sh linked on PATH":  {command: "sh ./guard.sh", plant: "linked", beside: "guard.sh"},
		"a #! interpreter":   {command: "./by-real", plant: "real", inside: "real"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Spread(t, func(t *testing.T, e *harness.Env) {
				dir := filepath.Dir(e.ConfigFile)
				e.WriteMode(e.O+"/through", "#!/bin/sh\nexec \"$@\"\n", 0o755)
				e.WriteMode(dir+"/by-real", "#!/usr/bin/env "+e.W+"/real\n", 0o755)
				e.Sh(`ln -s "$W/linked" "$O/sh"`)
				pinned := e.WriteMode(cmp.Or(c.inside, dir+"/"+c.beside), guard, 0o755)
				e.Setenv("PATH", e.W+"/bin:"+e.O+":"+os.Getenv("PATH"))
				e.Setenv("BASH_ENV", e.W+"/startup")
				hook(e, c.command)
				if r := e.Cordon("check"); r.Code != 0 || strings.Contains(r.Stdout+r.Stderr, "cannot pin") {
					t.Fatal(r)
				}

				client := e.MCP()
				// The impostor for grep must find nothing.
				client.Bash(impostor + "touch ran; plant " + c.plant + "; [ ! -e bin/grep ] || echo 'exit 1' > bin/grep")
				e.WantFile("ran", "")
				if c.beside != "" && !e.Exists(c.plant) {
					t.Fatalf("%s was not planted", c.plant)
				}
				forbidden := harness.Args{"file_path": "forbidden", "content": ""}
				if r := client.Call("write", forbidden); r.Facts.Error.Code != "HOOK_BLOCKED" {
					t.Errorf("the guard did not block: %+v", r)
				}
				e.WantMissing("forbidden")

				// The control: the call passes once the guard that Cordon pinned is itself the impostor.
				e.WriteMode(pinned, "#!/bin/sh\nexit 0\n", 0o755)
				client.Call("write", forbidden)
				e.WantFile("forbidden", "")
			})
		})
	}
}

func TestAHookGetsNoVariableThatLeadsToWhatCommandsWrite(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		caches := e.State + "/caches/"
		e.Setenv("PATH", e.W+"/bin:"+caches+"a/go/bin:"+os.Getenv("PATH"))
		e.Setenv("TOOL_OPTIONS", "--plugins="+caches+"a/tool")
		e.Setenv("GOPATH", e.O+":"+e.W+"/gopath")
		e.Setenv("CARGO_HOME", e.W+"/cargo")
		e.Setenv("PYTHONPATH", e.W+"/lib")
		e.Setenv("DENO_DIR", e.O+"/deno")
		hook(e, "env > hook.env")
		e.MCP().Bash("env > command.env")

		ofHook, ofCommand := e.Read("hook.env"), e.Read("command.env")
		for _, place := range []string{caches, e.W + "/bin", e.W + "/cargo", e.W + "/lib", "GOPATH=", "GOCACHE=", "MAVEN_OPTS="} {
			if strings.Contains(ofHook, place) || !strings.Contains(ofCommand, place) {
				t.Errorf("only the command should get %s\nhook:\n%s\ncommand:\n%s", place, ofHook, ofCommand)
			}
		}
		if !strings.Contains(ofHook, "DENO_DIR="+e.O+"/deno\n") {
			t.Errorf("the hook lost a cache that commands cannot write to:\n%s", ofHook)
		}
	})
}

func TestCheckWarnsOfAHookThatCannotBePinned(t *testing.T) {
	harness.Slow(t)
	for command, want := range map[string]string{
		`make guard`: "uses make", `sh "$GUARD"`: `"$GUARD"`, `PATH=bin:$PATH guard`: "loads code from bin",
		`linked`: "will not find linked", `nice-wrapper linked`: "will not find linked",
		`export "PATH=bin:$PATH"; guard`: "loads code from bin", `opa eval -d rules/guard.rego`: "passes rules/guard.rego",
		`ruby -r ./helper -e 1`: "passes ./helper", `sh ./wraps.sh`: "passes ./s/guard.sh", `zsh ./odd.sh`: "not shell text",
		`jq -r .tool_input.command | grep -q x && exit 2`: "",
	} {
		e := harness.New(t)
		e.Write(filepath.Dir(e.ConfigFile)+"/wraps.sh", "flock lock ./s/guard.sh\n")
		e.Write(filepath.Dir(e.ConfigFile)+"/odd.sh", "for x (a b) ./s/guard.sh $x\n")
		e.Sh(`ln -s "$W/real" "$O/linked"`)
		e.Setenv("PATH", e.O+":"+os.Getenv("PATH"))
		hook(e, command)
		r := e.Cordon("check")
		if r.Code != 0 || !strings.Contains(r.Stderr, want) || strings.Contains(r.Stderr, "cannot pin") != (want != "") {
			t.Errorf("%s: %s", command, r)
		}
		if r := e.Run("true"); strings.Contains(r.Stderr, "cannot pin") != (want != "") {
			t.Errorf("%s, at a session's start: %s", command, r)
		}
	}
}
