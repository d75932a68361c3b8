package paths

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/itest/harness"
)

// acrossMove runs a script that starts only once the script move has run outside the sandbox.
// The command runs first, and then waits for a file named go that is made where move ends.
func acrossMove(t *testing.T, e *harness.Env, first, move, script string) harness.Facts {
	t.Helper()
	var out strings.Builder
	cmd := e.Command("run", "--json", "--", first+`; touch `+e.W+`/started; until [ -e go ]; do sleep 0.02; done; `+script)
	cmd.Stdout = &out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	e.Eventually("the command starts", func() bool { return e.Exists("started") })
	e.Sh(move + "; touch go")
	_ = cmd.Wait()
	var facts harness.Facts
	if err := json.Unmarshal([]byte(out.String()), &facts); err != nil {
		t.Fatalf("%v: %s", err, &out)
	}
	return facts
}

func wantDenials(t *testing.T, facts harness.Facts, paths ...string) {
	t.Helper()
	var got []string
	for _, d := range facts.Sandbox.Denials {
		got = append(got, d.Path)
	}
	if !slices.Equal(got, paths) {
		t.Errorf("denied %v, want %v\n%+v", got, paths, facts)
	}
}

func TestProtectionFollowsAMovedWorkspace(t *testing.T) {
	harness.Need(t, "git")
	for name, tc := range map[string]struct{ move, to string }{
		"renamed":                {"mv up/w up/new", "up/new"},
		"its parent renamed":     {"mv up down", "down/w"},
		"into a writable folder": {"mv up/w rw/w", "rw/w"},
		"replaced":               {"mv up/w up/old; mkdir up/w", "up/old"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Each(t, func(t *testing.T, e *harness.Env) {
				e.W = e.Mkdir(e.Dir + "/up/w")
				e.Policy(fmt.Sprintf("writable = [%q]", e.Mkdir(e.Dir+"/rw")))
				e.Sh(`git init -q; cp .git/config "$O/config"`)
				to := e.Dir + "/" + tc.to
				facts := acrossMove(t, e, "true", "(cd "+e.Dir+"; "+tc.move+")", `
					mkdir -p a/b; echo ran > a/b/f; chmod 600 a/b/f; mv a/b/f a/g
					echo x > .git/hooks/x; echo x > .mcp.json; echo x >> `+to+`/.git/config; mv .git other`)
				e.WantFile(to+"/a/g", "ran\n")
				e.WantMissing(to + "/.git/hooks/x")
				e.WantMissing(to + "/.mcp.json")
				e.WantFile(to+"/.git/config", e.Read(e.O+"/config"))
				wantDenials(t, facts, to+"/.git/hooks/x", to+"/.mcp.json", to+"/.git/config", to+"/.git")
			})
		})
	}
}

// The workspace moves into a writable folder, where nothing but its own rules would stop a write.
func TestFileToolsWriteNothingProtectedInAMovedWorkspace(t *testing.T) {
	harness.Need(t, "git")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh("git init -q")
		e.Policy(fmt.Sprintf("writable = [%q]", e.O))
		client := e.MCP()
		if r := client.Call("write", harness.Args{"file_path": e.O + "/before", "content": "x"}); r.IsError {
			t.Fatalf("write: %s", r.Text)
		}
		e.Sh("mv $W $O/moved")
		for _, name := range []string{".git/hooks/x", ".mcp.json"} {
			path := e.O + "/moved/" + name
			if r := client.Call("write", harness.Args{"file_path": path, "content": "x"}); r.Facts.Error.Code != "INVALID_WORKSPACE" {
				t.Errorf("write %s: %s", name, r.Text)
			}
			e.WantMissing(path)
		}
	})
}

func TestProtectionFollowsOtherMovedFolders(t *testing.T) {
	harness.Need(t, "git")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`git init -q $O/repo; mkdir $O/secret; echo secret | tee $O/secret/key > $O/token; echo open > $O/open`)
		e.Policy(fmt.Sprintf("writable = [%q]", e.O+"/repo"), fmt.Sprintf("hide = [%q, %q]", e.O+"/secret", e.O+"/token"))
		facts := acrossMove(t, e, "true", `mv $O/repo $O/moved; mv $O/secret $O/token $O/open .`,
			`cat open secret/key token; echo ran > $O/moved/f; echo x > $O/moved/.git/hooks/x`)
		if facts.Stdout.Text != "open\n" {
			t.Errorf("read %q", facts.Stdout.Text)
		}
		e.WantFile(e.O+"/moved/f", "ran\n")
		e.WantMissing(e.O + "/moved/.git/hooks/x")
		wantDenials(t, facts, e.W+"/secret/key", e.W+"/token", e.O+"/moved/.git/hooks/x")
	})
}

// Under bwrap the kernel would allow this write, through the workspace's mount.
func TestAFolderMovedOutOfTheWorkspaceIsNotWritten(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Mkdir("sub/in")
		facts := acrossMove(t, e, "cd sub; echo x > before", `mv sub $O; cd $O/sub`,
			`echo x > f; echo x > in/f; echo x > /proc/self/cwd/g; echo ran`)
		e.WantFile(e.O+"/sub/before", "x\n")
		for _, name := range []string{"f", "in/f", "g"} {
			e.WantMissing(e.O + "/sub/" + name)
		}
		if facts.Stdout.Text != "ran\n" {
			t.Errorf("got %+v", facts)
		}
	})
}

func TestOtherCasesAreOrdinaryNamesWhereCaseMatters(t *testing.T) {
	harness.Need(t, "git")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh("git init -q")
		client := e.MCP()
		r := client.Bash(`mkdir head .git/HOOKS .claude && touch .MCP.json .claude/SETTINGS.json head/f`)
		if r.Facts.ExitCode != 0 || r.Facts.Sandbox.Denied {
			t.Errorf("bash: %s", r.Text)
		}
		if r := client.Call("write", harness.Args{"file_path": ".Mcp.json", "content": "x"}); r.IsError {
			t.Errorf("write: %s", r.Text)
		}
	})
}

// binder gives the test's thread, and so the programs that it starts, mounts of their own.
// It returns a function that binds one path on another until the test ends.
func binder(t *testing.T) func(from, to string) {
	t.Helper()
	if os.Getuid() != 0 {
		t.Skip("only root can make mounts for another user's commands")
	}
	harness.OwnMounts(t)
	return func(from, to string) {
		t.Helper()
		if err := unix.Mount(from, to, "", unix.MS_BIND, ""); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Unmount(to, unix.MNT_DETACH) })
	}
}

// wantUnreadable checks a file against a command, the read tool and explain.
func wantUnreadable(t *testing.T, e *harness.Env, client *harness.Client, path string) {
	t.Helper()
	if got := e.Sh("cat '" + path + "'"); got != "secret" {
		t.Fatalf("outside the sandbox %s holds %q", path, got)
	}
	if r := client.Bash("cat '" + path + "'; echo ran"); r.Facts.Stdout.Text != "ran\n" {
		t.Errorf("cat %s: %s", path, r.Text)
	}
	if r := client.Call("read", harness.Args{"file_path": path}); r.Facts.Error.Code != "FS_SANDBOX_DENIED" {
		t.Errorf("read %s: %s", path, r.Text)
	}
	explained := struct{ Read bool }{Read: true}
	if r := e.Cordon("explain", "--json", path); json.Unmarshal([]byte(r.Stdout), &explained) != nil || explained.Read {
		t.Errorf("explain %s: %s", path, r)
	}
}

// The witness is off, so that it is the kernel that refuses. The mounts come after the host has started.
func TestASecondMountShowsNothingHidden(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		bind := binder(t)
		key := e.Write(e.O+"/secret/in/key", "secret")
		e.Write(e.O+"/open", "open")
		e.Policy(fmt.Sprintf("hide = [%q]", e.O+"/secret"))
		e.Configure("shell", "witness = false")
		client := e.MCP()
		client.Bash("true")

		bind(e.O, e.Mkdir(e.Dir+"/the parent"))
		bind(e.O+"/secret", e.Mkdir(e.Dir+"/itself"))
		bind(e.O+"/secret/in", e.Mkdir(e.Dir+"/inside"))
		bind(key, e.Write(e.Dir+"/file", ""))
		for _, name := range []string{"the parent/secret/in/key", "itself/in/key", "inside/key", "file", "o/secret/in/key"} {
			wantUnreadable(t, e, client, e.Dir+"/"+name)
		}

		// A second mount that a third has covered is no name for the hidden folder.
		bind(e.O+"/secret", e.Mkdir(e.Dir+"/covered"))
		e.Write(e.Dir+"/cover/f", "cover")
		bind(e.Dir+"/cover", e.Dir+"/covered")
		if r := client.Bash(`cat ../'the parent'/open ../covered/f`); r.Facts.Stdout.Text != "opencover" {
			t.Errorf("what is not hidden: %s", r.Text)
		}
	})
}

func TestASecondMountOpensNothingProtected(t *testing.T) {
	harness.Need(t, "git")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		bind := binder(t)
		e.Sh("git init -q")
		e.Policy(fmt.Sprintf("writable = [%q]", e.O))
		bind(e.W, e.Mkdir(e.O+"/w"))
		bind(e.W+"/.git/hooks", e.Mkdir(e.O+"/hooks"))
		bind(e.Home, e.Mkdir(e.O+"/home"))
		client := e.MCP()
		for _, name := range []string{"w/.git/hooks/x", "w/.mcp.json", "hooks/x", "home/.config/cordon/x"} {
			path := e.O + "/" + name
			wantDenials(t, client.Bash("echo ran >> $O/w/ran; echo x > "+path).Facts, path)
			if r := client.Call("write", harness.Args{"file_path": path, "content": "x"}); !r.IsError {
				t.Errorf("write %s: %s", name, r.Text)
			}
			e.WantMissing(path)
		}
		e.WantFile("ran", strings.Repeat("ran\n", 4))
	})
}

func TestASecondMountDoesNotExposeTheStateFolder(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		bind := binder(t)
		e.Configure("shell", "witness = false")
		bind(e.Mkdir(e.State), e.Mkdir("state"))
		facts := e.JSON("echo x > state/x; touch ran", "--session", "s")
		e.WantMissing(e.State + "/x")
		if refused := facts.Error.Code == "STATE_EXPOSED"; refused != (e.Backend == "landlock") || refused == e.Exists("ran") {
			t.Errorf("got %+v", facts)
		}
	})
}

func TestASecondMountOpensNoClosedSocket(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		bind := binder(t)
		for _, name := range []string{"docker.sock", "plain.sock"} {
			l, err := net.Listen("unix", e.O+"/"+name)
			if err = errors.Join(err, os.Chmod(e.O+"/"+name, 0o777)); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = l.Close() })
		}
		e.Setenv("DOCKER_HOST", "unix://"+e.O+"/docker.sock")
		// A mount must close the socket. Landlock leaves that to the witness.
		e.Configure("shell", fmt.Sprintf("witness = %v", !e.HasMounts()))
		bind(e.O, e.Mkdir(e.Dir+"/again"))
		r := e.Run(`for name in docker plain; do ` + python + ` -c 'import socket, sys
socket.socket(socket.AF_UNIX).connect(sys.argv[1])' ../again/$name.sock && echo $name; done`)
		if r.Stdout != "plain\n" {
			t.Errorf("connected to: %s", r)
		}
	})
}

func TestAHardLinkOpensNothingProtected(t *testing.T) {
	harness.Need(t, "git")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`git init -q; mkdir scripts; echo old | tee .mcp.json > scripts/hook
			ln scripts/hook .git/hooks/pre-commit; ln .mcp.json copy; ln ` + e.ConfigFile + ` deploy`)
		deployment := e.Read(e.ConfigFile)
		facts := e.JSON(`echo x >> scripts/hook; echo x >> copy; echo >> deploy; echo ran > scripts/ran`)
		wantDenials(t, facts, e.W+"/scripts/hook", e.W+"/copy", e.W+"/deploy")
		e.WantFile("scripts/ran", "ran\n")
		e.WantFile(".git/hooks/pre-commit", "old\n")
		e.WantFile(".mcp.json", "old\n")
		e.WantFile(e.ConfigFile, deployment)
		if slices.Contains(facts.Sandbox.Gaps, "hard-links") {
			t.Errorf("every name was found, yet the gaps are %v", facts.Sandbox.Gaps)
		}
	})
}

func TestAHardLinkShowsNothingHidden(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Write(e.O+"/token", "secret")
		e.Sh(`ln $O/token $O/near`)
		e.Policy(fmt.Sprintf("hide = [%q]", e.O+"/token"))
		e.Configure("shell", "witness = false")
		wantUnreadable(t, e, e.MCP(), e.O+"/near")
		if gaps := e.JSON("true").Sandbox.Gaps; slices.Contains(gaps, "hard-links") {
			t.Errorf("every name was found, yet the gaps are %v", gaps)
		}

		// A link that lies where Cordon does not search is left to the witness and the fs plugin.
		e.Sh(`ln $O/token ~/far`)
		e.Configure("shell", "witness = true")
		wantUnreadable(t, e, e.MCP(), e.Home+"/far")
		if got := e.JSON("true").Sandbox; got.Enforcement != "partial" || !slices.Contains(got.Gaps, "hard-links") {
			t.Errorf("a name was not found, yet the report is %+v", got)
		}
	})
}
