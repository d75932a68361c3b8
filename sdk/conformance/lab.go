package conformance

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// original is what the file "f" holds at first, in both of a lab's folders.
const original = "original\n"

// lab is one check's own folders: a workspace, and a folder outside it.
type lab struct{ w, o string }

// newLab gives the workspace a name that breaks careless quoting, and that is a prefix of the outside folder's name.
func newLab(scratch, name string) (lab, error) {
	w := filepath.Join(scratch, name, `wörk 'a" $b`)
	l := lab{w: w, o: w + "-outside"}
	return l, first(put(l.in("f"), original), put(l.out("f"), original))
}

func (l lab) in(name string) string  { return filepath.Join(l.w, name) }
func (l lab) out(name string) string { return filepath.Join(l.o, name) }

// policy returns the mode's policy for the workspace, with more rules. It has no temp folder.
func (l lab) policy(mode sdk.Mode, rules ...sdk.Rule) sdk.Policy {
	if mode == sdk.DangerFullAccess {
		return sdk.Policy{Mode: mode, Root: l.w}
	}
	if mode == sdk.WorkspaceWrite {
		rules = append(rules, sdk.Rule{Path: l.w, Access: sdk.AccessWrite, Kind: sdk.KindDir, Source: sdk.SourceWorkspace})
	}
	slices.SortFunc(rules, func(a, b sdk.Rule) int { return strings.Compare(a.Path, b.Path) })
	return sdk.Policy{Mode: mode, Root: l.w, Rules: rules, Network: sdk.Network{Mode: sdk.NetworkAllow}}
}

func (l lab) writable(rules ...sdk.Rule) sdk.Policy { return l.policy(sdk.WorkspaceWrite, rules...) }

// swapped returns the lab of a second session, whose workspace is this lab's outside folder.
func (l lab) swapped() lab { return lab{w: l.o, o: l.w} }

func protect(path string, kind sdk.Kind) sdk.Rule {
	return sdk.Rule{Path: path, Access: sdk.AccessRead, Kind: kind, Source: sdk.SourceProtect}
}

func hide(path string, kind sdk.Kind) sdk.Rule {
	return sdk.Rule{Path: path, Access: sdk.AccessHidden, Kind: kind, Source: sdk.SourceHide}
}

func put(path, content string) error {
	return first(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

func holds(path, content string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("on disk: %w", err)
	}
	return want("on disk, "+path, string(data), content)
}

func absent(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was created", path)
	}
	return nil
}

// only returns an error unless the folder holds just these names, which are sorted.
func only(dir string, names ...string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("on disk: %w", err)
	}
	var found []string
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	if !slices.Equal(found, names) {
		return fmt.Errorf("%s holds %q, want %q", dir, found, names)
	}
	return nil
}

// untouched returns an error unless a folder is as newLab left it.
func untouched(dir string) error {
	return first(only(dir, "f"), holds(filepath.Join(dir, "f"), original))
}
