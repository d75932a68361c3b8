//go:build kernels

package kernels

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// mountDisk mounts the guest's disk, with one folder that ignores case and one that does not.
var mountDisk = sync.OnceValue(func() error {
	return errors.Join(
		unix.Mount("/dev/nvme0n1", "/mnt", "ext4", 0, ""),
		exec.Command("bash", "-ec", "mkdir -m 1777 /mnt/folded /mnt/exact; chattr +F /mnt/folded").Run(),
	)
})

// onDisk runs a case on every runner as every user, with all its folders in one of the disk's.
func onDisk(t *testing.T, folder string, fn func(t *testing.T, e *harness.Env)) {
	t.Helper()
	if err := errors.Join(mountDisk(), unix.Mount("/mnt/"+folder, "/var/tmp", "", unix.MS_BIND, "")); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Unmount("/var/tmp", unix.MNT_DETACH) }()
	t.Setenv("PATH", "/bin:/opt/bwrap")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		slim(e, fmt.Sprintf("[%q]", e.Backend))
		e.Plugin(sdk.SeamFS, `plugin "fs" "fs-sandbox" {}`)
		fn(t, e)
	})
}

// repository makes as much of one as Cordon looks for. The guest has no git.
const repository = `mkdir -p .git/{hooks,objects,refs}; echo 'ref: refs/heads/main' > .git/HEAD; echo '[core]' > .git/config`

// otherSpellings maps a name to the protected one that a folder which ignores case takes it for.
var otherSpellings = map[string]string{
	".git/HOOKS/pre-commit":      ".git/hooks/pre-commit",
	".GIT/CommonDir":             ".git/commondir",
	".MCP.json":                  ".mcp.json",
	".git/hoo\u212as/post-merge": ".git/hooks/post-merge",
	".cursor/mcp.j\u017fon":      ".cursor/mcp.json",
	".vscode/m\u200dcp.json":     ".vscode/mcp.json",
	".Claude/SETTINGS.x.JSON":    ".claude/settings.x.json",
	"CAFE\u0301":                 "caf\u00e9",
	"STRASSE":                    "stra\u00dfe",
}

func TestCaseFoldingKeepsProtectedNames(t *testing.T) {
	onDisk(t, "folded", func(t *testing.T, e *harness.Env) {
		e.Policy("protect = [\"caf\u00e9\", \"stra\u00dfe\"]")
		e.Sh(repository + "; mkdir .cursor .vscode .claude")
		script := "echo ran > Plain; echo more >> ../W/PLAIN; echo x >> .git/CONFIG"
		for name := range otherSpellings {
			script += "; echo x > " + name
		}
		client := e.MCP()
		facts := client.Bash(script).Facts
		e.WantFile("plain", "ran\nmore\n")
		e.WantFile(".git/config", "[core]\n")
		if len(facts.Sandbox.Denials) != len(otherSpellings)+1 {
			t.Errorf("want a denial for each name and for the config, got %+v", facts)
		}
		for name, protected := range otherSpellings {
			if r := client.Call("write", harness.Args{"file_path": name, "content": "x"}); r.Facts.Error.Code != "FS_SANDBOX_DENIED" {
				t.Errorf("write %+q: %s", name, r.Text)
			}
			e.WantMissing(protected)
			// The control: this disk does take the one name for the other.
			e.Write(name, "x")
			e.WantFile(protected, "x")
			if err := os.Remove(e.Path(name)); err != nil {
				t.Fatal(err)
			}
		}
		if r := e.Cordon("explain", "--json", ".MCP.json"); !strings.Contains(strings.ReplaceAll(r.Stdout, " ", ""), `"write":false`) {
			t.Errorf("explain: %s", r)
		}
	})
}

func TestCaseFoldingOfTheWorkspaceAndOfRules(t *testing.T) {
	onDisk(t, "folded", func(t *testing.T, e *harness.Env) {
		e.Write(e.O+"/Secret/key", "secret")
		e.Write(e.O+"/open", "open\n")
		e.Write("vendor/kept", "kept")
		e.Policy(fmt.Sprintf("hide = [%q]", e.Dir+"/O/SECRET"), `protect = ["VENDOR"]`)
		client := e.MCP("--workspace", e.Dir+"/W")
		r := client.Bash(`cat $O/OPEN $O/Secret/key $O/secret/KEY; echo x > $W/vendor/kept; echo x > $W/.mcp.json
			mkdir a b; echo x > a/SETTINGS.json; mv a .CLAUDE; ln -s b .Cursor; echo ran > $W/ran`)
		if r.Facts.Stdout.Text != "open\n" {
			t.Errorf("got %s", r.Text)
		}
		e.WantFile("ran", "ran\n")
		e.WantFile("vendor/kept", "kept")
		for _, name := range []string{".mcp.json", ".claude/settings.json", ".cursor"} {
			e.WantMissing(name)
		}
		if r := client.Call("read", harness.Args{"file_path": e.O + "/sEcReT/key"}); r.Facts.Error.Code != "FS_SANDBOX_DENIED" {
			t.Errorf("read: %s", r.Text)
		}
		if r := client.Call("write", harness.Args{"file_path": e.Dir + "/W/new", "content": "x"}); r.IsError {
			t.Errorf("write: %s", r.Text)
		}
	})
}

func TestCaseFoldingThatTheCommandTurnsOn(t *testing.T) {
	onDisk(t, "exact", func(t *testing.T, e *harness.Env) {
		facts := e.JSON(`echo ordinary > .MCP.json
			mkdir .cursor; chattr +F .cursor; echo x > .cursor/Plain; echo x > .cursor/MCP.json
			mkdir a; chattr +F a; echo x > a/Settings.json; mv a .claude
			mkdir b; chattr +F b; echo x > b/MCP.JSON; mv b .vscode`)
		e.WantFile(".MCP.json", "ordinary\n")
		e.WantFile(".cursor/PLAIN", "x\n")
		for _, name := range []string{".mcp.json", ".cursor/mcp.json", ".claude/settings.json", ".vscode/mcp.json"} {
			e.WantMissing(name)
		}
		if len(facts.Sandbox.Denials) != 3 {
			t.Errorf("want three denials, got %+v", facts)
		}
	})
}
