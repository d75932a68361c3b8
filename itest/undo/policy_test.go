//go:build unix

package undo

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
)

// approving starts a server whose person allows whatever is asked.
func approving(e *harness.Env) *harness.Client {
	return e.MCPWith(harness.MCPOptions{Client: mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: args{"decision": "allow-once"}}, nil
		},
	}})
}

func unconfined(t *testing.T, c *harness.Client, script string) harness.ToolResult {
	t.Helper()
	return works(t, c.Call("bash", args{"command": script, "sandbox_permissions": "danger-full-access", "justification": "a test"}))
}

func TestAHalfAppliedSwitchIsRepairedByUndoAndARetry(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		recording(e).Sh(`git init -q -b main; mkdir .claude; echo '{}' >.claude/settings.json; echo old >f; git add .; git commit -qm first
			git switch -qc other; echo '{"model": "x"}' >.claude/settings.json; echo new >f; git commit -qam second; git switch -q main`)
		before := tree(t, e.W)
		c := approving(e)
		const command = "git switch -c work other"
		half := c.Bash(command)
		wantText(t, half.Text, "denied", "before the retry, using the undo tool with call: "+call(half))
		// The control: HEAD has moved, the file is stale, and the command cannot simply be repeated.
		if got := e.Sh("git status -sb; " + command + " 2>&1 || true"); !strings.Contains(got, "## work\n M .claude") || !strings.Contains(got, "already exists") {
			t.Fatal(got)
		}
		works(t, c.Call("undo", args{}))
		wantTree(t, e, before)
		unconfined(t, c, command)
		if got := e.Sh("git status -sb; git fsck --no-progress 2>&1; cat .claude/settings.json"); got != "## work\n{\"model\": \"x\"}\n" {
			t.Error(got)
		}
	})
}

func TestTheModelsUndoKeepsToItsPolicy(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Policy(`protect = ["vendor"]`)
	e.Sh(`git init -q -b main; git commit -q --allow-empty -m first; git config alias.x "!true"; mkdir vendor
		echo old | tee f vendor/v .mcp.json .git/hooks/pre-commit; ln -s /nowhere .cursor`)
	before := tree(t, e.W)
	c := approving(e)
	wide := unconfined(t, c, `echo new | tee f vendor/v; rm .mcp.json .git/hooks/pre-commit .cursor; git config --unset alias.x`)

	succeeds(t, e.Cordon("session", "set", "--mode", "read-only"))
	after := tree(t, e.W)
	wantText(t, c.Call("undo", args{}).Text, "FS_SANDBOX_DENIED")
	wantTree(t, e, after)

	succeeds(t, e.Cordon("session", "set", "--mode", "workspace-write"))
	wantText(t, works(t, c.Call("undo", args{})).Text, "in part", "left    vendor/v (the policy", "left    .git/config", "left    .cursor", "cordon undo --call")
	after["/f"] = before["/f"]
	wantTree(t, e, after)
	succeeds(t, e.Cordon("undo", "--call", call(wide)))
	wantTree(t, e, before)

	// A change to git's config that could run nothing is put back.
	works(t, c.Bash("git remote add origin https://example.com/r && git update-ref refs/remotes/origin/x HEAD && git checkout -qb x origin/x"))
	wantText(t, e.Read(".git/config"), `[branch "x"]`)
	if r := works(t, c.Call("undo", args{})); strings.Contains(r.Text, "left") || len(r.Facts.Findings) > 0 {
		t.Errorf("%+v", r)
	}
	wantTree(t, e, before)
}

func TestUndoArmsNoRepository(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Sh(`git init -q; git config core.fsmonitor 'touch "$O/ran" #'; echo 1 >f; git add f; git commit -qm first; git init -q sub; rm "$O/ran"`)
	c := approving(e)
	wantQuiet := func(dir string) {
		t.Helper()
		e.Sh("git -C " + dir + " status")
		e.WantMissing(e.O + "/ran")
	}
	// The history comes back. What git would run does not, since the model asked.
	unconfined(t, c, "rm -rf .git")
	wantText(t, works(t, c.Call("undo", args{})).Text, "disarmed", "core.fsmonitor")
	wantQuiet(".")
	wantText(t, e.Sh("git fsck --no-progress 2>&1; git log --format=%s"), "first")

	// A job arms a repository just as another call's snapshot is taken.
	job := works(t, c.Call("bash", args{"run_in_background": true, "command": `until [ -e "$O/go" ]; do sleep 0.05; done
		git -C sub config core.fsmonitor 'touch "$O/ran" #'; touch armed; sleep 300`}))
	e.Write(e.O+"/go", "")
	e.Eventually("the job has armed it", func() bool { return e.Exists("armed") })
	disarming := works(t, c.Bash("true"))
	c.Call("job_kill", args{"job_id": job.Facts.JobID})
	if disarming.Facts.Changes.Modified != 1 {
		t.Fatalf("%+v", disarming)
	}
	wantText(t, succeeds(t, e.Cordon("undo", "--call", call(disarming))), "disarmed")
	wantQuiet("sub")
	c.Call("undo", args{"call": disarming.Facts.Changes.Call})
	wantQuiet("sub")
}

func TestHiddenFilesAreNeverCopied(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Sh(`mkdir keys; echo SECRET1 >.env; echo SECRET2 >keys/k; ln .env alias; echo SECRET3 >later; echo visible >f`)
	e.Policy(`hide = [".env", "keys"]`)
	c := approving(e)
	r := unconfined(t, c, "echo SECRET4 | tee -a .env keys/k later >/dev/null")
	if got := irreversible(r); got != "[{.env hidden} {alias hidden} {keys hidden}]" {
		t.Errorf("%s", got)
	}
	if got := e.Sh(`cat "$CORDON_STATE_DIR"/snapshots/*/packs/* | grep -aoE 'SECRET[12]|visible'`); got != "visible\n" {
		t.Errorf("the store holds %q", got)
	}
	wantText(t, succeeds(t, e.Cordon("changes", "--diff")), "SECRET3")
	e.Policy(`hide = [".env", "keys", "later"]`)
	if out := succeeds(t, e.Cordon("changes", "--diff")); strings.Contains(out, "+SECRET") || strings.Contains(out, "SECRET3") {
		t.Errorf("%s", out)
	}
}

func TestCommandsCannotReachTheStore(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		recording(e).Write("f", "an earlier text\n")
		c := e.MCP()
		works(t, c.Bash("rm f"))
		const probe = `cat "$CORDON_STATE_DIR"/snapshots/*/packs/1; rm -rf "$CORDON_STATE_DIR"/snapshots; echo ran`
		pack := strings.TrimSpace(e.Sh(`grep -l 'an earlier text' "$CORDON_STATE_DIR"/snapshots/*/packs/1`))
		wantText(t, c.Call("read", args{"file_path": pack}).Text, "FS_SANDBOX_DENIED")
		wantClosed := func(text string) {
			t.Helper()
			if !strings.Contains(text, "ran") || strings.Contains(text, "an earlier text") {
				t.Errorf("%q", text)
			}
		}
		// Landlock hides a folder only at a price, which is paid once anything is hidden.
		r := c.Bash(probe)
		if slices.Contains(r.Facts.Sandbox.Gaps, "snapshots") != (e.Backend == "landlock") {
			t.Errorf("the gaps are %v", r.Facts.Sandbox.Gaps)
		}
		if e.Backend != "landlock" {
			wantClosed(r.Text)
			wantClosed(e.Run(probe).Stdout)
		}
		e.Policy("require_full_enforcement = true")
		if r := e.Run(probe); !strings.Contains(r.Stderr, "requires full enforcement") {
			wantClosed(r.Stdout)
		}
		e.Policy("require_full_enforcement = false")
		e.Policy(`hide = ["~/.ssh"]`)
		wantClosed(e.Run(probe).Stdout)
		works(t, c.Call("undo", args{}))
		e.WantFile("f", "an earlier text\n")
	})
}

func TestAStateFolderInTheWorkspaceIsLeftOut(t *testing.T) {
	t.Parallel()
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		recording(e).Setenv("CORDON_STATE_DIR", e.W+"/state")
		c := e.MCP()
		if r := works(t, c.Bash("touch f")); counts(r.Facts.Changes) != "1 0 0" || r.Facts.Sandbox.Enforcement != "full" {
			t.Errorf("%+v", r)
		}
		works(t, c.Call("undo", args{}))
		e.WantMissing("f")
	})
}
