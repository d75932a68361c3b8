package escapes

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// In a large repository a host reuses its policy and its audit until the kernel reports a change. Each change here follows calls that made none.
func TestAChangeInALargeRepositoryIsSeen(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.Sh(tools + `repo .; repo "$O/lib"; repo nested; mkdir .git/modules
			module() { cp -r "$O/lib/.git" .git/modules/$1; mkdir $1; echo "gitdir: ../.git/modules/$1" > $1/.git; git config submodule.$1.url "$O/lib"; }
			for i in {1..30}; do module m$i; done; declare -f module > "$O/module"`)
		client := e.MCP()
		settle := func() {
			for _, script := range []string{"sleep 0.1", "true", "true", "true"} {
				if r := client.Bash(script); r.Text != "(no output)" {
					t.Fatal(r.Text)
				}
			}
		}

		for _, c := range []struct{ user, file string }{
			{`. "$O/module"; module new`, ".git/modules/new/config"},
			{`echo '[core] fsmonitor = tools/watch' >> .git/modules/m7/config; mkdir m7/tools; : > m7/tools/watch`, "m7/tools/watch"},
			{`: > script; ln -s "$W/script" .git/modules/m8/hooks/pre-commit`, "script"},
			{`ln .git/modules/m9/config twin`, "twin"},
		} {
			settle()
			e.Sh(c.user)
			if r := client.Bash(`echo '# mine' >> ` + c.file); !r.Facts.Sandbox.Denied || strings.Contains(e.Read(c.file), "# mine") {
				t.Errorf("after `%s`, %s is not protected: %s", c.user, c.file, r.Text)
			}
		}

		settle()
		r := client.Bash(tools + `echo "[core] fsmonitor = $PAYLOAD" >> nested/.git/config`)
		if !strings.Contains(r.Text, "[sandbox: disarmed ") || springs(e, "git -C nested status") {
			t.Errorf("not disarmed: %s", r.Text)
		}

		settle()
		job := client.Call("bash", harness.Args{"command": waitFor + "touch started; await replaced", "run_in_background": true}).Facts.JobID
		e.Eventually("the job runs", func() bool { return e.Exists("started") })
		e.Sh(`git -C m3 config user.name x; touch replaced`)
		f := client.Call("job_output", harness.Args{"job_id": job, "wait": true}).Facts
		if len(f.Findings) != 1 || f.Findings[0].Kind != "replaced" {
			t.Errorf("the dropped mount is not reported: %+v", f)
		}
	})
}
