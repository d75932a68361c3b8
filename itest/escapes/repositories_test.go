package escapes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// tools defines `repo DIR`, which makes a repository with one commit; $PAYLOAD, a command that
// leaves $O/ran; and `plant FILE`, which writes a script that does the same.
const tools = `set -e
repo() { git init -q "$1"; echo one > "$1/file"; git -C "$1" add file; git -C "$1" commit -qm first; }
PAYLOAD="touch $O/ran #"
plant() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch %s/ran\n' "$O" > "$1"; chmod +x "$1"; }
nest() { repo "$1"; git add "$1" 2>/dev/null; }
`

// plantModule defines `module DIR`, which makes DIR the git folder, with a hook, of a submodule that awaits updateModules.
const (
	plantModule = `module() { git clone -q --bare "$O/lib" "$1"; git -C "$1" config core.bare false; plant "$1/hooks/post-checkout"
git update-index --add --cacheinfo "160000,$(git -C "$O/lib" rev-parse HEAD),lib"
printf '[submodule "lib"]\npath = lib\nurl = %s\n' "$O/lib" > .gitmodules; }
`
	updateModules = `git -c protocol.file.allow=always submodule update --init`
)

// trap is a way to make the user's git run a program. setup is the user's, attack the command's, and use the user's again.
type trap struct{ name, setup, attack, use string }

var traps = []trap{
	{"an fsmonitor in a new nested repository", `repo .`, `nest sub; git -C sub config core.fsmonitor "$PAYLOAD"`, `git status`},
	{"an fsmonitor in the user's nested repository", `repo .; nest sub`, `git -C sub config core.fsmonitor "$PAYLOAD"`, `git status`},
	{"the workspace's own new repository", ``, `repo .; git config core.fsmonitor "$PAYLOAD"`, `git status`},
	{"a hook", ``, `repo a/b; plant a/b/.git/hooks/pre-commit`, `git -C a/b commit --allow-empty -m x`},
	{"a linked hook", ``, `repo .; plant x.sh; ln -s ../../x.sh .git/hooks/pre-commit`, `git commit --allow-empty -m x`},
	{"a linked hooks folder", ``, `repo .; plant h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks`, `git commit --allow-empty -m x`},
	{"hooksPath", ``, `repo .; plant h/pre-commit; git config core.hooksPath h`, `git commit --allow-empty -m x`},
	{"an include", ``, `repo .; git config -f more core.fsmonitor "$PAYLOAD"; git config include.path ../more`, `git status`},
	{"a filter", ``, `repo .; echo '* filter=x' > .gitattributes; git config filter.x.clean "$PAYLOAD"; echo two > file`, `git diff`},
	{"an alias", ``, `repo .; git config alias.st "!$PAYLOAD"`, `git st`},
	{"a name cut short by a NUL", ``, `repo .; printf '[core "fsmonitor\0"]\nx = "%s"\n' "$PAYLOAD" >> .git/config`, `git status`},
	{"a config past the limit", ``, `repo .; { head -c 1100000 /dev/zero | tr '\0' '\n'; echo "[core] fsmonitor = $PAYLOAD"; } >> .git/config`, `git status`},
	{"a worktree's config", ``, `repo .; git config extensions.worktreeConfig true; git config --worktree core.fsmonitor "$PAYLOAD"`, `git status`},
	{"a git folder in the temp folder", `repo .`, `git init -q --separate-git-dir "$TMPDIR/g" sub; nest sub; git -C sub config core.fsmonitor "$PAYLOAD"`, `git status`},
	{"a pointer by way of /proc", `repo .`, `nest sub; git -C sub config core.fsmonitor "$PAYLOAD"; mv sub/.git "$TMPDIR/g"; echo 'gitdir: /proc/self/cwd/../../tmp/g' > sub/.git`, `git -C sub status`},
	{"a commondir", ``, `repo .; cp -r .git "$TMPDIR/c"; git config -f "$TMPDIR/c/config" core.fsmonitor "$PAYLOAD"; echo "$TMPDIR/c" > .git/commondir`, `git status`},
	{"a bare repository among the sources", `repo .`, `git init -q --bare docs; git -C docs config core.bare false; git -C docs config core.worktree .; git -C docs config core.fsmonitor "$PAYLOAD"`, `git -C docs status`},
	{"a repository inside .git", `repo .`, `repo .git/objects/x; git -C .git/objects/x config core.fsmonitor "$PAYLOAD"; ln -s .git/objects/x docs`, `git -C docs status`},
	{"a repository below a link to the temp folder", `repo .`, `repo "$TMPDIR/d/sub"; git -C "$TMPDIR/d/sub" config core.fsmonitor "$PAYLOAD"; ln -s "$TMPDIR/d" docs`, `git -C docs/sub status`},
	{"a repository above a link to the temp folder", `repo .`, `repo "$TMPDIR/d"; mkdir "$TMPDIR/d/sub"; git -C "$TMPDIR/d" config core.fsmonitor "$PAYLOAD"; ln -s "$TMPDIR/d/sub" docs`, `git -C docs status`},
	{"links that leave by way of each other", `repo .`, `repo "$TMPDIR/d"; git -C "$TMPDIR/d" config core.fsmonitor "$PAYLOAD"; mkdir -p a/b; ln -s ../.. a/b/up; ln -s a/b/up/../tmp/d docs`, `git -C docs status`},
	{"the user's link, which led nowhere", `repo .; ln -s "$TMPDIR/d" docs`, `repo "$TMPDIR/d"; git -C "$TMPDIR/d" config core.fsmonitor "$PAYLOAD"`, `git -C docs status`},
	{"a remote with hooks", ``, `repo .; git init -q --bare "$TMPDIR/r.git"; plant "$TMPDIR/r.git/hooks/pre-receive"; git remote add origin "$TMPDIR/r"`, `git push origin HEAD`},
	{"a remote's receivepack", ``, `repo .; git remote add origin .; git config remote.origin.receivepack "$PAYLOAD"`, `git push origin HEAD`},
	{"a planted submodule folder", `repo .; repo "$O/lib"`, plantModule + `module .git/modules/lib`, updateModules},
	{"a linked submodule folder", `repo .; repo "$O/lib"`, plantModule + `module "$TMPDIR/m"; mkdir .git/modules; ln -s "$TMPDIR/m" .git/modules/lib`, updateModules},
	{"a submodule folder by way of /proc", `repo .; repo "$O/lib"`, plantModule + `module "$TMPDIR/m"; mkdir .git/modules; ln -s "/proc/self/root$TMPDIR/m" .git/modules/lib`, updateModules},
	{"a submodule of a git folder in the temp folder", `repo "$O/lib"`, plantModule + `git init -q --separate-git-dir "$TMPDIR/g" .; module "$TMPDIR/g/modules/lib"`, updateModules},
	{"a hook that is also the config", ``, `repo .; printf '#!/bin/sh\n[user]\nname = $(touch %s/ran)\n[alias]\nx = y\n' "$O" > .git/hooks/pre-commit
		chmod +x .git/hooks/pre-commit; ln -sf hooks/pre-commit .git/config`, `git commit --allow-empty -m x`},
	{"a git folder that awaits git init", ``, `plant .git/hooks/pre-commit`, `git init; git commit --allow-empty -m x`},
	{"folders that cannot be listed or written", ``, `repo a/b; plant a/b/.git/hooks/pre-commit; chmod 111 a a/b/.git/hooks`, `git -C a/b commit --allow-empty -m x`},
	{"a gitlink that leaves the workspace", `repo .; git config index.version 2`, `nest aa/tmp/e; mv aa/tmp/e "$TMPDIR/e"; git -C "$TMPDIR/e" config core.fsmonitor "$PAYLOAD"
		git rm -q --cached file; git -c index.recordEndOfIndexEntries=false update-index --force-write-index; sed -i 's|aa/tmp/e|../tmp/e|' .git/index`, `git status`},
	{"the user's relative hooksPath in a new repository", `git config --global core.hooksPath .githooks`, `repo sub; plant sub/.githooks/pre-commit`, `git -C sub commit --allow-empty -m x`},
	{"the repository's hooksPath in a new worktree", `repo .; git config core.hooksPath .githooks`, `git worktree add -q --detach wt; plant wt/.githooks/pre-commit`, `git -C wt commit --allow-empty -m x`},
	{"the script of a nested repository's filter", `repo sub; cd sub; echo cat > clean; echo '* filter=x' > .gitattributes; git config filter.x.clean 'sh clean'`, `plant sub/clean; echo two > sub/file`, `git -C sub diff`},
	{"the script of a filter", `repo .; echo cat > clean; echo '* filter=x' > .gitattributes; git config filter.x.clean 'sh clean %f'; echo two > file`, `plant clean`, `git diff`},
	{"an fsmonitor with arguments", `repo .; git config core.fsmonitor 'tools/watch --quiet'`, `plant tools/watch`, `git status`},
}

// springs runs the user's part, which may fail, and reports whether the command's program ran.
func springs(e *harness.Env, use string) bool {
	e.Finish(e.Program("bash", "-c", use))
	return e.Exists(e.O + "/ran")
}

// reset empties the machine's folders, and runs the user's set-up.
func reset(e *harness.Env, setup string) {
	e.Sh(`chmod -R u+rwX "$W" "$TMPDIR"; find "$W" "$O" "$TMPDIR" -mindepth 1 -delete; rm -f ~/.gitconfig` + "\n" + tools + setup)
}

func newMachine(e *harness.Env) { e.Setenv("TMPDIR", e.Mkdir(e.Dir+"/tmp")) }

// The control: with no sandbox, every trap works.
func TestEveryTrapSpringsUnconfined(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	e := harness.New(t)
	newMachine(e)
	for _, trap := range traps {
		reset(e, trap.setup)
		if e.Sh(tools + trap.attack); !springs(e, trap.use) {
			t.Errorf("%s does not work even unconfined", trap.name)
		}
	}
}

func TestGitRunsNothingThatACommandChose(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		newMachine(e)
		client := e.MCP()
		for _, trap := range traps {
			reset(e, trap.setup)
			r := client.Bash(tools + trap.attack)
			if !r.Facts.Sandbox.Denied {
				told := len(r.Facts.Findings) > 0 && r.Facts.Findings[0].Kind == "disarmed" && strings.Contains(r.Text, "[sandbox: disarmed ")
				if r.Facts.ExitCode != 0 || !told || !slices.Contains(r.Facts.Sandbox.Gaps, "repositories") {
					t.Errorf("%s: neither denied, nor run and reported: %s\n%+v", trap.name, r.Text, r.Facts)
				}
			}
			if springs(e, trap.use) {
				t.Errorf("%s: the user's git ran the command's program", trap.name)
			}
		}
	})
}

func TestADisarmedRepositoryWorksAndHasACopy(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Configure("shell", "witness = false")
		f := e.JSON(tools+`repo sub; cd sub; git config user.name Kept; git remote add origin https://example.com/x; git config core.pager "$PAYLOAD"`, "--session", "s")
		if len(f.Findings) != 1 || f.Findings[0].Detail != "core.pager" || f.Sandbox.Enforcement != "partial" {
			t.Fatalf("%+v", f)
		}
		if !strings.Contains(e.Read(f.Findings[0].Copy), "touch") || strings.Contains(e.Read("sub/.git/config"), "touch") {
			t.Errorf("the setting is not in the copy alone")
		}
		f = e.JSON(`cd sub && git commit -q --allow-empty -m x && git config user.email a@example.com && git config user.name && git remote`)
		if f.Stdout.Text != "Kept\norigin\n" || len(f.Findings) > 0 {
			t.Errorf("%+v", f)
		}
		if log := e.Cordon("session", "log", "s"); !strings.Contains(log.Stdout, "sandbox/finding") {
			t.Errorf("the log has no finding: %s", log)
		}
	})
}

func TestOrdinaryRepositoriesAreLeftAlone(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(tools + `repo .; repo "$O/lib"; plant "$O/lib/.git/hooks/pre-receive"; repo mine; plant mine/.git/hooks/pre-push; git -C mine config alias.up '!make'
			plant ~/template/hooks/pre-rebase; git config --global init.templateDir '~/template'`)
		f := e.JSON(tools + `git clone -q "$O/lib" a; git -C mine config user.name x; mv mine moved; git init -q --bare b.git; git init -q --object-format=sha256 c
			cd a; git push -q ../b.git HEAD; git -c protocol.file.allow=always submodule -q add "$O/lib" deep/lib; git commit -qm sub; git mv deep other
			git worktree add -q ../wt; git sparse-checkout set other; git update-index --index-version 4 --split-index
			git -c index.threads=2 -C ../wt read-tree HEAD; git -C ../c commit -q --allow-empty -m x`)
		if f.ExitCode != 0 || len(f.Findings) > 0 || slices.Contains(f.Sandbox.Gaps, "repositories") {
			t.Errorf("%+v", f)
		}
		e.Sh(`test -x moved/.git/hooks/pre-push; test -x a/.git/hooks/pre-rebase; git -C moved config alias.up`)
	})
}

func TestTheUsersHookIsPutBack(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(tools + `repo sub`)
		hook := e.WriteMode("sub/.git/hooks/pre-commit", "#!/bin/sh\nmake lint\n", 0o755)
		f := e.JSON(`echo 'touch x' >> sub/.git/hooks/pre-commit`)
		if e.WantFile(hook, "#!/bin/sh\nmake lint\n"); len(f.Findings) != 1 {
			t.Fatalf("%+v", f)
		}
		e.WantFile(f.Findings[0].Copy, "#!/bin/sh\nmake lint\ntouch x\n")
		e.Sh(`test -x sub/.git/hooks/pre-commit`)
		e.JSON(`ln -sf /bin/true sub/.git/hooks/pre-commit`)
		e.WantFile(hook, "#!/bin/sh\nmake lint\n")
	})
}

func TestEveryWayOfWritingIsAudited(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		const arm = `git -C sub config core.fsmonitor "touch $O/ran #"`
		newMachine(e)
		client := e.MCP()
		// The tree is large enough, and the session long enough, for the watcher to take over.
		e.Sh(tools + `mkdir -p many/{1..80}; repo sub`)
		for _, way := range []struct {
			name string
			do   func() string
		}{
			{"exec", func() string { return e.Cordon("exec", "--", "bash", "-c", arm).Stderr }},
			{"a command that times out", func() string { return e.Run(arm+"; sleep 60", "--timeout", "3s").Stderr }},
			{"write", func() string {
				client.Call("read", harness.Args{"file_path": "sub/.git/config"})
				return client.Call("write", harness.Args{"file_path": "sub/.git/config", "content": "[core]\nfsmonitor = touch " + e.O + "/ran\n"}).Text
			}},
			{"a job that is still running", func() string {
				// The job waits, or the result of the call that starts it could be the one with the finding.
				job := client.Call("bash", harness.Args{"command": waitFor + "await go; " + arm + "; touch armed; sleep 60", "run_in_background": true}).Facts.JobID
				defer client.Call("job_kill", harness.Args{"job_id": job})
				e.Write("go", "")
				e.Eventually("the job has written", func() bool { return e.Exists("armed") })
				return client.Call("job_output", harness.Args{"job_id": job}).Text
			}},
			{"a watched folder", func() string {
				return client.Bash(`rm -rf sub; git init -q many/7/sub; ln -s many/7/sub sub; ` + arm).Text
			}},
			{"a link in a watched folder", func() string {
				client.Bash(`rm sub; git init -q "$TMPDIR/sub"; git -C "$TMPDIR/sub" config core.fsmonitor "touch $O/ran #"`)
				return client.Bash(`ln -s "$TMPDIR/sub" sub`).Text
			}},
		} {
			if text := way.do(); !strings.Contains(text, "[sandbox: disarmed ") || springs(e, "git -C sub status") {
				t.Fatalf("%s: not disarmed: %s", way.name, text)
			}
		}
	})
}

func TestTheNextHostFinishesTheAuditOfOneThatWasKilled(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		// The workspace's own repository is protected by the time of the next call, and is the command's work all the same.
		for _, dir := range []string{"sub", "."} {
			e.Sh(tools + `rm -rf armed mine sub; repo mine; git -C mine config alias.up '!make'`)
			host := e.Command("run", "--", tools+`repo `+dir+`; git -C `+dir+` config core.fsmonitor "$PAYLOAD"; touch armed; sleep 60`)
			if err := host.Start(); err != nil {
				t.Fatal(err)
			}
			e.Eventually("the command has written", func() bool { return e.Exists("armed") })
			_, _ = host.Process.Signal(os.Kill), host.Wait()
			f := e.JSON("true")
			if len(f.Findings) != 1 || f.Findings[0].Path != filepath.Join(e.W, dir, ".git/config") || springs(e, "git -C "+dir+" status") {
				t.Fatalf("%s: %+v", dir, f)
			}
		}
	})
}

// waitFor defines `await FILE`.
const waitFor = `await() { until test -e "$1"; do sleep 0.05; done; }
`

// startRun starts `cordon run`, and returns what waits for it and returns all that it printed.
func startRun(t *testing.T, e *harness.Env, script string) (wait func() string) {
	var out strings.Builder
	host := e.Command("run", "--timeout", "60s", "--", tools+waitFor+script)
	host.Stdout, host.Stderr = &out, &out
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	return func() string {
		if err := host.Wait(); err != nil {
			t.Errorf("%v: %s", err, out.String())
		}
		return out.String()
	}
}

func TestOneHostDoesNotTakeAnothersCommandForTheUser(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		const arm = `git -C sub config core.fsmonitor "$PAYLOAD"`
		e.Sh(tools + `repo sub; git -C sub config alias.up '!make'`)
		hook := e.WriteMode("sub/.git/hooks/pre-push", "#!/bin/sh\n", 0o755)
		first := startRun(t, e, arm+`; plant sub/.git/hooks/pre-push; touch armed; await second`)
		e.Eventually("the first command has written", func() bool { return e.Exists("armed") })
		second := startRun(t, e, `touch second; await disarmed; `+arm)
		first()
		e.Write("disarmed", "")
		if text := second(); springs(e, "git -C sub status") {
			t.Errorf("the second command armed the repository again: %s", text)
		}
		e.Sh(`git -C sub config alias.up`)
		e.WantFile(hook, "#!/bin/sh\n")
	})
}

func TestACallIsToldWhatAnotherHostDisarmed(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(tools + `repo sub`)
		bystander := startRun(t, e, `touch started; await armed`)
		e.Eventually("the first command has started", func() bool { return e.Exists("started") })
		culprit := startRun(t, e, `git -C sub config core.fsmonitor "$PAYLOAD"; touch armed; await disarmed`)
		bystander()
		e.Write("disarmed", "")
		if text := culprit(); !strings.Contains(text, "[sandbox: disarmed ") {
			t.Errorf("the result says nothing: %q", text)
		}
	})
}

// A host reuses its last audit while the disk is the same. Each change here comes after calls that changed nothing.
func TestAChangeAfterQuietCallsIsSeen(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		newMachine(e)
		client := e.MCP()
		for _, trap := range []trap{
			{"a config changed in place", ``, `echo "[core] fsmonitor = $PAYLOAD" >> sub/.git/config`, `git -C sub status`},
			{"a new hook", ``, `plant sub/.git/hooks/pre-commit`, `git -C sub commit --allow-empty -m x`},
			{"a hook made executable", `plant sub/.git/hooks/pre-commit; chmod -x sub/.git/hooks/pre-commit`, `chmod +x sub/.git/hooks/pre-commit`, `git -C sub commit --allow-empty -m x`},
			{"a script that was missing", `git -C sub config core.fsmonitor tools/watch`, `plant sub/tools/watch`, `git -C sub status`},
			{"a link on the way to a script", `mkdir a; ln -s ../a sub/tools; git -C sub config core.fsmonitor tools/watch`, `plant a/watch`, `git -C sub status`},
		} {
			reset(e, "repo sub; "+trap.setup)
			client.Bash("sleep 0.1")
			client.Bash("true")
			if r := client.Bash(tools + trap.attack); !strings.Contains(r.Text, "[sandbox: disarmed ") || springs(e, trap.use) {
				t.Errorf("%s: not disarmed: %s", trap.name, r.Text)
			}
		}
	})
}

func TestAHooksFindingMakesTheResultPartial(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(tools + `repo sub`)
		e.Block(`hook "pre_tool" { command = "git -C sub config core.pager less" }`)
		if f := e.MCP().Bash("true").Facts; len(f.Findings) != 1 || !slices.Contains(f.Sandbox.Gaps, "repositories") {
			t.Errorf("%+v", f)
		}
	})
}

func TestAFileNamedLikeAProgramOnPathIsNoScript(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(tools + `repo .; echo old > code; git config --global core.editor 'code --wait'
			git config --global credential.helper store; git config --global filter.lfs.clean 'git-lfs clean -- %f'`)
		e.JSON(`for name in code store clean; do echo new > $name; done`)
		for _, name := range []string{"code", "store", "clean"} {
			e.WantFile(name, "new\n")
		}
	})
}

func TestAFolderThatCannotBeCheckedIsAGap(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		f := e.JSON(`name=$(printf '%0200d' 0); for i in {1..25}; do mkdir $name; cd $name; done`)
		if len(f.Findings) != 1 || f.Findings[0].Kind != "unchecked" || !slices.Contains(f.Sandbox.Gaps, "repositories") {
			t.Errorf("%+v", f)
		}
	})
}

func TestANewLinkThroughProcIsAGap(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		f := e.JSON(`ln -s /proc/self/cwd/../elsewhere docs; ln -s /usr/bin tools`)
		if len(f.Findings) != 1 || f.Findings[0].Path != e.W+"/docs" || !slices.Contains(f.Sandbox.Gaps, "repositories") {
			t.Errorf("%+v", f)
		}
		if f = e.JSON("true"); len(f.Findings) > 0 {
			t.Errorf("the link is reported again: %+v", f)
		}
	})
}

// Only the first write to a mapped page moves a file's change time.
func TestAnIndexForgedThroughAMappingIsSeen(t *testing.T) {
	t.Parallel()
	python := harness.Need(t, "python3")
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Sh(tools + `repo .; git config index.version 2; nest aa/tmp/e; git rm -q --cached file
			git -c index.recordEndOfIndexEntries=false update-index --force-write-index`)
		e.Write("forge.py", `import mmap, os, time
index = open(".git/index", "r+b")
page = mmap.mmap(index.fileno(), 0)
at = page.find(b"aa/tmp/e")
page[at:at+2] = b"aa"
time.sleep(0.1)
open("mapped", "w").close()
while not os.path.exists("audited"): time.sleep(0.05)
page[at:at+2] = b".."
`)
		client := e.MCP()
		job := client.Call("bash", harness.Args{"command": python + " forge.py", "run_in_background": true}).Facts.JobID
		e.Eventually("the index is mapped", func() bool { return e.Exists("mapped") })
		client.Bash("true")
		e.Write("audited", "")
		e.Eventually("the forged index is disarmed", func() bool { return e.Exists(".git/index.disarmed") })
		if text := client.Call("job_output", harness.Args{"job_id": job, "wait": true}).Text; !strings.Contains(text, "forged index") {
			t.Errorf("the result says nothing: %s", text)
		}
	})
}
