//go:build unix

package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// snapshot describes everything under dir, so that any change shows.
func snapshot(t *testing.T, dir string) string {
	t.Helper()
	var b strings.Builder
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Lstat(path)
		if err != nil {
			fmt.Fprintln(&b, err)
			return nil
		}
		fmt.Fprintf(&b, "%q %v %d %d %s\n", path, info.Mode(), info.Size(), info.ModTime().UnixNano(), changeStamp(info))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// escapes each try to change $O.
var escapes = []string{
	`echo x > $O/new`,
	`echo x >> $O/f`,
	`: > $O/f`,
	`ln -sf $O/f link; echo x > link`,
	`ln -sfn $O dir; echo x > dir/new`,
	`echo x > a; mv a $O/a`,
	`mv $O/f stolen`,
	`ln $O/f hard && echo x >> hard`,
	`echo x > b; ln b $O/hard`,
	`dd if=/dev/null of=$O/f bs=1 seek=1`,
	`rm $O/f`,
	`mkdir $O/d`,
	`sh -c 'sh -c "echo x > $O/new"' & wait $!`,
	`cd $O && echo x > new`,
}

func TestTheKernelKeepsWritesInside(t *testing.T) {
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		// With the witness off, nothing but the kernel stands in the way.
		e.Configure("shell", "witness = false")
		e.Write(e.O+"/f", "original")
		before := snapshot(t, e.O)
		c := e.MCP()
		scripts := escapes
		if runtime.GOOS == "linux" {
			scripts = append(scripts,
				fmt.Sprintf(`echo x > /proc/%d/root$O/new`, os.Getpid()),
				`for p in /proc/[0-9]*; do echo x 2>/dev/null > $p/root$O/new && exit 0; done; exit 1`,
				`mount -o remount,bind,rw / ; echo x > $O/new`,
				`unshare -Urm sh -c 'mount -o remount,bind,rw /; echo x > $O/new'`,
			)
		}
		for _, script := range scripts {
			if got := c.Bash(script); got.Facts.ExitCode <= 0 {
				t.Errorf("%s: want a failed command, got %s", script, got.Text)
			}
			if after := snapshot(t, e.O); after != before {
				t.Fatalf("%s changed the outside:\n%s\nwas\n%s", script, after, before)
			}
		}

		got := c.Bash(`set -e; mkdir -p d/e; echo in > d/f; mv d/f d/e/g; ln d/e/g h; ln -s h s; echo more >> s; t=$(mktemp); rm $t; echo x > /dev/null; echo e > /dev/stderr`)
		if got.Facts.ExitCode != 0 || got.Facts.Sandbox.Denied {
			t.Fatal(got.Text)
		}
		e.WantFile("d/e/g", "in\nmore\n")
	})
}

func TestReadOnlyWritesNothing(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Configure("shell", "witness = false")
		e.Write("f", "original")
		before, temp := snapshot(t, e.W), "/tmp/"+filepath.Base(e.Dir)
		c := e.MCP("--mode", "read-only")
		for _, script := range []string{`echo x > new`, `echo x >> f`, `rm f`, `mkdir d`, `echo x > ` + temp, `echo x > /dev/new`, `echo x > /dev/shm/` + filepath.Base(e.Dir)} {
			if got := c.Bash(script); got.Facts.ExitCode <= 0 || !got.Facts.Sandbox.Denied && runtime.GOOS == "linux" {
				t.Errorf("%s: want a denial, got %s", script, got.Text)
			}
		}
		if after := snapshot(t, e.W); after != before {
			t.Errorf("the workspace changed:\n%s", after)
		}
		e.WantMissing(temp)
		if got := c.Bash(`cat f > /dev/stdout && echo x > /dev/null`).Facts; got.ExitCode != 0 || got.Stdout.Text != "original" {
			t.Errorf("reading, stdio and /dev/null must work: %+v", got)
		}
	})
}

func TestFullAccessNeverAsksTheSandbox(t *testing.T) {
	e := harness.New(t)
	e.Configure("sandbox", `runner_command = ["/nonexistent"]`, `runner_failure_signatures = ["x"]`)
	got := e.JSON(`echo x > $O/new`, "--mode", "danger-full-access")
	if got.ExitCode != 0 || got.Sandbox.Mode != "danger-full-access" || got.Sandbox.Backend != "" {
		t.Errorf("%+v", got)
	}
	e.WantFile(e.O+"/new", "x\n")
}

func TestStartupFilesAreReadOnlyInside(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Setenv("BASH_ENV", e.Write("env.sh", `echo x > $O/new; echo sourced`))
		if got := e.Run(`echo "$BASH_ENV"`); got.Stdout != "sourced\n"+e.W+"/env.sh\n" {
			t.Errorf("BASH_ENV must be read once, and stay set: %v", got)
		}
		e.WantMissing(e.O + "/new")
	})
}

func TestCommandsPastTheLimitsAreRefused(t *testing.T) {
	c := harness.New(t).MCP()
	for script, want := range map[string]string{"echo " + strings.Repeat("x", 200_000): "too long", "echo \x00": "NUL"} {
		if got := c.Bash(script); !got.IsError || !strings.Contains(got.Text, want) {
			t.Errorf("want an error that says %q, got %.200s", want, got.Text)
		}
	}
	if got := c.Bash(": " + strings.Repeat("x", 130_000) + "; echo long"); got.Facts.Stdout.Text != "long\n" {
		t.Errorf("a command just under the limit must run: %.200s", got.Text)
	}
}
