package secrets

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestPatternsHideWhatMatches(t *testing.T) {
	t.Parallel()
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`hide = ["**/*.{pem,key}", "private*/**", "linked/*.txt"]`, `protect = ["**/*.lock"]`, `readable = ["certs/[ca].pem"]`)
		e.Write(e.O+"/a.txt", marker)
		e.Sh(`ln -s "$O" linked`)
		files := map[string]bool{
			"a.pem": false, "deep/é r/.b.key": false, "private-1/a.lock": false, "linked/a.txt": false, "certs/c.pem": false,
			"certs/[ca].pem": true, "a.pem.txt": true, "deep/private/a": true,
		}
		c := e.MCP()
		// The server is already running when the files appear.
		c.Bash("true")
		for path := range files {
			e.Write(path, marker)
		}
		for path, want := range files {
			wantReadable(t, e, c, path, want)
		}
		if r := c.Call("write", harness.Args{"file_path": "new.pem", "content": "x"}); !r.IsError || e.Exists("new.pem") {
			t.Error(r.Text)
		}
		if r := e.Run("cat a.pem certs/c.pem", "--grant", "read:a.pem"); r.Stdout != marker {
			t.Errorf("a grant opens one match: %s", r)
		}
		e.Configure("shell", "witness = false")
		if got := e.JSON("cat a.pem deep/*/.b.key private-1/a.lock a.pem.txt"); got.Stdout.Text != marker || got.Sandbox.Enforcement != "partial" {
			t.Errorf("with no witness: %+v", got)
		}
	})
}

// during runs a script once meanwhile has changed the workspace from outside.
func during(e *harness.Env, c *harness.Client, meanwhile func(), script string) harness.ToolResult {
	e.Sh(`rm -f started go`)
	done := make(chan harness.ToolResult)
	go func() { done <- c.Bash("touch started; until [ -e go ]; do sleep 0.02; done; " + script) }()
	e.Eventually("the command starts", func() bool { return e.Exists("started") })
	meanwhile()
	e.Write("go", "")
	return <-done
}

func TestAMatchThatAppearsDuringACallIsClosedAndNamed(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`hide = ["conf/*/*.pem"]`, "hide_secrets = true")
		e.Configure(sdk.SeamSnapshot)
		r := during(e, e.MCP("--session", "s"), func() {
			e.Write("conf/new/a.pem", marker)
			e.Write("app/.env", marker)
			e.Write("app/open", "open\n")
		}, "cat conf/new/a.pem app/.env app/open; ln app/.env link; mv conf/new moved; mv conf top; cat link moved/a.pem top/new/a.pem")
		f := r.Facts
		if f.Stdout.Text != "open\n" || !f.DeniedPath(e.W+"/conf/new/a.pem") || !f.DeniedPath(e.W+"/app/.env") || len(f.Findings) != 2 ||
			f.Sandbox.Enforcement != "partial" {
			t.Error(r.Text)
		}
		diff := e.Cordon("changes", "--session", "s", "--diff")
		if !strings.Contains(diff.Stdout, "+open") || !strings.Contains(diff.Stdout, ".env") || strings.Contains(diff.Stdout, marker) {
			t.Errorf("the snapshots: %s", diff)
		}
	})
}

func TestTheFirstLogAndSnapshotAreHiddenFromACallThatIsRunning(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Configure(sdk.SeamSnapshot)
		e.Configure("shell", "witness = false")
		e.Policy("hide_secrets = true")
		e.Write("notes", marker)
		search := "grep -rls " + marker + " '" + e.State + "'; echo searched"
		done := make(chan harness.Result)
		go func() { done <- e.Run("touch started; until [ -e go ]; do sleep 0.02; done; " + search) }()
		e.Eventually("the command starts", func() bool { return e.Exists("started") })
		e.Run("echo "+marker+" >>notes", "--session", "s")
		e.Write("go", "")
		if r := <-done; r.Stdout != "searched\n" {
			t.Error(r)
		}
		if out := e.Sh(search); !strings.Contains(out, "/sessions/") || !strings.Contains(out, "/snapshots/") {
			t.Errorf("the control found only %s", out)
		}
	})
}

func TestSettingsThatGainASecretDuringACallAreNamed(t *testing.T) {
	t.Parallel()
	e := harness.NewOn(t, "namespace", harness.Users()[0])
	e.Policy("hide_secrets = true")
	npmrc := e.Write(e.Home+"/.npmrc", "fund=false\n")
	c := e.MCP()
	r := during(e, c, func() {
		e.Write(npmrc, "//r.example/:_authToken="+marker+"\n")
		e.Write(e.Home+"/.yarnrc.yml", "nodeLinker: pnp\n")
	}, "cat ~/.npmrc")
	if f := r.Facts; len(f.Findings) != 1 || !strings.Contains(r.Text, "a secret was put in "+npmrc) || !slices.Contains(f.Sandbox.Gaps, "hidden-paths") {
		t.Error(r.Text)
	}
	if r := c.Bash("cat ~/.npmrc"); !r.Facts.DeniedPath(npmrc) || len(r.Facts.Findings) > 0 {
		t.Error(r.Text)
	}
}

func TestTheSuggestedGrantsMakeAWorktreeWithTrackedDotEnvFiles(t *testing.T) {
	t.Parallel()
	e := harness.NewOn(t, "namespace", harness.Users()[0])
	e.Sh(`git init -q; mkdir app; echo A=1 | tee .env.test app/.env.development; git add -A; git commit -qm first`)
	e.Policy("hide_secrets = true")
	const add = "git worktree add -q --detach tree"
	var flags []string
	for _, grant := range e.JSON(add).Sandbox.SuggestedGrants {
		flags = append(flags, "--grant", grant)
	}
	if r := e.Run(add, flags...); r.Code != 0 {
		t.Fatal(flags, r)
	}
	e.WantFile("tree/app/.env.development", "A=1\n")
}

func TestPatternsProtectWhatMatches(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`git init -q; mkdir a; echo old | tee a/x.lock a/mine.lock; mkdir made; touch made/f`)
		e.Policy(`protect = ["**/*.lock", "db/*/*.sql"]`, `writable = ["a/mine.lock"]`)
		got := e.JSON(`git add -A && git commit -qm first && echo new >a/mine.lock && mv made moved && cat a/x.lock`)
		if got.Stdout.Text != "old\n" || got.Sandbox.Denied || got.Sandbox.Enforcement != "partial" {
			t.Errorf("%+v", got)
		}
		got = e.JSON(`echo new >a/x.lock; rm -f a/x.lock; mv a b; mkdir -p c t/1; touch c/1 c/2 c/y.lock; mv c/1 c/z.lock; ln -s 2 c/s.lock
			touch t/1/a.sql; mv t db; ln -s t db`)
		for _, path := range []string{"b", "c/y.lock", "c/z.lock", "c/s.lock", "db"} {
			e.WantMissing(path)
		}
		e.WantFile("a/x.lock", "old\n")
		if !e.Exists("t/1/a.sql") || !got.DeniedPath(e.W+"/c/y.lock") {
			t.Errorf("%+v", got)
		}
		if r := e.Run("echo new | tee c/y.lock c/z.lock", "--grant", "write:c/y.lock"); !e.Exists("c/y.lock") || e.Exists("c/z.lock") {
			t.Errorf("a grant opens one match: %s", r)
		}
	})
}

func TestAFolderWithoutPermissionsKeepsItsMatches(t *testing.T) {
	t.Parallel()
	e := harness.NewOn(t, "namespace", slices.Max(harness.Users()))
	e.Policy(`hide = ["**/*.pem"]`)
	e.Configure("shell", "witness = false")
	e.Write("a/b/x.pem", marker)
	for _, mode := range []string{"000", "100", "400"} {
		e.Sh("chmod 755 a")
		if r := e.Run("chmod " + mode + " a"); r.Code != 0 {
			t.Fatal(r)
		}
		if r := e.Run("chmod 755 a; cat a/b/x.pem; echo ran"); r.Stdout != "ran\n" {
			t.Errorf("after chmod %s: %s", mode, r)
		}
	}
}

func TestTooManyMatchesBecomeAGap(t *testing.T) {
	t.Parallel()
	e := harness.NewOn(t, "namespace", harness.Users()[0])
	e.Policy(`hide = ["*.pem"]`)
	for i := range 513 {
		e.Write(fmt.Sprintf("%03d.pem", i), marker)
	}
	if got := e.JSON("cat 000.pem 512.pem"); got.Stdout.Text != "" || len(got.Sandbox.Denials) != 2 || !slices.Contains(got.Sandbox.Gaps, "hidden-paths") {
		t.Errorf("%+v", got)
	}
	e.Sh("rm 512.pem")
	if got := e.JSON("true"); got.Sandbox.Enforcement != "full" {
		t.Errorf("%+v", got)
	}
}

func TestNoDiffShowsAMatchThatWasCopiedEarlier(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Configure(sdk.SeamSnapshot)
	e.Write("a/.env", marker+"\n")
	e.Run("rm a/.env", "--session", "s")
	for _, shown := range []bool{true, false} {
		if r := e.Cordon("changes", "--session", "s", "--diff"); strings.Contains(r.Stdout, marker) != shown || !strings.Contains(r.Stdout, "a/.env") {
			t.Error(r)
		}
		e.Policy("hide_secrets = true")
	}
}
