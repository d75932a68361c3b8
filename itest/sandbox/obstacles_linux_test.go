package sandbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestFilesMoveBetweenTheRunnersMounts(t *testing.T) {
	harness.Need(t, "python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`git init -q; mkdir .vscode; echo '{}' >.vscode/tasks.json; echo out >"$O/file"
			for f in a b c old; do echo $f >$f; done; ln -s a link; mv old .vscode; git add -A`)
		before, client := e.Sh("stat -c %i a"), e.MCP()
		r := client.Bash(`set -e; git mv a link .vscode; git mv -f b .vscode/old; ln c .vscode/c; git mv .vscode/old b2; echo d > d
			python3 -c '
import errno, os
for call, old, new in [
    (os.rename, "missing", ".vscode/x"), (os.rename, "c", ".git/objects"), (os.link, "c", ".vscode/a"), (os.rename, "d", ".vscode/d")
]:
    try: call(old, new); print("done")
    except OSError as e: print(errno.errorcode[e.errno])'`)
		if r.Text != "ENOENT\nEISDIR\nEEXIST\ndone\n" {
			t.Fatal(r.Text)
		}
		const want = ".vscode/a\n.vscode/c\n.vscode/d\n.vscode/link\n.vscode/tasks.json\nb2\nc\n"
		if left := e.Sh(`find . ! -type d \( ! -path './.git/*' -o -name '.cordon*' \) -printf '%P\n' | LC_ALL=C sort`); left != want {
			t.Errorf("the workspace holds\n%s", left)
		}
		if after := e.Sh("stat -c %i .vscode/a"); after != before || e.Sh("stat -c %h c") != "2\n" {
			t.Error("a file was copied")
		}
		e.WantFile("b2", "b\n")

		for _, script := range []string{
			"git mv -f c .vscode/tasks.json", "ln .vscode/tasks.json x", `ln "$O/file" .vscode/x`, `ln c "$O/x"`, "git mv c .vscode/mcp.json",
		} {
			if r := client.Bash(script); r.Facts.ExitCode == 0 || !r.Facts.Sandbox.Denied {
				t.Errorf("%s: %s", script, r.Text)
			}
		}
		e.WantFile(".vscode/tasks.json", "{}\n")
		for _, path := range []string{"x", ".vscode/x", e.O + "/x", ".vscode/mcp.json"} {
			e.WantMissing(path)
		}
	})
}

func TestNoHardLinkJoinsTwoWritablePlaces(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`echo mine | tee own "$O/file"; mkdir ../temp`)
		e.Setenv("TMPDIR", e.Dir+"/temp")
		const script = `ln "$O/file" a; ln "$O/file" "$O/twin"; mv "$O/twin" b; ln own "$TMPDIR/c"; ln own d
			ln -L /dev/fd/3 e 3<"$O/file"; mkdir "$O/dir"; ln "$O/file" "$O/dir"; mv "$O/dir" .; rm -r "$O/dir"`
		e.Cordon("exec", "--rw", e.O, "--", "bash", "-c", script)
		e.Run(script, "--grant", "write:"+e.O)
		if got := e.Sh(`cat b dir/file; stat -c %h "$O/file" own`); got != "mine\nmine\n1\n2\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestWhatCannotCrossMountsIsExplained(t *testing.T) {
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`git init -q; mkdir .vscode d; touch .vscode/tasks.json d/f; git add -A`)
		if r := e.Run("git mv d .vscode/d; true"); !strings.Contains(r.Stderr, "[sandbox: the rename or link to "+e.W+"/.vscode/d failed with EXDEV") {
			t.Error(r)
		}
		e.WantMissing(".vscode/d")
		if r := e.Run("mv d .vscode/d && git add -A"); r.Code != 0 || r.Stderr != "" || !e.Exists(".vscode/d/f") {
			t.Errorf("the remedy: %s", r)
		}
		e.Write(e.O+"/granted", "")
		if r := e.Run(`ln "$O/granted" kept`, "--grant", "write:"+e.O); !strings.Contains(r.Stderr, "/kept failed with EXDEV") || e.Exists("kept") {
			t.Errorf("a link must not outlast a grant: %s", r)
		}
		e.Configure(sdk.SeamShell, "witness = false")
		if r := e.MCP().Bash("git mv .vscode/d/f f"); !strings.Contains(r.Text, "[sandbox: a rename or link can fail with EXDEV") {
			t.Errorf("without the witness: %s", r.Text)
		}
	})
}

func TestARefusedSignalIsExplained(t *testing.T) {
	harness.Need(t, "pgrep")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		if !e.HasMounts() && harness.LandlockABI() < 6 {
			t.Skip("this Landlock refuses no signal")
		}
		outside := e.Program("sleep", "600")
		if err := outside.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = outside.Process.Kill(), outside.Wait() }()
		pid, client := outside.Process.Pid, e.MCP()

		if r := client.Bash(fmt.Sprintf("kill %d; true", pid)); !strings.Contains(r.Text, fmt.Sprintf("[sandbox: no signal reached process %d,", pid)) {
			t.Error(r.Text)
		}
		if r := e.Run(fmt.Sprint("kill -TSTP ", pid)); !strings.Contains(r.Stderr, "no signal reached") {
			t.Error(r)
		}
		if r := e.Run(fmt.Sprint("kill -0 ", pid), "--json"); !strings.Contains(r.Stdout, fmt.Sprintf(`"obstacles":[{"op":"signal","target":"%d"}]`, pid)) {
			t.Error(r)
		}
		e.Sh(fmt.Sprintf("grep -q '^State:.[^Z]' /proc/%d/status", pid))
		// No process can have the second id.
		if r := client.Bash("sleep 600 & kill $!; wait; kill 4194305"); r.Facts.ExitCode != 1 || strings.Contains(r.Text, "[sandbox:") {
			t.Errorf("the sandbox stopped neither: %s", r.Text)
		}
		thread := strings.TrimSpace(e.Sh(fmt.Sprintf("ls /proc/%d/task | grep -vxm1 %[1]d", client.Cmd.Process.Pid)))
		if r := client.Bash("kill -0 " + thread); strings.Contains(r.Text, "no signal reached") {
			t.Errorf("a thread passed for a process: %s", r.Text)
		}
		if r := client.Bash("pgrep -x sleep"); e.HasMounts() != strings.Contains(r.Text, "[sandbox: processes outside the sandbox cannot be seen") {
			t.Error(r.Text)
		}
	})
}

func TestWorkLeftUndoneIsDeniedWhateverTheExitCode(t *testing.T) {
	harness.Need(t, "python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Write(e.O+"/m.py", "")
		client := e.MCP()
		for script, denied := range map[string]bool{
			`cd "$O"; python3 -c 'import m'`:     false,
			`python3 -m compileall -q "$O"`:      true,
			`mkdir "$O/__pycache__"`:             true,
			`echo 500 >/proc/self/oom_score_adj`: true,
			`unshare -Um touch made`:             true,
		} {
			if r := client.Bash(script + "; true"); r.Facts.ExitCode != 0 || r.Facts.Sandbox.Denied != denied {
				t.Errorf("%s: %s", script, r.Text)
			}
		}
	})
}
