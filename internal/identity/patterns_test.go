//go:build linux

package identity

import (
	"errors"
	"os"
	"testing"

	"github.com/cordon/cordon/sdk"
)

func TestAPatternFollowsItsFolderAndUncoversNothing(t *testing.T) {
	dir := t.TempDir()
	root, moved := dir+"/w", dir+"/moved"
	if err := os.MkdirAll(root+"/closed", 0o700); err != nil {
		t.Fatal(err)
	}
	rules := Bind(sdk.Policy{
		Mode: sdk.WorkspaceWrite, Root: root,
		Rules: []sdk.Rule{
			{Path: root, Access: sdk.AccessWrite, Kind: sdk.KindDir}, {Path: root + "/closed", Access: sdk.AccessHidden, Kind: sdk.KindDir},
		},
		Patterns: []sdk.Pattern{{Dir: root, Glob: "**/*.pem", Access: sdk.AccessHidden}, {Dir: root, Glob: "**/*.lock", Access: sdk.AccessRead}},
	})
	if err := errors.Join(os.Rename(root, moved), os.Mkdir(moved+"/new", 0o700)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]sdk.Access{
		"/new/a.pem": sdk.AccessHidden, "/new/a.lock/b": sdk.AccessRead, "/closed/a.lock": sdk.AccessHidden, "/new/a": sdk.AccessWrite,
	} {
		if got := rules.Decide(moved + path).Access; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}
