package paths

import (
	"archive/zip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestCommit(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		works(t, e, "git init -q; echo a > a; git add -A; git commit -qm one")
		works(t, e, "echo b > b; git add -A; git commit -qm two; git switch -qc topic; git stash -q; git gc -q")
		if got := e.Sh("git status --porcelain --ignored; git ls-files; ls -A"); got != "a\nb\n.git\na\nb\n" && got != "a\nb\na\nb\n.git\n" {
			t.Errorf("the workspace holds %q", got)
		}
	})
}

func TestLinkedWorktree(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(repo + `repo "$O"; git -C "$O" worktree add -q -b topic "$W"`)
		works(t, e, "echo a > a; git add -A; git commit -qm second")
		// This tries packed-refs.lock in passing, as every commit does with a recent git.
		works(t, e, "echo b > a; git stash -q; git stash pop -q")
		if got := e.Sh(`git -C "$O" log -1 --format=%s topic`); got != "second\n" {
			t.Errorf("the branch ends at %q", got)
		}
		state := `cat .git "$O"/{file,.git/config,.git/worktrees/w/{gitdir,commondir}}; ls "$O/.git/hooks"`
		before := e.Sh(state)
		for _, path := range []string{".git", e.O + "/file", e.O + "/.git/config", e.O + "/.git/hooks/pre-commit",
			e.O + "/.git/worktrees/w/gitdir", e.O + "/.git/worktrees/w/commondir"} {
			denied(t, e, "echo x > "+path, path)
		}
		if after := e.Sh(state); after != before {
			t.Errorf("got %q, was %q", after, before)
		}

		// The documented remedy for what deletes refs keeps the protection.
		e.Policy(`writable = ["../o/.git"]`)
		works(t, e, "git commit -qam third; git rebase -qf HEAD~; git tag t; git tag -d t")
		denied(t, e, `touch "$O/.git/hooks/pre-commit"`, e.O+"/.git/hooks/pre-commit")
	})
}

func TestSubmodules(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(repo + `repo "$O"; repo .; git -c protocol.file.allow=always submodule -q add "$O" libs/a; git commit -qm sub`)
		works(t, e, "git status; git submodule status; echo two > libs/a/file; git -C libs/a commit -qam inner; git commit -qam outer")
		for _, path := range []string{"libs/a/.git", ".git/modules/libs/a/config", ".git/modules/libs/a/hooks/post-checkout"} {
			denied(t, e, "echo x > "+path, path)
		}
		if got := e.Sh("git status --porcelain; git -C libs/a log -1 --format=%s"); got != "inner\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestGoBuild(t *testing.T) {
	harness.Need(t, "go")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		// A package with no imports spares each case a build of the standard library.
		e.Write("go.mod", "module example.com/m\n\ngo 1.21\n")
		e.Write("m.go", "package m\n\nfunc F() int { return 1 }\n")
		if got := works(t, e, "go build -v 2>&1"); got != "example.com/m" {
			t.Errorf("the first build compiled %q", got)
		}
		if got := works(t, e, "go build -v 2>&1"); got != "" {
			t.Errorf("the second build compiled %q", got)
		}
		e.WantMissing(e.Home + "/.cache")
		e.Policy("caches = false")
		denied(t, e, "go build", "")
	})
}

func TestGoReusesTheUsersModules(t *testing.T) {
	harness.Need(t, "go")
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		versions := e.Home + "/go/pkg/mod/cache/download/example.com/dep/@v"
		e.Write(versions+"/v1.0.0.mod", "module example.com/dep\n")
		e.Write(versions+"/v1.0.0.info", `{"Version":"v1.0.0"}`)
		var archive strings.Builder
		zipper := zip.NewWriter(&archive)
		source, err := zipper.Create("example.com/dep@v1.0.0/dep.go")
		if err == nil {
			_, err = io.WriteString(source, "package dep\n")
		}
		if err := errors.Join(err, zipper.Close()); err != nil {
			t.Fatal(err)
		}
		e.Write(versions+"/v1.0.0.zip", archive.String())
		e.Write("go.mod", "module example.com/m\n\ngo 1.21\n\nrequire example.com/dep v1.0.0\n")
		e.Write("m.go", "package m\n\nimport _ \"example.com/dep\"\n")
		e.Setenv("GOPROXY", "off")
		e.Setenv("GOSUMDB", "off")
		works(t, e, "go build -mod=mod")
		denied(t, e, "echo x > "+versions+"/v1.0.0.mod", versions+"/v1.0.0.mod")
	})
}

func TestNodeProject(t *testing.T) {
	harness.Need(t, "npm")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Write(e.O+"/package/package.json", `{"name": "dep", "version": "1.0.0"}`)
		e.Write(e.O+"/package/index.js", `module.exports = "dep"`)
		e.Write("package.json", `{"scripts": {"test": "node test.js"}}`)
		e.Write("test.js", `const fs = require("fs"), dir = fs.mkdtempSync(require("os").tmpdir() + "/cordon-");
			console.log(require("dep"), String(require("child_process").execSync("echo ran", {cwd: dir})).trim());
			fs.rmdirSync(dir)`)
		e.Sh(`tar -C "$O" -czf "$O/dep.tgz" package`)
		e.Setenv("npm_config_update_notifier", "false")
		if got := works(t, e, `npm install --offline --no-audit --silent "$O/dep.tgz"; npm test --silent`); got != "dep ran" {
			t.Errorf("got %q", got)
		}
		e.WantMissing(e.Home + "/.npm")
	})
}

func TestPython(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		need(t, e, "python3 -c 'import venv'")
		e.Write("job.py", `import multiprocessing, os
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(sum(pool.map(abs, [-1, -2])))
    os.openpty()
    os.makedirs("a/b")
    os.rename("job.py", "a/b/job.py")
`)
		if got := works(t, e, "python3 -m venv --without-pip .venv; .venv/bin/python job.py"); got != "3" || !e.Exists("a/b/job.py") {
			t.Errorf("got %q", got)
		}
	})
}

func TestCargo(t *testing.T) {
	harness.Need(t, "cargo")
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		if home, _ := os.UserHomeDir(); os.Getenv("RUSTUP_HOME") == "" {
			e.Setenv("RUSTUP_HOME", filepath.Join(home, ".rustup"))
		} else {
			e.Setenv("RUSTUP_HOME", os.Getenv("RUSTUP_HOME"))
		}
		e.Write(e.Home+"/.cargo/config.toml", "[env]\nGREETING = \"from the user's config\"\n")
		e.Write("Cargo.toml", "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
		e.Write("src/main.rs", `fn main() { println!(env!("GREETING")); }`)
		if got := works(t, e, "cargo run -q --offline"); got != "from the user's config" {
			t.Errorf("got %q", got)
		}
	})
}

func TestShellPlumbing(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		if got := works(t, e, "echo x > /dev/stderr; cat <<END\nhere\nEND\ncat <(echo sub); echo out > >(cat); wait $!"); got != "here\nsub\nout" {
			t.Errorf("got %q", got)
		}
	})
}

func TestTempFolders(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		path := "/tmp/" + filepath.Base(e.Dir)
		t.Cleanup(func() { _ = os.Remove(path) })
		c := e.MCP()
		c.Bash("echo shared > " + path)
		if next, tool := c.Bash("cat "+path), read(c, path); next.Text != "shared\n" && next.Text != "shared" || !strings.Contains(tool.Text, "shared") {
			t.Errorf("got %q and %q", next.Text, tool.Text)
		}

		e.Policy(`tmp = "private"`)
		c = e.MCP()
		wantCode(t, write(c, path+"-tool", "x"), "FS_SANDBOX_DENIED")
		if f := c.Bash("test ! -e " + path).Facts; f.ExitCode != 0 && !strings.Contains(strings.Join(f.Sandbox.Gaps, " "), "private-tmp") {
			t.Errorf("the host's temp folder shows, and no gap says so: %+v", f)
		}
	})
}

func TestCredentialsAreRemoved(t *testing.T) {
	e := harness.New(t)
	for _, name := range []string{"API_KEY", "NPM_TOKEN", "TOKENIZERS_PARALLELISM"} {
		e.Setenv(name, "set")
	}
	e.Policy(`env_allow = ["NPM_TOKEN"]`)
	if got := works(t, e, `echo "${API_KEY-gone} $NPM_TOKEN $TOKENIZERS_PARALLELISM"`); got != "gone set set" {
		t.Errorf("got %q", got)
	}
}
