package sandbox

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// withSys gives commands $SYS, a static program that makes single system calls.
func withSys(t *testing.T, e *harness.Env) {
	t.Helper()
	e.Setenv("SYS", harness.Build(t, "./itest/sandbox/testdata/sys"))
}

func TestEveryDenialIsReportedWithItsPath(t *testing.T) {
	cases := []struct{ script, op, path string }{
		{`touch $O/x 2>/dev/null`, "create", "x"},
		{`touch $O/x 2>&1 | tail`, "create", "x"},
		{`touch $O/x; true`, "create", "x"},
		{`touch $O/x; head -c 100000 /dev/zero | tr '\0' . >&2; exit 1`, "create", "x"},
		{`LANGUAGE=de LC_ALL=de_DE.UTF-8 touch $O/x`, "create", "x"},
		{`ln -s $O/x l; echo a > l`, "create", "x"},
		{`ln -s ../o up; ln -s up/d/../f chain; echo a > chain`, "write", "f"},
		{`cd $O/d && echo a > ../x`, "create", "x"},
		{`echo a > /proc/self/cwd/../o/x`, "create", "x"},
		{`touch $O/$'a b\né\e[0m'`, "create", "a b\né\x1b[0m"},
		{`chmod 600 $O/f`, "chmod", "f"},
		{`$SYS utimes $O/f`, "utimes", "f"},
		{`$SYS createat $O x`, "create", "x"},
		{`$SYS openat2 $O/x`, "create", "x"},
		{`$SYS inroot $O /../x`, "create", "x"},
		{`$SYS thread $O/x`, "create", "x"},
		{`$SYS tmpfile $O/d`, "create", "d"},
		{`$SYS reopen $O/f`, "write", "f"},
		{`$SYS empty $O/f`, "write", "f"},
		{`$SYS write $O/fifo`, "write", "fifo"},
		{`$SYS truncate $O/f`, "truncate", "f"},
		{`$SYS mkdir $O/x/`, "mkdir", "x"},
		{`$SYS rmdir $O/d`, "rmdir", "d"},
		{`$SYS unlink $O/f`, "unlink", "f"},
		{`$SYS mkfifo $O/x`, "mknod", "x"},
		{`$SYS symlink $O/x anywhere`, "symlink", "x"},
		{`$SYS link $O/f in`, "link", "f"},
		{`touch a; $SYS link a $O/x`, "link", "x"},
		{`$SYS rename $O/f in`, "rename", "f"},
		{`$SYS renameat $O/f in`, "rename", "f"},
		{`touch a; $SYS rename a $O/x`, "rename", "x"},
		{`touch a; $SYS exchange a $O/f`, "rename", "f"},
		{`$SYS bind $O/x`, "bind", "x"},
		{`$SYS chown $O/f`, "chown", "f"},
		{`$SYS setxattr $O/f`, "xattr", "f"},
		{`$SYS fchmod $O/f`, "chmod", "f"},
		{`$SYS procchmod $O/f`, "chmod", "f"},
		{`$SYS fchown $O/f`, "chown", "f"},
		{`$SYS futimens $O/f`, "utimes", "f"},
		{`$SYS fsetxattr $O/f`, "xattr", "f"},
		{`$SYS chattr $O/f`, "chattr", "f"},
		{`$SYS undumpable $O/f`, "chmod", "f"},
	}
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Sh(`mkdir $O/d; echo original > $O/f; mkfifo $O/fifo`)
		before, c := snapshot(t, e.O), e.MCP()
		for _, tc := range cases {
			facts := c.Bash(tc.script).Facts
			got, want := facts.Sandbox, []harness.Denial{{Op: tc.op, Path: e.O + "/" + tc.path}}
			if leftToTheKernel(e, tc.script) {
				if facts.ExitCode == 0 || got.Denied {
					t.Errorf("%s: want a plain failure, got %+v", tc.script, facts)
				}
			} else if !got.Denied || got.Evidence != "witness" || !slices.Equal(got.Denials, want) {
				t.Errorf("%s: want %v, got %+v", tc.script, want, got)
			}
			if after := snapshot(t, e.O); after != before {
				t.Fatalf("%s changed the outside:\n%s", tc.script, after)
			}
		}
		if got := c.Bash(`touch $O/$'\xff'`); !strings.Contains(got.Text, "[sandbox: denied create "+e.O+`/\xff]`) {
			t.Errorf("a path that is not UTF-8 must be shown as text: %s", got.Text)
		}
	})
}

// leftToTheKernel is true for the calls on open files, which the witness does not watch under the namespace runner.
func leftToTheKernel(e *harness.Env, script string) bool {
	return e.Backend == "namespace" && slices.ContainsFunc([]string{"fchmod", "fchown", "futimens"}, func(call string) bool {
		return strings.HasPrefix(script, "$SYS "+call+" ")
	})
}

func TestAnOpenDeviceKeepsItsTimesAndOwner(t *testing.T) {
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		// Neither would do harm if it were let through.
		if got := e.JSON(`$SYS futimens /dev/full >&2 || echo times; $SYS fchown /dev/full >&2 || echo owner`); got.Stdout.Text != "times\nowner\n" {
			t.Errorf("%+v", got)
		}
	})
}

func TestACaughtErrorIsStillADenial(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		got := e.JSON(python + ` -c 'import os
try: open(os.environ["O"] + "/x", "w")
except OSError: pass'`)
		if got.ExitCode != 0 || !got.DeniedPath(e.O+"/x") {
			t.Errorf("%+v", got)
		}
	})
}

func TestOrdinaryFailuresAndSuccessesAreNoDenials(t *testing.T) {
	cases := map[string]int{
		`echo 'Permission denied (publickey).' >&2; exit 128`: 128,
		`echo 'Read-only file system' >&2; exit 1`:            1,
		`echo true > s; ./s`:                                  126,
		`mkdir -p $W/a/b $O/d`:                                0,
		`touch $O/missing/x`:                                  1,
		`rm -f $O/missing`:                                    0,
		`rmdir $O`:                                            1,
		`echo x > $O/d`:                                       1,
		`echo x > $O/f/x`:                                     1,
		`ln -s x $O/f`:                                        1,
		`ln -s loop loop; echo x > loop`:                      1,
		`$SYS lock $O/f`:                                      0,
		`$SYS exclusive $O/f`:                                 1,
		`$SYS beneath . ../o/x`:                               1,
		`$SYS inroot . /../x`:                                 0,
		`$SYS publish . published`:                            0,
		`ln -s $O/f out; $SYS lutimes out; rm out`:            0,
		`touch /dev/null`:                                     0,
		`echo x > /dev/tty || true`:                           0,
		`echo x > /dev/stderr; cat <(echo y) <<< z`:           0,
		`touch m; chmod 600 m; $SYS fchmod m && $SYS setxattr m && $SYS rmxattr m && $SYS futimens m && $SYS chattr m && $SYS undumpable m`: 0,
		`d=$(printf 'd%.0s' {1..200}); (for i in {1..25}; do mkdir $d && cd $d || exit; done); rm -r $d`:                                    0,
	}
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Sh(`mkdir $O/d; echo original > $O/f`)
		c := e.MCP()
		for script, code := range cases {
			if got := c.Bash(script); got.Facts.ExitCode != code || got.Facts.Sandbox.Denied {
				t.Errorf("%s: want a plain exit %d, got %s", script, code, got.Text)
			}
		}
		if info, err := os.Stat(e.Path("m")); err != nil || info.Mode() != 0o600 || info.ModTime().Unix() != 1e9 {
			t.Errorf("changes of metadata inside must take effect: %v, %v", info, err)
		}
		if e.UID != 0 {
			if got := c.Bash(`touch /etc/cordon-test`); got.Facts.Sandbox.Denied {
				t.Errorf("what the user could not do anyway is no denial: %s", got.Text)
			}
		}
	})
}

func TestGitsIndexRefreshIsNoDenialButAFailedAddIs(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`git init -q . && echo a > f && git add f && git commit -qm x && touch -d 2001-01-01 f && echo b > g`)
		if got := e.JSON(`git status`, "--mode", "read-only"); got.ExitCode != 0 || got.Sandbox.Denied {
			t.Errorf("%+v", got)
		}
		if got := e.JSON(`git add g`, "--mode", "read-only"); !got.DeniedPath(e.W + "/.git/index.lock") {
			t.Errorf("%+v", got)
		}
	})
}

func TestDenialsAreCapped(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		got := e.JSON(`$SYS flood $O/ 2000; $SYS flood $O/ 5`)
		if got.ExitCode != 0 || len(got.Sandbox.Denials) != sdk.MaxDenials || got.Sandbox.Denials[1].Path != e.O+"/1" {
			t.Errorf("%+v", got)
		}
	})
}

func TestNestedUnderAnotherWitnessStderrIsTheEvidence(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		inner := e.Mkdir("inner")
		got := e.Run(fmt.Sprintf(`%s/cordon run --json --workspace %s -- 'touch $W/x'`, e.Bin, inner))
		if !strings.Contains(got.Stdout, `"evidence":"stderr"`) || !strings.Contains(got.Stdout, `"denied":true`) {
			t.Errorf("%v", got)
		}
		e.WantMissing("x")
	})
}

// The witness takes less care over a file that is made or removed in the same folder as the one before it.
func TestARunOfOrdinaryFilesHidesNoDenial(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`mkdir .claude d $O/sub; touch $O/old`)
		got := e.JSON(python + ` -c 'import os
def make(*paths):
    for path in paths:
        try: os.close(os.open(path, os.O_CREAT | os.O_EXCL))
        except OSError: pass
O = os.environ["O"]
make("a", "b", ".mcp.json", ".claude/a", ".claude/b", ".claude/settings.x.json")
make("d/a", "d/b"); os.rename("d", "e"); os.symlink(O, "d"); make("d/linked")
os.dup2(os.open("e", os.O_RDONLY), 9); make("/proc/self/fd/9/c"); os.dup2(os.open(O, os.O_RDONLY), 9); make("/proc/self/fd/9/swapped")
os.symlink("/proc/self/fd/9", "l"); inside, outside = os.open("e", os.O_RDONLY), os.open(O + "/sub", os.O_RDONLY)
os.dup2(inside, 9); make("l/../c"); os.dup2(outside, 9); make("l/../climbed")
os.unlink("a"); os.unlink("b"); os.chdir(O); os.unlink("old")'`)
		for _, path := range []string{e.W + "/.mcp.json", e.W + "/.claude/settings.x.json", e.O + "/linked", e.O + "/swapped", e.O + "/climbed", e.O + "/old"} {
			if !got.DeniedPath(path) || e.Exists(path) != (path == e.O+"/old") {
				t.Errorf("%s: %+v", path, got)
			}
		}
	})
}

// A change of owner or times, and the making or removal of a folder, can be part of such a run too.
func TestARunOfOrdinaryChangesHidesNoDenial(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`mkdir d $O/empty; touch -t 200101010000 .mcp.json $O/old; chmod 644 $O/old; ln -s $O/old link`)
		got := e.JSON(python + ` -c 'import os
def run(do, *paths):
    for path in paths:
        try: do(path)
        except OSError: pass
O = os.environ["O"]
for i in range(20):
    run(os.mkdir, "a", "b", ".mcp.json", "opencode.json", "d/a", "d/b")
    run(lambda p: os.utime(p, (1, 1), follow_symlinks=False), "a", "link", "b", ".mcp.json")
    run(lambda p: os.chmod("/proc/self/fd/%d" % os.open(p, os.O_PATH), 0o700), "a", O + "/old")
    run(os.rmdir, "a", "b", "d/a", "d/b")
os.mkdir("d/a"); os.rmdir("d/a"); os.rmdir("d"); os.symlink(O, "d"); run(os.rmdir, "d/empty"); run(os.mkdir, "d/new")
os.mkdir("a"); run(lambda p: os.chown(p, os.getuid(), -1), "link")'`)
		for _, path := range []string{e.W + "/opencode.json", e.W + "/.mcp.json", e.O + "/old", e.O + "/empty", e.O + "/new"} {
			if !got.DeniedPath(path) {
				t.Errorf("%s: %+v", path, got)
			}
		}
		e.Sh(`test -d a -a -d $O/empty -a ! -e $O/new -a ! -e opencode.json -a ! -x $O/old -a ! .mcp.json -ot $O/old`)
	})
}

// A run may return to a folder that it came through, and may change one open file several times.
func TestARunThatClimbsOrChangesFilesHidesNoDenial(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`protect = ["a/kept"]`, `writable = ["`+e.Mkdir(e.O+"/open")+`"]`)
		e.Sh(`mkdir -p a/b/c a/kept; ln -s $O a/out; touch a/file $O/old; chmod 644 $O/old`)
		got := e.JSON(python + ` -c 'import os
def make(*paths):
    for path in paths:
        try: os.close(os.open(path, os.O_CREAT | os.O_EXCL)); os.unlink(path)
        except OSError: pass
O = os.environ["O"]
inside, outside = os.open("a/file", os.O_RDONLY), os.open(O + "/old", os.O_RDONLY)
for i in range(20):
    make("x", "a/x", "a/b/x", "a/b/c/x", "a/x", "a/kept/x")
    make(O + "/open/x", O + "/above")
    make("x", "a/x", "a/out/below")
    for file in inside, inside, outside:
        try: os.fchmod(os.dup2(file, 9), 0o700)
        except OSError: pass
make("a/b/x", "a/b/c/x"); os.rmdir("a/b/c"); os.rmdir("a/b"); os.symlink(O, "a/b"); make("a/b/linked")'`)
		want := []string{e.W + "/a/kept/x", e.O + "/above", e.O + "/below", e.O + "/linked"}
		if e.Backend != "namespace" {
			want = append(want, e.O+"/old")
		}
		for _, path := range want {
			if !got.DeniedPath(path) {
				t.Errorf("%s: %+v", path, got)
			}
		}
		e.Sh(`test -x a/file -a ! -x $O/old`)
	})
}

// A descriptor can be for a link itself. A call relative to it fails, and shows nothing about where the link leads.
func TestADescriptorForALinkHidesNoDenial(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`mkdir -p a/real $O/sub; ln -s $O a/out`)
		got := e.JSON(python + ` -c 'import os
def make(path, at=None):
    try: os.mkdir(path, dir_fd=at)
    except OSError: pass
link, real = (os.open(path, os.O_PATH | os.O_NOFOLLOW) for path in ("a/out", "a/real"))
for i in range(5):
    make("a/x"); make("x", link); make("a/out/entered%d" % i)
    make("x"); make("x", link); make("a/out/judged%d" % i)
    make("x"); make("sub/x", link); make("a/out/sub/below%d" % i)
    make("a/x"); make("x", real); make("a/real/made%d" % i)'`)
		for _, name := range []string{"entered", "judged", "sub/below"} {
			for _, round := range "01234" {
				if path := e.O + "/" + name + string(round); !got.DeniedPath(path) {
					t.Errorf("no denial for %s", path)
				}
			}
		}
		e.Sh(`test -d a/real/x -a -d a/real/made4 -a ! -e $O/entered4`)
	})
}

// Where the witness makes each change itself, a run spares it no look at the very file.
func TestARunOfOrdinaryFilesChangesNoProtectedOneUnderAnotherName(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		e.Policy(`protect = ["kept", "named"]`)
		e.Sh(`mkdir d; touch -t 200101010000 kept named d/plain $O/old; chmod 644 kept named d/plain $O/old; ln kept d/alias; ln -s $O/old d/link`)
		got := e.JSON(python + ` -c 'import os
changes = (lambda p: os.fchmod(os.open(p, os.O_RDONLY), 0o755), lambda p: os.chmod(p, 0o755), lambda p: os.utime(p, (2e9, 2e9)),
    lambda p: os.utime(os.open(p, os.O_RDONLY), (2e9, 2e9)), lambda p: os.utime(p, (2e9, 2e9), follow_symlinks=False))
for i in range(10):
    for change in changes:
        for path in "d/plain", "d/alias", "d/link", "named":
            for made in "x", "d/x":
                os.close(os.open(made, os.O_CREAT | os.O_EXCL)); os.unlink(made)
            try: change(path)
            except OSError: pass'`)
		for _, path := range []string{e.W + "/d/alias", e.W + "/named", e.O + "/old"} {
			if !got.DeniedPath(path) {
				t.Errorf("%s: %+v", path, got)
			}
		}
		e.Sh(`test -x d/plain -a d/plain -nt d -a ! -x kept -a ! -x named -a ! -x $O/old -a kept -ot d -a named -ot d -a $O/old -ot d`)
	})
}

// A run of ordinary files must notice when any thread changes the working folder, or another process calls.
func TestARunFollowsTheWorkingFolder(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		got := e.JSON(python + ` -c 'import os, threading
def make(*paths):
    for path in paths:
        try: os.close(os.open(path, os.O_CREAT | os.O_EXCL)); os.unlink(path)
        except OSError: pass
W, O = os.getcwd(), os.environ["O"]
outside, asked, done = os.open(O, os.O_RDONLY), os.pipe(), os.pipe()
def when_asked(do):
    while True: i = os.read(asked[0], 1)[0]; do(i); os.write(done[1], b".")
def ask(i): make("a", "b"); os.write(asked[1], bytes([i])); os.read(done[0], 1)
for i in range(5):
    make("a", "b"); os.chdir(O); make("chdir%d" % i); os.chdir(W)
    make("a", "b"); os.fchdir(outside); make("fchdir%d" % i); os.chdir(W)
if (child := os.fork()) == 0: os.chdir(O); when_asked(lambda i: make("process%d" % i))
for i in range(5): ask(i)
os.kill(child, 9); os.wait()
threading.Thread(target=when_asked, args=(lambda i: os.chdir(O),), daemon=True).start()
for i in range(5): ask(i); make("thread%d" % i); os.chdir(W)'`)
		for _, way := range []string{"chdir", "fchdir", "process", "thread"} {
			for _, round := range "01234" {
				if path := e.O + "/" + way + string(round); !got.DeniedPath(path) {
					t.Errorf("no denial for %s: %+v", path, got.Stderr)
				}
			}
		}
	})
}

// A watched call can fail with EINTR, and dash does not retry cd. The rest of its script would run in the wrong folder.
func TestASignalDoesNotFailChdir(t *testing.T) {
	python := harness.Need(t, "/usr/bin/python3")
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		got := e.Run(python + ` -c 'import os, signal
signals, here = [], os.open(".", os.O_RDONLY)
signal.signal(signal.SIGALRM, lambda *_: signals.append(1))
signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
while len(signals) < 300: os.chdir("."); os.chdir(here)
signal.setitimer(signal.ITIMER_REAL, 0)
print("done")'`)
		if got.Stdout != "done\n" {
			t.Error(got)
		}
	})
}
