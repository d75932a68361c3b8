package places

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestThePolicyIsResolvedAgainstThePlacesFiles(t *testing.T) {
	harness.Slow(t)
	each(t, func(t *testing.T, c *cluster) {
		c.Setenv("OF_THE_HOST", "yes")
		c.Policy(`hide = ["~/secret"]`, `writable = ["~/open/"]`)
		f := c.JSON(`git init -q . && echo "$OF_THE_HOST,$OF_THE_PLACE" >seen && echo x >~/open/new`, "--session", "s")
		if f.ExitCode != 0 || f.Sandbox.Enforcement != "full" || f.Sandbox.Backend != "namespace" {
			t.Fatalf("%+v", f)
		}
		c.WantFile(c.outside("s", c.root+"/seen"), ",yes\n")
		c.WantFile(c.outside("s", c.placeHome+"/open/new"), "x\n")
		c.WantMissing(c.root)
		c.WantMissing(c.Home + "/open")

		c.Write(c.outside("s", c.placeHome+"/secret"), "sesame")
		f = c.JSON(`echo x >.git/hooks/pre-commit; echo x >~/notes; cat ~/secret; echo ran`, "--session", "s")
		if !f.DeniedPath(c.root+"/.git/hooks/pre-commit") || !f.DeniedPath(c.placeHome+"/notes") || f.Stdout.Text != "ran\n" {
			t.Errorf("%+v", f)
		}
		c.WantMissing(c.outside("s", c.root+"/.git/hooks/pre-commit"))
		c.WantMissing(c.outside("s", c.placeHome+"/notes"))
		wantIn(t, c.Cordon("explain", "--session", "s", ".git/hooks").Stdout, c.root+"/.git/hooks", "can make git run code")

		f = c.JSON(`git init -q inner && printf '#!/bin/sh\n' >inner/.git/hooks/post-commit && chmod +x inner/.git/hooks/post-commit`, "--session", "s")
		if len(f.Findings) != 1 || f.Findings[0].Kind != "disarmed" {
			t.Errorf("the audit did not look at the place: %+v", f)
		}
	})
}

func TestADenialAGrantAndARetry(t *testing.T) {
	each(t, func(t *testing.T, c *cluster) {
		const script = `mkdir -p ~/.tool && echo x >~/.tool/cache`
		grant := "write:" + c.placeHome + "/.tool"
		client := c.MCP("--session", "s")
		if r := client.Bash(script); !slices.Equal(r.Facts.Sandbox.SuggestedGrants, []string{grant}) {
			t.Fatalf("%+v", r)
		}
		done := make(chan harness.ToolResult)
		go func() {
			done <- client.Call("bash", harness.Args{"command": script, "sandbox_grants": []string{"write:~/.tool"}, "justification": "its cache"})
		}()
		var waiting string
		c.Eventually("the request", func() bool {
			waiting = c.Cordon("approvals", "--json").Stdout
			return strings.Contains(waiting, grant)
		})
		_, id, _ := strings.Cut(waiting, `"id":`)
		if r := c.Cordon("approve", strings.Split(id, `"`)[1]); r.Code != 0 {
			t.Fatal(r)
		}
		if r := <-done; r.IsError || r.Facts.ExitCode != 0 {
			t.Fatalf("%+v", r)
		}
		c.WantFile(c.outside("s", c.placeHome+"/.tool/cache"), "x\n")
		if r := client.Bash(`echo y >~/.tool/cache`); !r.Facts.Sandbox.Denied {
			t.Errorf("the grant lasted: %+v", r)
		}
		if r := c.Run(`echo y >~/.tool/cache`, "--session", "s", "--grant", "write:~/.tool"); r.Code != 0 {
			t.Errorf("~ on the command line is not the place's home: %s", r)
		}
		c.WantMissing(c.Home + "/.tool")
	})
}

func TestAGrantHoldsOnlyWhereItWasGiven(t *testing.T) {
	c := once(t)
	c.Mkdir(c.root)
	local := c.Write(c.Dir+"/local.hcl", fmt.Sprintf("policy {\nworkspace_root = %q\n}\nplugin \"sandbox\" \"sandbox-local\" {}\nplugin \"shell\" \"bash-sandbox\" {}\n", c.root))
	forPlaces, forHost := c.Mkdir(c.O+"/places"), c.Mkdir(c.O+"/host")
	for _, args := range [][]string{{"grant", "write:" + forPlaces}, {"--config", local, "grant", "write:" + forHost}} {
		if r := c.Cordon(args...); r.Code != 0 {
			t.Fatal(r)
		}
	}
	script := func(name string) string { return fmt.Sprintf("touch %q/%s %q/%[2]s", forPlaces, name, forHost) }
	c.Run(script("by-place"))
	c.Cordon("--config", local, "run", "--", script("by-host"))
	c.WantFile(forPlaces+"/by-place", "")
	c.WantFile(forHost+"/by-host", "")
	c.WantMissing(forPlaces + "/by-host")
	c.WantMissing(forHost + "/by-place")

	c.Run("true", "--session", "s", "--mode", "danger-full-access")
	r := c.Cordon("--config", local, "run", "--session", "s", "--", "touch ran")
	wantIn(t, r.Stderr, "INVALID_WORKSPACE", "--config")
	c.WantMissing(c.root + "/ran")
}

func TestFileToolsJobsAndLongOutput(t *testing.T) {
	each(t, func(t *testing.T, c *cluster) {
		client := c.MCP("--session", "s")
		client.Call("write", harness.Args{"file_path": "a/b.txt", "content": "one\n"})
		client.Call("edit", harness.Args{"file_path": "a/b.txt", "old_string": "one", "new_string": "two"})
		c.WantFile(c.outside("s", c.root+"/a/b.txt"), "two\n")
		if r := client.Call("write", harness.Args{"file_path": "~/notes", "content": "x"}); !r.Facts.DeniedPath(c.placeHome + "/notes") {
			t.Errorf("%+v", r)
		}
		c.WantMissing(c.outside("s", c.placeHome+"/notes"))

		spill := client.Bash("seq 100000").Facts.Stdout.SpillPath
		wantIn(t, client.Call("read", harness.Args{"file_path": spill, "offset": 777, "limit": 1}).Text, "777")
		if !strings.HasPrefix(spill, c.veil) || client.Bash(fmt.Sprintf("wc -l <%q", spill)).Facts.Stdout.Text != "100000\n" {
			t.Errorf("the long output is not in the place, at %s", spill)
		}

		job := client.Call("bash", harness.Args{"command": "echo up; sleep 60", "run_in_background": true}).Facts.JobID
		c.Eventually("the job's output", func() bool {
			return strings.Contains(client.Call("job_output", harness.Args{"job_id": job}).Text, "up")
		})
		wantIn(t, client.Call("job_kill", harness.Args{"job_id": job}).Text, "killed")
		if r := client.Call("bash", harness.Args{"command": "sleep 60", "timeout_ms": 100}); !r.Facts.TimedOut {
			t.Errorf("%+v", r)
		}
	})
}

func TestWhatNeedsThisMachineIsRefused(t *testing.T) {
	c := once(t)
	c.Configure(sdk.SeamSandbox)
	wantIn(t, c.Cordon("exec", "--", "touch", c.O+"/ran").Stderr, "SANDBOX_UNAVAILABLE", "would act on this machine")
	c.Policy(`network = "none"`)
	wantIn(t, c.Run("true", "--grant", "connect:example.invalid:443").Stderr, "GRANT_REFUSED", "policy.network")
	c.Policy(`publish_ports = [3000]`)
	c.Configure(sdk.SeamSnapshot)
	wantIn(t, c.Run("true").Stderr, "INVALID_CONFIG", "cannot record", "publish_ports")
}

func TestUndoSaysThatAPlaceIsNotRecorded(t *testing.T) {
	c := once(t)
	c.Run("touch f", "--session", "s")
	for _, command := range []string{"undo", "changes"} {
		wantIn(t, c.Cordon(command, "--session", "s").Stderr, "UNDO_UNAVAILABLE", "only calls on this machine's files are recorded")
	}
}

func TestAnEditorsSessionHasThePlacesRoot(t *testing.T) {
	c := once(t)
	// The agent repeats the request that it gets on stderr, and ends.
	cmd := c.Command("acp", "--", "sh", "-c", "head -n 1 >&2")
	editor, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = fmt.Fprintf(editor, `{"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":%q,"mcpServers":[]}}`+"\n", c.O)
	out, _ := cmd.CombinedOutput()
	wantIn(t, string(out), fmt.Sprintf(`"--workspace",%q`, c.root))
}

func TestLimitsThatNothingEnforcesAreAGap(t *testing.T) {
	c := once(t)
	if f := c.JSON("true", "--processes", "7"); f.ExitCode != 0 || !slices.Contains(f.Sandbox.Gaps, "limits") {
		t.Errorf("%+v", f)
	}
	c.Policy("require_full_enforcement = true")
	if f := c.JSON("true", "--processes", "7"); f.Error.Code != "SANDBOX_UNAVAILABLE" {
		t.Errorf("%+v", f)
	}
}

func TestAPlaceThatCannotConfine(t *testing.T) {
	c := once(t)
	broken := []string{c.programs + "/ns-run", c.programs + "/landlock-run"}
	if bwrap, err := exec.LookPath("bwrap"); err == nil {
		broken = append(broken, bwrap)
	}
	c.configure(broken)
	if f := c.JSON("touch ran", "--session", "s"); f.Error.Code != "SANDBOX_UNAVAILABLE" || !strings.Contains(f.Error.Message, "pod_is_boundary") {
		t.Errorf("%+v", f)
	}
	c.WantMissing(c.outside("s", c.root+"/ran"))

	c.configure(broken, "--boundary")
	f := c.JSON("touch ran", "--session", "s")
	if f.ExitCode != 0 || f.Sandbox.Mode != "workspace-write" || f.Sandbox.Enforcement != "partial" || !slices.Contains(f.Sandbox.Gaps, "unconfined") {
		t.Errorf("%+v", f)
	}
	c.WantFile(c.outside("s", c.root+"/ran"), "")
	for _, line := range []string{`network = "none"`, `network = "proxy"`, "network = \"allow\"\nrequire_full_enforcement = true"} {
		c.Policy(line)
		if f := c.JSON("touch again", "--session", "s"); f.Error.Code != "SANDBOX_UNAVAILABLE" {
			t.Errorf("with %s: %+v", line, f)
		}
	}
	c.WantMissing(c.outside("s", c.root+"/again"))
}

func TestConformance(t *testing.T) {
	for seam, checks := range map[string][]string{"shell": {"write-outside", "environment", "network-none", "cancel"}, "fs": {"write-outside", "racing-edits"}} {
		t.Run(seam, func(t *testing.T) {
			c := once(t)
			r := c.Cordon("plugin", "test", seam)
			if r.Code != 0 || len(c.places()) != 0 {
				t.Errorf("%s left %q", r, c.places())
			}
			for _, check := range checks {
				wantIn(t, r.Stdout, "PASS "+check+"\n")
			}
		})
	}
}

func TestACallThatIsRefusedLeavesNoAuditOpen(t *testing.T) {
	c := once(t)
	c.Policy("require_full_enforcement = true")
	c.Run("git init -q . && echo x >file", "--session", "s")
	// A hard link that Cordon cannot find is a gap, which is known only once the place has resolved the policy.
	c.Policy(`hide = ["file"]`)
	c.Sh(fmt.Sprintf("ln %q %q", c.outside("s", c.root+"/file"), c.Mkdir(c.O+"/a/b/c")+"/link"))
	client := c.MCP("--session", "s")
	if r := client.Bash("true"); r.Facts.Error.Code != "SANDBOX_UNAVAILABLE" {
		t.Fatalf("%+v", r)
	}
	c.Sh(fmt.Sprintf("rm %q", c.O+"/a/b/c/link"))
	inner := c.outside("s", c.root+"/inner")
	c.Sh(fmt.Sprintf("git init -q %[1]q && git -C %[1]q config core.fsmonitor mine", inner))
	if r := client.Bash("true"); r.IsError || len(r.Facts.Findings) > 0 {
		t.Errorf("the user's own setting was taken for a command's: %+v", r)
	}
	wantIn(t, c.Sh(fmt.Sprintf("git -C %q config core.fsmonitor || true", inner)), "mine")
}
