package sandbox

import (
	"bufio"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/cordon/cordon/itest/harness"
)

func TestRootKeepsOnlyFileAccess(t *testing.T) {
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Configure("shell", "witness = false")
		c := e.MCP()
		const chownOverrideOwner = 1<<0 | 1<<1 | 1<<3
		sets := strings.Fields(c.Bash(`sh -c 'grep -E "Cap(Prm|Eff|Amb)" /proc/self/status | cut -f2'`).Facts.Stdout.Text)
		if len(sets) != 3 {
			t.Fatalf("want three sets of capabilities, got %q", sets)
		}
		for _, set := range sets {
			if caps, err := strconv.ParseUint(set, 16, 64); err != nil || caps&^chownOverrideOwner != 0 {
				t.Errorf("too many capabilities: %q", sets)
			}
		}
		for _, script := range []string{`$SYS mknod node`, `$SYS remount /`, `$SYS write /proc/sys/kernel/core_pattern`, `$SYS write /proc/sysrq-trigger`} {
			if got := c.Bash(script); got.Facts.ExitCode != 1 {
				t.Errorf("%s must fail: %s", script, got.Text)
			}
		}
		e.WantMissing("node")
	})
}

// typed runs a command on a new terminal, whose name is in $TERMINAL, and returns what then waits in its input.
func typed(t *testing.T, e *harness.Env, cmd *exec.Cmd) (string, harness.Result) {
	t.Helper()
	master, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = master.Close(), terminal.Close() }()
	if err := terminal.Chown(e.UID, -1); err != nil {
		t.Fatal(err)
	}
	cmd.Stdin, cmd.Env = terminal, append(cmd.Env, "TERMINAL="+terminal.Name())
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Setpgid = true, true, false
	got := e.Finish(cmd)
	if _, err := master.WriteString("\n"); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(terminal).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(line, "\n"), got
}

func TestNoCommandTypesIntoATerminal(t *testing.T) {
	const script = `$SYS type || $SYS type < /dev/tty || $SYS type < $TERMINAL`
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		// A kernel with dev.tty.legacy_tiocsti off answers EIO, where Cordon answers EPERM.
		keys, got := typed(t, e, e.Program("sh", "-c", script))
		if keys != "x" && !strings.HasPrefix(got.Stdout, "input/output error") {
			t.Fatalf("unconfined, it typed %q: %v", keys, got)
		}
		for _, witness := range []string{"true", "false"} {
			e.Configure("shell", "witness = "+witness)
			for _, verb := range []string{"exec", "run"} {
				keys, got := typed(t, e, e.Command(verb, "--", "sh", "-c", script))
				if keys != "" || !strings.HasPrefix(got.Stdout, "operation not permitted") {
					t.Errorf("%s with witness = %s typed %q: %v", verb, witness, keys, got)
				}
			}
		}
	})
}

func TestACommandInheritsOnlyItsStdio(t *testing.T) {
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		e.Sh("git init -q .")
		e.Policy(`network = "none"`)
		leaked, err := os.Open(e.O)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = leaked.Close() }()
		for _, verb := range []string{"run", "exec"} {
			cmd := e.Command(verb, "--", "sh", "-c", `ls /proc/$$/fd; ls -l /proc/1/fd 2>/dev/null | grep -F "$W"`)
			cmd.ExtraFiles = []*os.File{nil, nil, nil, nil, nil, nil, nil, nil, nil, leaked}
			if got := e.Finish(cmd); got.Stdout != "0\n1\n2\n" {
				t.Errorf("%s: %v", verb, got)
			}
		}
	})
}

func TestARacingThreadChangesNoMetadataOutside(t *testing.T) {
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Write("f", "")
		e.Write(e.O+"/f", "")
		before := snapshot(t, e.O)
		for _, verb := range []string{"run", "exec"} {
			if got := e.Cordon(verb, "--", "sh", "-c", `$SYS race $W/f $O/f`); got.Code != 0 {
				t.Fatal(got)
			}
			if after := snapshot(t, e.O); after != before {
				t.Fatalf("%s changed the outside:\n%s", verb, after)
			}
		}
		if got := e.Run(`$SYS uring`); !strings.Contains(got.Stdout, "not implemented") {
			t.Errorf("io_uring must be closed: %v", got)
		}
	})
}

func TestTheWitnessLendsNoPrivilege(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		if os.Getuid() != 0 {
			t.Skip("it takes root to make a file of another user's")
		}
		withSys(t, e)
		if err := os.Chown(e.Write("theirs", ""), 1, 1); err != nil {
			t.Fatal(err)
		}
		if got := e.JSON(`$SYS dropcaps theirs`); !strings.Contains(got.Stdout.Text, "not permitted") || got.Sandbox.Denied {
			t.Errorf("%+v", got)
		}
	})
}

func TestAnotherABIChangesNoMetadataOutside(t *testing.T) {
	other := map[string]string{"amd64": "386", "arm64": "arm"}[runtime.GOARCH]
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		program := e.Dir + "/chmod32"
		source := e.Write(e.Dir+"/main.go", "package main\nimport \"os\"\nfunc main() { os.Chmod(os.Args[1], 0o600) }\n")
		build := e.Program(harness.Need(t, "go"), "build", "-o", program, source)
		build.Env, build.SysProcAttr = append(os.Environ(), "GOARCH="+other, "CGO_ENABLED=0"), &syscall.SysProcAttr{}
		if got := e.Finish(build); got.Code != 0 {
			t.Fatal(got)
		}
		if e.Finish(e.Program("/bin/sh", "-c", program+" "+e.Write(e.O+"/plain", ""))).Code != 0 {
			t.Skip("this kernel runs no 32-bit programs")
		}
		for witness, want := range map[string]os.FileMode{"true": 0o644, "false": 0o600} {
			e.Configure("shell", "witness = "+witness)
			path := e.Write(e.O+"/"+witness, "")
			got := e.JSON("echo started; "+program+" "+path, "--timeout", "20s")
			if got.Stdout.Text != "started\n" || slices.Contains(got.Sandbox.Gaps, "metadata") != (witness == "false") {
				t.Errorf("witness = %s: %+v", witness, got)
			}
			info, err := os.Stat(path)
			if err != nil {
				t.Fatal(err)
			}
			if info.Mode() != want {
				t.Errorf("witness = %s: want %v, got %v", witness, want, info.Mode())
			}
		}
	})
}
