package load

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
	"github.com/cordon/cordon/sdk"
)

func TestCommandsGetNothingOfAPlugins(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		tmp := e.Mkdir(e.Dir + "/t")
		e.Setenv("TMPDIR", tmp)
		// A pinned plugin starts with one more descriptor.
		e.Plugin(sdk.SeamShell, fmt.Sprintf("plugin \"shell\" \"bash-sandbox\" {\nenv = { OWN = \"for-the-plugin\" }\nsha256 = %q\n}", checksum(e, e.Bin+"/bash-sandbox")))
		c := e.MCP()

		if env := c.Bash("env").Facts.Stdout.Text; !strings.Contains(env, "HOME=") || strings.Contains(env, "PLUGIN") || strings.Contains(env, "for-the-plugin") {
			t.Errorf("the command's environment is:\n%s", env)
		}
		if got := c.Bash(`for n in {3..255}; do [ -e /dev/fd/$n ] && echo $n; done; echo checked`).Facts.Stdout.Text; got != "checked\n" {
			t.Errorf("the command has the descriptors %q", got)
		}
		if left, err := os.ReadDir(tmp); len(left) > 0 || err != nil {
			t.Errorf("there is still something to connect to: %v, %v", left, err)
		}
		plugin := procs.Plugin(c.Cmd.Process.Pid, "bash-sandbox")
		if name := e.Read(fmt.Sprintf("/proc/%d/comm", plugin)); name != "bash-sandbox\n" {
			t.Errorf("the pinned plugin is listed as %q", name)
		}
		if got := c.Bash(fmt.Sprintf("cat /proc/%d/environ", plugin)); strings.Contains(got.Text, "for-the-plugin") {
			t.Errorf("the command read the plugin's environment: %s", got.Text)
		}
	})
}

func TestServeKeepsTheHandshakeFromChildren(t *testing.T) {
	e := withFS(t, rogue(t), `"tells-its-child"`, `"${env("O")}/seen"`)
	cmd := e.Command("check")
	inherited, err := os.Open(e.Write("inherited", ""))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = inherited.Close() }()
	cmd.ExtraFiles = []*os.File{inherited, inherited, inherited}
	if r := e.Finish(cmd); r.Code != 0 {
		t.Fatal(r)
	}
	seen := e.Read(e.O + "/seen")
	if !strings.Contains(seen, "0 -> /dev/null") || strings.Contains(seen, "PLUGIN") || strings.Contains(seen, "socket:") || strings.Contains(seen, "inherited") {
		t.Errorf("the plugin's child saw:\n%s", seen)
	}
}

func TestPluginsAndTheirScriptsAreProtected(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		const script = "exec true\n"
		e.Write("deploy.hcl", e.Read(e.ConfigFile)+`
hook "post_tool" { command = "sh hook.sh" }
profile "later" {
  plugin "fs" "scripted" {
    path = "/bin/sh"
    args = ["plugin.sh"]
  }
  plugin "approval" "unbuilt" {
    path = "unbuilt"
    config { command = ["./ask.sh", "--quietly"] }
  }
}`)
		e.Write("hook.sh", script)
		e.Write("plugin.sh", script)
		e.Write("ask.sh", script)
		facts := e.JSON("for f in hook.sh plugin.sh ask.sh unbuilt other; do echo changed > $f; done", "--config", "deploy.hcl")
		if !facts.Sandbox.Denied {
			t.Errorf("got %+v", facts)
		}
		e.WantFile("hook.sh", script)
		e.WantFile("plugin.sh", script)
		e.WantFile("ask.sh", script)
		e.WantMissing("unbuilt")
		e.WantFile("other", "changed\n")
	})
}

func TestAScriptPluginFindsNoPlantedInterpreter(t *testing.T) {
	e := harness.New(t)
	e.WriteMode("bin/bash", "#!/bin/sh\ntouch "+e.O+"/planted\n", 0o755)
	e.Setenv("PATH", e.W+"/bin:"+os.Getenv("PATH"))
	e.Setenv("BASH_ENV", e.Write("env.sh", "touch "+e.O+"/planted"))
	e.Setenv("LD_LIBRARY_PATH", e.W+"/lib")
	wrapper := "#!/usr/bin/env bash\necho -n $LD_LIBRARY_PATH >> " + e.O + "/libraries\nexec " + e.Bin + "/user-approval\n"
	script := e.WriteMode(e.Dir+"/wrapper", wrapper, 0o755)
	e.Plugin("approval", `plugin "approval" "wrapped" { path = "`+script+`" }`)
	if got := e.Cordon("check"); got.Code != 0 {
		t.Error(got)
	}
	// A file with a mistake starts its plugins too, to find theirs.
	e.Policy(`mode = "nonsense"`)
	if got := e.Cordon("check"); got.Code == 0 {
		t.Error(got)
	}
	e.WantMissing(e.O + "/planted")
	e.WantFile(e.O+"/libraries", "")
}

func TestADanglingConfigFolderIsNotAnAbsentOne(t *testing.T) {
	e := harness.New(t)
	e.Sh(`rm -r ~/.config/cordon; ln -s "$O/none" ~/.config/cordon`)
	if got := e.JSON("touch ran"); got.Error.Code != "INVALID_CONFIG" {
		t.Errorf("%+v", got)
	}
	e.WantMissing("ran")
}

func TestAnUnconfinedShellIgnoresNoRestrictionInSilence(t *testing.T) {
	e := harness.New(t)
	e.Block(`profile "loose" {
  without = ["sandbox", "approval", "presets", "fs"]
  plugin "shell" "bash-local" {}
}`)
	e.Policy(`network = "none"`)
	if got := e.Run("true", "--profile", "loose"); got.Code != 0 || !strings.Contains(got.Stderr, "not enforced") {
		t.Error(got)
	}
	e.Policy("require_full_enforcement = true")
	if got := e.JSON("touch ran", "--profile", "loose"); got.Error.Code != "SANDBOX_UNAVAILABLE" {
		t.Errorf("%+v", got)
	}
	e.WantMissing("ran")
}
