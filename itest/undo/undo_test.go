//go:build unix

package undo

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

type args = harness.Args

// recording adds the snapshot plugin, with these lines as its config.
func recording(e *harness.Env, config ...string) *harness.Env {
	e.Configure(sdk.SeamSnapshot, config...)
	return e
}

// eachUser runs a case as root and as an unprivileged user, with the default runner.
func eachUser(t *testing.T, fn func(*testing.T, *harness.Env), config ...string) {
	t.Helper()
	harness.On(t, "", func(t *testing.T, e *harness.Env) { fn(t, recording(e, config...)) })
}

// tree describes all that an undo must put back, by path.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			// The folder is in the tree already, with the mode that closes it.
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return nil
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			content = fmt.Sprintf("%.8x %.20q", sha256.Sum256(data), data)
		}
		found[strings.TrimPrefix(path, dir)] = fmt.Sprint(info.Mode(), " ", content)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func wantTree(t *testing.T, e *harness.Env, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, tree(t, e.W)); diff != "" {
		t.Fatalf("the workspace differs (-want +got):\n%s", diff)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func succeeds(t *testing.T, r harness.Result) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatal(r)
	}
	return r.Stdout
}

func works(t *testing.T, r harness.ToolResult) harness.ToolResult {
	t.Helper()
	if r.IsError || r.Facts.ExitCode > 0 {
		t.Fatal(r.Text)
	}
	return r
}

func counts(c harness.Changes) string { return fmt.Sprint(c.Created, c.Modified, c.Deleted) }

func call(r harness.ToolResult) string { return fmt.Sprint(r.Facts.Changes.Call) }

const repository = `git init -q -b main; echo 'ignored*' >.gitignore; mkdir -p src empty; echo one >src/a; echo two >src/b; chmod +x src/b
	ln -s src/a link; git add .; git commit -qm first; echo more >>src/a; git commit -qam second
	echo staged >>src/b; git add src/b; echo unstaged >>src/a; echo new >untracked; echo rows >ignored.db
	git init -q nested; git -C nested commit -q --allow-empty -m nested; printf '#!/bin/sh\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`

func TestAccidentsAreUndoneAfterTheSessionHasEnded(t *testing.T) {
	t.Parallel()
	eachUser(t, func(t *testing.T, e *harness.Env) {
		e.Sh(repository)
		before := tree(t, e.W)
		for _, accident := range []struct{ mode, script string }{
			{"workspace-write", "rm -rf .git"},
			{"danger-full-access", "rm -rf .git"},
			{"workspace-write", "git reset -q --hard HEAD~"},
			{"workspace-write", "git clean -qffdx"},
			{"workspace-write", "sed -i s/./x/g src/*"},
		} {
			facts := e.JSON(accident.script, "--session", "s", "--mode", accident.mode)
			if cmp.Equal(before, tree(t, e.W)) || counts(facts.Changes) == "0 0 0" {
				t.Fatalf("%s changed nothing: %+v", accident.script, facts)
			}
			succeeds(t, e.Cordon("undo"))
			wantTree(t, e, before)
			if out := e.Sh("git fsck --full --no-progress 2>&1; git -C nested fsck --full --no-progress 2>&1"); out != "" {
				t.Errorf("after %s, git fsck says:\n%s", accident.script, out)
			}
		}
	})
}

func TestChangesShowsWhatEachCallDid(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Sh(`echo old >f; touch gone; mkdir many; touch many/{1..30}`)
	c := e.MCP()
	if idle := c.Bash("cat f"); idle.Text != "old\n" || counts(idle.Facts.Changes) != "0 0 0" || idle.Facts.Changes.Call == 0 {
		t.Errorf("a call that changes nothing: %+v", idle)
	}
	first := c.Bash(`printf 'new\033[2J\n' >f; rm gone; mkdir d; touch d/$'a\nb\xff'`)
	if first.Text != "(no output)" || counts(first.Facts.Changes) != "2 1 1" {
		t.Errorf("%+v", first)
	}
	written := works(t, c.Call("write", args{"file_path": "w", "content": "one\n"}))
	edited := works(t, c.Call("edit", args{"file_path": "w", "old_string": "one", "new_string": "two"}))
	if counts(written.Facts.Changes) != "1 0 0" || counts(edited.Facts.Changes) != "0 1 0" {
		t.Errorf("write: %+v; edit: %+v", written.Facts.Changes, edited.Facts.Changes)
	}
	removed := c.Bash("rm -r many")
	wantText(t, removed.Text, "deleted 31 files", "the undo tool with call: "+call(removed))

	wantText(t, succeeds(t, e.Cordon("changes")), "call "+call(first), "2 created, 1 modified, 1 deleted", "deleted  gone", "created  d/", "and 11 more")
	diff := succeeds(t, e.Cordon("changes", "--call", call(first), "--diff"))
	if wantText(t, diff, "-old\n+new"); strings.ContainsAny(diff, "\033") || strings.Contains(diff, "a\nb") || strings.Contains(diff, "many") {
		t.Errorf("%q", diff)
	}
	var listed []struct {
		Call, Modified int
		Changes        []struct{ Path, Kind, Diff string }
	}
	if err := json.Unmarshal([]byte(succeeds(t, e.Cordon("changes", "--json", "--diff"))), &listed); err != nil || len(listed) != 4 {
		t.Fatal(listed, err)
	}
	if got := listed[2]; got.Call != edited.Facts.Changes.Call || got.Changes[0].Path != "w" || !strings.Contains(got.Changes[0].Diff, "-one\n+two") {
		t.Errorf("%+v", got)
	}
	for _, bad := range [][]string{{"changes", "--call", "999"}, {"undo", "--call", "999"}, {"undo", "--call", "0"}, {"undo", "--session", "none"}} {
		if r := e.Cordon(bad...); r.Code == 0 {
			t.Errorf("%q: %s", bad, r)
		}
	}

	after := tree(t, e.W)
	wantText(t, succeeds(t, e.Cordon("undo", "--dry-run")), "restore many/30", "would restore 31")
	wantText(t, works(t, c.Call("undo", args{"dry_run": true})).Text, "call "+call(removed), "would restore 31")
	wantTree(t, e, after)
	wantText(t, works(t, c.Call("undo", args{})).Text, "31 paths restored", "before it was "+call(edited))
	e.WantFile("many/7", "")
	succeeds(t, e.Cordon("undo"))
	wantTree(t, e, after)
}

func TestUndoNeverDestroysLaterWork(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Sh(`echo old >f; echo old >g`)
	c := e.MCP()
	first := c.Bash(`echo call >f; echo call >g; mkdir d; touch d/theirs`)
	e.Sh(`echo mine >f; echo mine >d/mine`)
	edited := tree(t, e.W)
	if r := e.Cordon("undo"); r.Code != 1 || r.Stdout != "conflict f\n" || !strings.Contains(r.Stderr, "UNDO_CONFLICT") {
		t.Errorf("%s", r)
	}
	if r := c.Call("undo", args{}); r.Facts.Error.Code != "UNDO_CONFLICT" || !strings.Contains(r.Text, "changed f;") {
		t.Errorf("%+v", r)
	}
	wantTree(t, e, edited)
	wantText(t, succeeds(t, e.Cordon("undo", "--call", call(first), "--force")), "left    d (not empty)")
	e.WantFile("f", "old\n")
	e.WantFile("g", "old\n")
	e.WantFile("d/mine", "mine\n")
	e.WantMissing("d/theirs")
	succeeds(t, e.Cordon("undo"))
	wantTree(t, e, edited)
}

func TestLookingAtARepositoryIsNoChangeAndNoConflict(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{"", "git update-index --index-version 4", "rm -rf .git; git init -q --object-format=sha256; git add src; git commit -qm x"} {
		e := recording(harness.New(t))
		e.Sh(repository + "\n" + setup)
		c := e.MCP()
		status := e.Sh("git status --short")
		works(t, c.Bash("git add untracked src"))
		index := e.Read(".git/index")
		if look := c.Bash("touch -d @9 src/a; git status"); counts(look.Facts.Changes) != "0 0 0" || e.Read(".git/index") == index {
			t.Errorf("%q: %+v", setup, look.Facts.Changes)
		}
		works(t, c.Call("undo", args{}))
		if got := e.Sh("git status --short"); got != status {
			t.Errorf("%q: the status is\n%s\nwant\n%s", setup, got, status)
		}
	}
}

func TestAJobOwnsWhatNoCallWithinItChanged(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Sh(`echo 0 >job; echo 0 >inner; echo 0 >both`)
	c := e.MCP()
	run := func(script, inner string) (job, within harness.ToolResult) {
		id := works(t, c.Call("bash", args{"command": script + `; until [ -e "$O/go" ]; do sleep 0.01; done`, "run_in_background": true})).Facts.JobID
		e.Eventually("the job has written", func() bool { return e.Read("job") == "1\n" })
		within = works(t, c.Bash(inner))
		if r := e.Cordon("undo", "--call", id); !strings.Contains(r.Stderr, "still running") {
			t.Errorf("%s", r)
		}
		e.Write(e.O+"/go", "")
		job = works(t, c.Call("job_output", args{"job_id": id, "wait": true}))
		e.Sh(`rm "$O/go"`)
		return job, within
	}
	job, within := run("echo 1 >job", "echo 1 >inner")
	if counts(job.Facts.Changes) != "0 1 0" || counts(within.Facts.Changes) != "0 1 0" {
		t.Fatalf("%+v, %+v", job.Facts.Changes, within.Facts.Changes)
	}
	works(t, c.Call("undo", args{"call": job.Facts.Changes.Call}))
	e.WantFile("job", "0\n")
	e.WantFile("inner", "1\n")

	job, _ = run("echo 1 >both; echo 1 >job", "echo 2 >>both")
	if r := c.Call("undo", args{"call": job.Facts.Changes.Call}); r.Facts.Error.Code != "UNDO_CONFLICT" {
		t.Errorf("%+v", r)
	}
	e.WantFile("both", "1\n2\n")
}

func TestAHookThatFollowsACallIsPartOfIt(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Block("hook \"post_tool\" {\n match = \"write\"\n command = \"echo formatted >>f\"\n}")
	c := e.MCP()
	works(t, c.Call("write", args{"file_path": "f", "content": "text\n"}))
	e.WantFile("f", "text\nformatted\n")
	works(t, c.Call("undo", args{}))
	e.WantMissing("f")
}

func TestTwoProcessesShareAStore(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Sh(`echo 0 >a; echo 0 >b`)
	one, two := e.MCP("--session", "one"), e.MCP("--session", "two")
	succeeds(t, e.Cordon("session", "start", "hosted"))
	defer e.Cordon("session", "stop", "hosted")
	works(t, one.Bash("echo 1 >a"))
	works(t, two.Bash("echo 1 >b"))
	if facts := e.JSON("echo 1 >c", "--session", "hosted"); counts(facts.Changes) != "1 0 0" {
		t.Errorf("%+v", facts)
	}
	works(t, one.Call("undo", args{}))
	e.WantFile("a", "0\n")
	e.WantFile("b", "1\n")
	works(t, two.Call("undo", args{}))
	succeeds(t, e.Cordon("undo", "--session", "hosted"))
	e.WantFile("b", "0\n")
	e.WantMissing("c")
}

func TestOnlyStoredSessionsAreRecorded(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	// This plugin fails whatever starts it.
	e.Plugin(sdk.SeamSnapshot, fmt.Sprintf("plugin \"snapshot\" \"broken\" {\n path = %q\n}", harness.Need(t, "false")))
	if facts := e.JSON("touch f"); facts.Status != 0 || facts.Changes.Call != 0 {
		t.Errorf("%+v", facts)
	}
	if r := e.Run("true", "--session", "s"); r.Code != 125 {
		t.Errorf("%s", r)
	}
	e.Plugin(sdk.SeamSnapshot, "")
	c := e.MCP()
	if _, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "undo"}); err == nil {
		t.Error("there is an undo tool")
	}
	wantText(t, e.Cordon("undo").Stderr, "UNDO_UNAVAILABLE", `plugin "snapshot" "snapshot-local" {}`)

	// The built-in deployment records.
	e.Sh(`rm ~/.config/cordon/deploy.hcl`)
	if facts := e.JSON("rm f", "--session", "s"); counts(facts.Changes) != "0 0 1" {
		t.Errorf("%+v", facts)
	}
	// It still loads beside the plugins of a release that had none for the seam.
	e.CopyBin(e.O + "/bin")
	e.Sh(`rm "$O/bin/snapshot-local"`)
	succeeds(t, e.Run("true", "--session", "s"))
}

func TestBadConfigIsRefused(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t), "budget_mib = 0", "max_file_mib = 9999", `skip_folders = ["a/b"]`)
	wantText(t, e.Cordon("check").Stderr, "3 problems", "from 1 to 2048", `"a/b" is not a folder's name`)
}

func storeSize(e *harness.Env) (size int64) {
	_ = filepath.WalkDir(e.State+"/snapshots", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestTheBudgetPrunesTheOldest(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t), "budget_mib = 4")
	succeeds(t, e.Run("head -c 900000 /dev/urandom >f", "--session", "elsewhere", "--workspace", e.O))
	c, other := e.MCP("--session", "s"), e.MCP("--session", "other")
	works(t, other.Bash("true"))
	var results []harness.ToolResult
	var trees []map[string]string
	for range 10 {
		trees = append(trees, tree(t, e.W))
		results = append(results, works(t, c.Bash("head -c 400000 /dev/urandom >large; head -c 200000 /dev/urandom >small")))
		if size := storeSize(e); size > 4<<20 {
			t.Fatalf("the store takes %d bytes", size)
		}
	}
	pruning := slices.IndexFunc(results, func(r harness.ToolResult) bool { return r.Facts.Changes.Pruned > 0 })
	if pruning < 0 || !strings.Contains(results[pruning].Text, "can no longer be undone") {
		t.Fatalf("no result spoke of pruning: %+v", results)
	}
	wantText(t, e.Cordon("undo", "--session", "elsewhere").Stderr, "UNDO_UNAVAILABLE")
	wantText(t, c.Call("undo", args{"call": results[0].Facts.Changes.Call}).Text, "UNDO_UNAVAILABLE", "pruned")
	for _, i := range []int{9, 8, 7} {
		works(t, c.Call("undo", args{"call": results[i].Facts.Changes.Call}))
		wantTree(t, e, trees[i])
	}
	// The other process's snapshot was pruned under it.
	works(t, other.Bash("rm large small"))
	works(t, other.Call("undo", args{}))
	wantTree(t, e, trees[7])

	// Large files cannot crowd out a small one, nor what the call destroyed.
	flood := c.Bash("rm small; for i in {1..20}; do head -c 300000 /dev/urandom >flood$i; done; echo text >z")
	wantText(t, flood.Text, "cannot be undone", "budget")
	if slices.ContainsFunc(flood.Facts.Changes.Irreversible, func(o struct{ Path, Reason string }) bool { return o.Path == "z" }) {
		t.Errorf("%+v", flood.Facts.Changes)
	}
	works(t, c.Call("undo", args{}))
	if got := tree(t, e.W)["/small"]; got != trees[7]["/small"] {
		t.Errorf("small is %s", got)
	}
}

func TestGCAndRemovalCoverTheStore(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Sh("git init -q . && git config core.fsmonitor mine")
	wantOwned := func(want int, when string) {
		t.Helper()
		if files, _ := filepath.Glob(e.State + "/owned/*"); len(files) != want {
			t.Errorf("%s, owned/ holds %q", when, files)
		}
	}
	succeeds(t, e.Run("head -c 900000 /dev/urandom >f", "--session", "a"))
	succeeds(t, e.Run("rm f", "--session", "a"))
	c := e.MCP("--session", "b")
	works(t, c.Bash("touch g"))
	succeeds(t, e.Cordon("gc", "--older-than", "0s"))
	wantOwned(1, "with a session open")
	if out := succeeds(t, e.Cordon("changes", "--session", "b")); !strings.Contains(out, "created  g") || storeSize(e) < 900000 {
		t.Fatalf("gc took from an open session: %s", out)
	}
	// The next session to open frees what the removed one alone needed, and one with its ID inherits nothing.
	again := e.MCP("--session", "a")
	e.Eventually("the store shrinks", func() bool { return storeSize(e) < 100000 })
	wantText(t, again.Call("undo", args{}).Text, "UNDO_UNAVAILABLE")
	works(t, c.Call("undo", args{}))
	e.WantMissing("g")
	_, _ = c.Close(), again.Close()

	wantText(t, succeeds(t, e.Cordon("gc")), "removed 0")
	wantText(t, succeeds(t, e.Cordon("gc", "--older-than", "0s")), "snapshots")
	wantOwned(0, "after gc")
	succeeds(t, e.Run("echo x >f", "--session", "c"))
	succeeds(t, e.Run("true", "--session", "d"))
	succeeds(t, e.Cordon("session", "rm", "d"))
	wantOwned(1, "with a session left")
	succeeds(t, e.Cordon("session", "rm", "c"))
	wantOwned(0, "with no session left")
	if size := storeSize(e); size != 0 {
		t.Errorf("the store still takes %d bytes", size)
	}
}

// A recording may begin while the call's policy is still being resolved.
func TestOnlyTheWorkOfAnAdmittedCallIsRecorded(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	c := e.MCP()
	works(t, c.Bash("touch first"))
	if err := os.Rename(e.W, e.O+"/away"); err != nil {
		t.Fatal(err)
	}
	if r := c.Bash("true"); !strings.Contains(r.Text, "INVALID_WORKSPACE") || strings.Contains(r.Text, "record") {
		t.Errorf("a refused call: %s", r.Text)
	}
	if err := os.Rename(e.O+"/away", e.W); err != nil {
		t.Fatal(err)
	}
	works(t, c.Call("undo", args{}))
	e.WantMissing("first")
}
