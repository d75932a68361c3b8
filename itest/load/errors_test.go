// Package load tests what a deployer sees when a deployment loads, or does not.
package load

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

const (
	sandboxLine = "plugin \"sandbox\" \"sandbox-local\" {}\n"
	localShell  = "plugin \"shell\" \"bash-local\" {}\n"
)

// refused runs `cordon check`, which must fail and say each of the parts.
func refused(t *testing.T, e *harness.Env, parts ...string) {
	t.Helper()
	r := e.Cordon("check")
	if r.Code == 0 {
		t.Fatalf("the deployment loaded: %s", r)
	}
	for _, part := range parts {
		if !strings.Contains(r.Stderr, part) {
			t.Errorf("%q is missing from: %s", part, r)
		}
	}
}

func checksum(e *harness.Env, path string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(e.Read(path))))
}

func TestEachErrorHasFileLineCauseAndFix(t *testing.T) {
	for name, c := range map[string]struct {
		hcl        string
		line       int
		cause, fix string
	}{
		"syntax":       {localShell + "policy {\n", 2, "Unclosed", "closing brace"},
		"no shell":     {sandboxLine, 1, `seam "shell", which the host requires`, `plugin "shell" "bash-sandbox" {}`},
		"no sandbox":   {"\n" + `plugin "shell" "bash-sandbox" {}`, 2, `seam "sandbox", which the plugin "bash-sandbox" requires`, sandboxLine},
		"no approval":  {sandboxLine + "plugin \"shell\" \"bash-sandbox\" {}\n" + `plugin "presets" "permission-presets" {}`, 3, `seam "approval"`, `"user-approval"`},
		"not confined": {localShell + "plugin \"approval\" \"user-approval\" {}\n" + `plugin "presets" "permission-presets" {}`, 3, `"bash-local" does not`, "`without`"},
		"two plugins":  {localShell + `plugin "shell" "bash-sandbox" {}`, 2, "Two plugins", "Remove one"},
		"no binary":    {localShell + `plugin "fs" "fs-remote" {}`, 2, `"fs-remote" was not found`, "add path ="},
		"another seam": {localShell + `plugin "fs" "user-approval" {}`, 2, `provides the seam "approval", not "fs"`, "Change the first label"},
		"checksum":     {localShell + "plugin \"fs\" \"fs-local\" {\n sha256 = \"" + strings.Repeat("0", 64) + "\"\n}", 3, "fails its checksum", "update sha256"},
		"attribute":    {localShell + "policy {\n writeable = []\n}", 3, `"writeable"`, `Did you mean "writable"`},
		"mode":         {localShell + "policy {\n mode = \"yolo\"\n}", 3, `"yolo"`, `"workspace-write"`},
		"config name":  {localShell + "plugin \"approval\" \"user-approval\" {\n config {\n polcy = \"ask\"\n}\n}", 4, `"polcy"`, `Did you mean "policy"`},
		"config value": {localShell + "plugin \"approval\" \"user-approval\" {\n config {\n policy = \"always\"\n}\n}", 4, `"always"`, `"ask" or "never"`},
		"plugin's own check": {
			sandboxLine + "plugin \"shell\" \"bash-sandbox\" {}\nplugin \"approval\" \"user-approval\" {}\nplugin \"presets\" \"permission-presets\" {\n" +
				"config {\n preset \"custom\" {\n sandbox = \"read-only\"\n approval = \"ask\"\n}\n}\n}", 6, "preset.custom", "name",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.New(t)
			e.Config(c.hcl + "\n")
			refused(t, e, "1 problem", fmt.Sprintf("%s:%d:", e.ConfigFile, c.line), c.cause, c.fix)
		})
	}
}

func TestAllProblemsAtOnceAndNothingRuns(t *testing.T) {
	e := harness.New(t)
	e.Config(`policy { mode = "yolo" }
plugin "shell" "bash-sandbox" {}
plugin "fs" "fs-local" { sha256 = "` + strings.Repeat("a", 64) + `" }
plugin "approval" "user-approval" {
  config { polcy = "ask" }
}
plugin "presets" "missing" {}
`)
	refused(t, e, "5 problems", "deploy.hcl:1:", "deploy.hcl:2:", "deploy.hcl:3:", "deploy.hcl:5:", "deploy.hcl:7:")
	if facts := e.JSON("touch ran"); facts.Error.Code != "INVALID_CONFIG" || facts.Status != 125 {
		t.Errorf("got %+v", facts)
	}
	e.WantMissing("ran")
}

func TestUnknownProfile(t *testing.T) {
	e := harness.New(t)
	e.Config(localShell + `profile "ci" {}`)
	e.Setenv("CORDON_PROFILE", "cl")
	refused(t, e, "deploy.hcl:2:", `Unknown profile "cl"`, `"ci"`)
}

func TestTheWorkspaceChoosesNothing(t *testing.T) {
	e := harness.New(t)
	e.Sh("rm " + e.ConfigFile)
	for _, path := range []string{"deploy.hcl", "cordon/deploy.hcl", ".config/cordon/deploy.hcl"} {
		e.Write(path, localShell)
	}
	e.WriteMode("bash-sandbox", "#!/bin/sh\ntouch \"$O/planted\"\n", 0o755)
	e.Setenv("XDG_CONFIG_HOME", ".")
	e.Setenv("PATH", e.W+":.:/usr/local/bin:/usr/bin:/bin")
	if facts := e.JSON(`touch "$O/x"`); !facts.Sandbox.Denied {
		t.Errorf("got %+v", facts)
	}
	e.WantMissing(e.O + "/x")
	e.WantMissing(e.O + "/planted")
}

func TestBuiltInProfiles(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		text := e.Read(harness.Repo(t) + "/examples/deploy.hcl")
		e.Config("\ufeff" + strings.ReplaceAll(strings.Replace(text,
			`plugin "sandbox" "sandbox-local" {`, fmt.Sprintf("plugin \"sandbox\" \"sandbox-local\" {\nconfig { runners = [%q] }", e.Backend), 1), "\n", "\r\n"))
		e.Write(e.Home+"/.ssh/id", "secret")
		const script = `echo in > in; cat ~/.ssh/id; echo out > "$O/out"`

		if facts := e.JSON(script, "--profile", "strict"); facts.Stdout.Text != "" || !facts.Sandbox.Denied || facts.Sandbox.Backend != e.Backend {
			t.Errorf("strict: %+v", facts)
		}
		e.WantFile("in", "in\n")
		if facts := e.JSON(script); facts.Stdout.Text != "secret" || !facts.Sandbox.Denied {
			t.Errorf("default: %+v", facts)
		}
		e.WantMissing(e.O + "/out")
		if facts := e.JSON(script, "--profile", "unconfined"); facts.ExitCode != 0 || facts.Sandbox.Mode != "" {
			t.Errorf("unconfined: %+v", facts)
		}
		e.WantFile(e.O+"/out", "out\n")
	})
}

func TestPinnedPluginsRun(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		wrapper := e.WriteMode(e.Home+"/.config/cordon/my plugins/é.sh", "#!/bin/sh\ntest \"$1 $V\" = 'a b' && exec "+e.Bin+"/fs-sandbox\n", 0o755)
		e.Plugin(sdk.SeamFS, fmt.Sprintf("plugin \"fs\" \"mine\" {\npath = \"my plugins/é.sh\"\nargs = [\"a\"]\nenv = { V = \"b\" }\nsha256 = %q\n}", checksum(e, wrapper)))
		e.Plugin(sdk.SeamShell, fmt.Sprintf(`plugin "shell" "bash-sandbox" { sha256 = %q }`, strings.ToUpper(checksum(e, e.Bin+"/bash-sandbox"))))
		if r := e.Cordon("check"); r.Code != 0 || !strings.Contains(r.Stdout, "mine") {
			t.Error(r)
		}
		if r := e.Run("echo hello"); r.Stdout != "hello\n" {
			t.Error(r)
		}
	})
}

func TestOneShotCommandsStartOnlyWhatTheyNeed(t *testing.T) {
	e := harness.New(t)
	e.Plugin(sdk.SeamFS, fmt.Sprintf(`plugin "fs" "spy" { path = %q }`, e.WriteMode(e.Home+"/spy", "#!/bin/sh\ntouch \"$O/started\"\nexec "+e.Bin+"/fs-sandbox\n", 0o755)))
	if r := e.Run("true"); r.Code != 0 {
		t.Error(r)
	}
	e.WantMissing(e.O + "/started")
	if r := e.Cordon("check"); r.Code != 0 || !e.Exists(e.O+"/started") {
		t.Error(r)
	}
}
