package mcp

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// TestTypeScriptClient runs testdata/typescript/client.mjs, which holds the assertions.
func TestTypeScriptClient(t *testing.T) {
	harness.Slow(t)
	node, npm := harness.Need(t, "node"), harness.Need(t, "npm")
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/typescript")); err != nil {
		t.Fatal(err)
	}
	install := exec.CommandContext(t.Context(), npm, "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock")
	install.Dir = dir
	if out, err := install.CombinedOutput(); err != nil {
		harness.Unavailable(t, "cannot install the TypeScript SDK: %v\n%s", err, out)
	}

	for _, revision := range []string{"2025-11-25", newRevision} {
		t.Run(revision, func(t *testing.T) {
			harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
				e.Block("profile \"impatient\" {\nplugin \"approval\" \"user-approval\" {\nconfig {\ninbox_timeout = \"100ms\"\n}\n}\n}")
				if r := e.Finish(e.Program(node, filepath.Join(dir, "client.mjs"), e.Bin+"/cordon", revision)); r.Code != 0 {
					t.Fatal(r)
				}
				e.WantFile(e.O+"/granted", "ran\n")
				e.WantFile(e.O+"/written", "text")
				e.WantFile(e.O+"/inbox", "ran\n")
				e.WantMissing(e.O + "/refused")
			})
		})
	}
}
