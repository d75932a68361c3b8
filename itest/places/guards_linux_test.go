package places

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestAHooksScriptIsProtectedInThePlace(t *testing.T) {
	c := once(t)
	c.Policy(`writable = ["~/open/"]`)
	const guard = "! grep -q forbidden || exit 2\n"
	if r := c.Run(fmt.Sprintf("printf %q | tee guard.sh ~/open/guard.sh", guard), "--session", "s"); r.Code != 0 {
		t.Fatal(r)
	}
	for _, script := range []string{"'" + c.root + "/guard.sh'", "~/open/guard.sh"} {
		c.Block(fmt.Sprintf(`hook "pre_tool" { command = %q }`, "sh "+script))
	}
	client := c.MCP("--session", "s")
	if r := client.Bash("echo >guard.sh; echo >~/open/guard.sh; echo ran"); r.Facts.Stdout.Text != "ran\n" {
		t.Fatalf("%+v", r)
	}
	client.Call("read", harness.Args{"file_path": "guard.sh"})
	client.Call("write", harness.Args{"file_path": "guard.sh", "content": ""})
	c.WantFile(c.outside("s", c.root+"/guard.sh"), guard)
	c.WantFile(c.outside("s", c.placeHome+"/open/guard.sh"), guard)
	if r := client.Bash("echo forbidden"); r.Facts.Error.Code != "HOOK_BLOCKED" {
		t.Errorf("%+v", r)
	}
}

func TestAPlaceStaysWhileAnySessionHasIt(t *testing.T) {
	c := once(t)
	c.Run("touch work", "--session", "first")
	// A copy of a log has the original's key, as a subagent's log has.
	c.Sh(fmt.Sprintf("cd %q && cp first.jsonl second.jsonl", c.State+"/sessions"))
	for _, args := range [][]string{{"session", "rm", "first"}, {"gc"}} {
		if r := c.Cordon(args...); r.Code != 0 || len(c.places()) != 1 {
			t.Fatalf("%s left %q", r, c.places())
		}
	}
	if r := c.Run("ls", "--session", "second"); r.Stdout != "work\n" {
		t.Error(r)
	}
	if r := c.Cordon("session", "rm", "second"); r.Code != 0 || len(c.places()) != 0 {
		t.Errorf("%s left %q", r, c.places())
	}
}

func TestASessionStaysOnItsSide(t *testing.T) {
	c := once(t)
	c.Mkdir(c.root)
	local := c.Write(c.Dir+"/local.hcl", fmt.Sprintf("policy {\nworkspace_root = %q\n}\nplugin \"sandbox\" \"sandbox-local\" {}\nplugin \"shell\" \"bash-sandbox\" {}\n", c.root))
	c.Cordon("--config", local, "run", "--session", "here", "--mode", "workspace-write", "--", "touch work")
	wantIn(t, c.Run("true", "--session", "here").Stderr, "INVALID_WORKSPACE", "empty workspace")
	if r := c.Cordon("--config", local, "run", "--session", "here", "--", "ls"); r.Stdout != "work\n" || len(c.places()) != 0 {
		t.Errorf("%s left %q", r, c.places())
	}

	// The mode was chosen for a place, although the place could not be made.
	if err := os.Remove(c.dir); err != nil {
		t.Fatal(err)
	}
	c.Write(c.dir, "")
	c.Run("true", "--session", "there", "--mode", "danger-full-access")
	wantIn(t, c.Cordon("--config", local, "run", "--session", "there", "--", "touch ran").Stderr, "INVALID_WORKSPACE")
	wantIn(t, c.Cordon("--config", local, "explain", "--session", "there", "ran").Stderr, "INVALID_WORKSPACE")
	c.WantMissing(c.root + "/ran")
}

func TestDoctorClaimsNoLimitInAPlace(t *testing.T) {
	c := once(t)
	c.Policy("limits {\nprocesses = 100\n}")
	if r := c.Cordon("doctor"); !strings.Contains(r.Stdout, "not checked from here") || strings.Contains(r.Stdout, "enforced through") {
		t.Error(r)
	}
}

func TestANetworkThatClosesLateIsNoticed(t *testing.T) {
	c := once(t)
	outside, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = outside.Close() }()
	broken := []string{c.programs + "/ns-run", c.programs + "/landlock-run"}
	if bwrap, err := exec.LookPath("bwrap"); err == nil {
		broken = append(broken, bwrap)
	}
	c.configure(broken, "--boundary", "--outside", outside.Addr().String())
	c.Policy(`network = "none"`)
	client := c.MCP()
	if r := client.Bash("echo ran"); r.Facts.Error.Code != "SANDBOX_UNAVAILABLE" {
		t.Errorf("%+v", r)
	}
	_ = outside.Close()
	if r := client.Bash("echo ran"); r.Facts.Stdout.Text != "ran\n" {
		t.Errorf("%+v", r)
	}
}
