package sandbox

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/cordon/cordon/itest/harness"
)

func TestRootKeepsOnlyFileAccess(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		e.Configure("shell", "witness = false")
		c := e.MCP()
		const chownOverrideOwner = 1<<0 | 1<<1 | 1<<3
		for line := range strings.Lines(c.Bash(`sh -c 'grep -E "Cap(Prm|Eff|Amb)" /proc/self/status'`).Facts.Stdout.Text + "end") {
			if caps, err := strconv.ParseUint(strings.TrimSpace(line[strings.IndexByte(line, ':')+1:]), 16, 64); line != "end" && (err != nil || caps&^chownOverrideOwner != 0) {
				t.Errorf("too many capabilities: %s", line)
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

func TestNoCommandTypesIntoATerminal(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		withSys(t, e)
		master, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = master.Close(), terminal.Close() }()
		for _, args := range [][]string{
			{"exec", "--", "sh", "-c", `test -t 0 && $SYS type`},
			{"run", "--", `$SYS type < /dev/tty || $SYS type < ` + terminal.Name() + ` || echo operation not permitted`},
		} {
			cmd := e.Command(args...)
			cmd.Stdin, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Setpgid = terminal, true, true, false
			if got := e.Finish(cmd); !strings.Contains(got.Stdout, "operation not permitted") {
				t.Errorf("%s: %v", args[0], got)
			}
		}
	})
}

func TestACommandInheritsOnlyItsStdio(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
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
	harness.Each(t, func(t *testing.T, e *harness.Env) {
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
		control := e.Write(e.O+"/control", "")
		if e.Finish(e.Program("/bin/sh", "-c", program+" $O/control")).Code != 0 {
			t.Skip("this kernel runs no 32-bit programs")
		}
		e.Write(e.O+"/f", "")
		e.Run(program+" $O/f", "--timeout", "20s")
		for path, want := range map[string]os.FileMode{control: 0o600, e.O + "/f": 0o644} {
			if info, err := os.Stat(path); err != nil || info.Mode() != want {
				t.Errorf("%s: want %v, got %v, %v", path, want, info.Mode(), err)
			}
		}
	})
}
