package mcp

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
)

func wantPwd(t *testing.T, c *harness.Client, after, dir string) {
	t.Helper()
	if r := c.Bash("pwd"); r.Facts.Stdout.Text != dir+"\n" {
		t.Errorf("after %q the folder is not %q: %s", after, dir, r.Text)
	}
}

func TestACdLastsOnlyWithKeepCwd(t *testing.T) {
	e := harness.New(t)
	odd := e.Mkdir("a/it's $é\nx")
	e.Write("enter.sh", "cd a\n")
	plain, kept := e.MCP(), e.MCP("--keep-cwd", "--mode", "read-only")
	plain.Bash("cd a")
	wantPwd(t, plain, "cd a", e.W)

	for _, step := range []struct{ command, dir string }{
		{"cd a", e.W + "/a"},
		{"cd it*; printf 'no newline\\0'; false", odd},
		{"(cd /); cd nowhere", odd},
		{`cd "$W" # a comment`, e.W},
		{"trap 'echo bye' EXIT; set -eu; . enter.sh; echo $0 $# $LINENO\necho $LINENO", e.W + "/a"},
		{"exec >/dev/null 2>&1; pushd ..", e.W},
		{"cd a; exit 3", e.W},
	} {
		from := strings.TrimSuffix(kept.Bash("pwd").Facts.Stdout.Text, "\n")
		want, got := plain.Call("bash", harness.Args{"command": step.command, "workdir": from}).Facts, kept.Bash(step.command).Facts
		if got.Stdout != want.Stdout || got.Stderr != want.Stderr || got.ExitCode != want.ExitCode {
			t.Errorf("%q gave %+v, and without the flag %+v", step.command, got, want)
		}
		wantPwd(t, kept, step.command, step.dir)
	}

	if r := kept.Bash("cd a"); r.Text != "(no output)\n[cwd: "+e.W+"/a]" {
		t.Errorf("the model is told %q", r.Text)
	}
	kept.Call("bash", harness.Args{"command": "ls .", "workdir": e.O})
	job := kept.Call("bash", harness.Args{"command": "pwd; cd /", "run_in_background": true}).Facts.JobID
	if r := kept.Call("job_output", harness.Args{"job_id": job, "wait": true}); r.Facts.Stdout.Text != e.W+"/a\n" {
		t.Errorf("the job: %s", r.Text)
	}
	wantPwd(t, kept, "a workdir and a job", e.W+"/a")
}

func TestTheKeptFolderWidensNothingAndIsShownToThePerson(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Mkdir(e.O + "/sub")
		prompts := make(chan string, 1)
		opts := answering(oldRevision, func(p *mcp.ElicitParams) (*mcp.ElicitResult, error) {
			prompts <- p.Message
			return decide("allow-once"), nil
		})
		opts.Flags = []string{"--keep-cwd"}
		c := e.MCPWith(opts)
		c.Bash(`cd "$O"`)
		const command = "cd sub && touch x"
		if r := c.Bash(command); !r.Facts.DeniedPath(e.O + "/sub/x") {
			t.Errorf("want a denial: %s", r.Text)
		}
		e.WantMissing(e.O + "/sub/x")
		c.Call("write", harness.Args{"file_path": "file", "content": "in the root"})
		e.WantFile("file", "in the root")

		// The denied command's cd did not last, so the same text can be sent again.
		c.Call("bash", escalated(command))
		e.WantFile(e.O+"/sub/x", "")
		if prompt := <-prompts; !strings.Contains(prompt, "Workdir:       "+e.O+"\n") {
			t.Errorf("the prompt:\n%s", prompt)
		}
	})
}

func TestACommandDoesNotRunElsewhereWhenItsFolderIsGone(t *testing.T) {
	e := harness.New(t)
	e.Write("precious", "x")
	c := e.MCP("--keep-cwd")
	c.Bash("mkdir build && cd build")
	e.Sh("rmdir build")
	wantError(t, c.Bash("rm -f ./*"), "INVALID_WORKDIR")
	e.WantFile("precious", "x")
	wantPwd(t, c, "the error", e.W)
}
