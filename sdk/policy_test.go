package sdk_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cordon/cordon/sdk"
)

func examplePolicy() sdk.Policy {
	return sdk.Policy{Mode: sdk.WorkspaceWrite, Root: "/w", Network: sdk.Network{Mode: sdk.NetworkAllow}, Rules: []sdk.Rule{
		{Path: "/etc/x", Access: sdk.AccessRead, Kind: sdk.KindFile},
		{Path: "/h", Access: sdk.AccessHidden, Kind: sdk.KindDir},
		{Path: "/w", Access: sdk.AccessWrite, Kind: sdk.KindDir},
		{Path: "/w/.c/s*.json", Access: sdk.AccessRead, Kind: sdk.KindPattern},
		{Path: "/w/.c/s.json", Access: sdk.AccessWrite, Kind: sdk.KindFile},
		{Path: "/w/a/b/p", Access: sdk.AccessRead, Kind: sdk.KindDir},
		{Path: "/w/a/b/p/open", Access: sdk.AccessWrite, Kind: sdk.KindDir},
		{Path: "/w/m/missing", Access: sdk.AccessRead, Kind: sdk.KindMissing},
	}}
}

func TestTheMostSpecificRuleWinsInAnyOrder(t *testing.T) {
	p := examplePolicy()
	for range 2 {
		for path, want := range map[string]sdk.Access{
			"/": sdk.AccessRead, "/w": sdk.AccessWrite, "/w2": sdk.AccessRead, "/h/k": sdk.AccessHidden,
			"/w/a/b/p/x": sdk.AccessRead, "/w/a/b/px": sdk.AccessWrite, "/w/a/b/p/open/x": sdk.AccessWrite,
			"/w/.c/s1.json": sdk.AccessRead, "/w/.c/s.json": sdk.AccessWrite, "/w/.c/t.json": sdk.AccessWrite, "/w/m/missing/x": sdk.AccessRead,
		} {
			if got := p.Decide(path).Access; got != want {
				t.Errorf("%s: %s, want %s", path, got, want)
			}
		}
		slices.Reverse(p.Rules)
	}
}

func TestDeciderAnswersAsDecideDoes(t *testing.T) {
	paths := func(names ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(names), 0, 3), func(names []string) string {
			return filepath.FromSlash("/" + strings.Join(names, "/"))
		})
	}
	rapid.Check(t, func(t *rapid.T) {
		p := sdk.Policy{Mode: rapid.SampledFrom([]sdk.Mode{sdk.WorkspaceWrite, sdk.ReadOnly, sdk.DangerFullAccess}).Draw(t, "mode")}
		for i, path := range rapid.SliceOfN(paths("a", "ab", "b", "a*", "*", "["), 0, 30).Draw(t, "rules") {
			kind := rapid.SampledFrom([]sdk.Kind{sdk.KindDir, sdk.KindPattern}).Draw(t, "kind")
			p.Rules = append(p.Rules, sdk.Rule{Path: path, Kind: kind, Source: sdk.Source(fmt.Sprint(i))})
		}
		decide := p.Decider()
		for _, path := range rapid.SliceOfN(paths("a", "ab", "b"), 20, 20).Draw(t, "paths") {
			if got, want := decide(path), p.Decide(path); got != want {
				t.Fatalf("%s: %v, want %v", path, got, want)
			}
		}
	})
}

func TestAPolicyThatCannotBeTakenAtItsWordIsRefused(t *testing.T) {
	if err := examplePolicy().Validate(); err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(*sdk.Policy){
		"no mode":         func(p *sdk.Policy) { p.Mode = "" },
		"no network":      func(p *sdk.Policy) { p.Network.Mode = "" },
		"no access":       func(p *sdk.Policy) { p.Rules[0].Access = "" },
		"unclean path":    func(p *sdk.Policy) { p.Rules[0].Path = "/w/../etc" },
		"relative root":   func(p *sdk.Policy) { p.Root = "w" },
		"read-only grant": func(p *sdk.Policy) { p.Mode = sdk.ReadOnly },
	} {
		p := examplePolicy()
		if spoil(&p); !errors.Is(p.Validate(), sdk.ErrInvalidArgs) {
			t.Errorf("%s was accepted", name)
		}
	}
}

func ExamplePolicy_Mounts() {
	for _, m := range examplePolicy().Mounts() {
		fmt.Println(m.Access, m.Path)
	}
	// Output:
	// hidden /h
	// write /w
	// write /w/a
	// write /w/a/b
	// read /w/a/b/p
	// write /w/a/b/p/open
}

func ExampleVisible() {
	fmt.Println(sdk.Visible("café \x1b[2K\n\u202e\xff"))
	// Output: café \x1b[2K\n\u202e\xff
}

func ExampleCodeOf() {
	err := fmt.Errorf("running: %w", sdk.Errorf(sdk.ErrSandboxUnavailable, "no runner"))
	fmt.Println(sdk.CodeOf(err), errors.Is(err, sdk.ErrSandboxUnavailable), sdk.CodeOf(errors.New("other")))
	// Output: SANDBOX_UNAVAILABLE true INTERNAL
}

func TestARootIsValidExactlyWhenItIsClean(t *testing.T) {
	var try func(root string)
	try = func(root string) {
		if got := (sdk.Policy{Mode: sdk.DangerFullAccess, Root: root}).Validate() == nil; got != (filepath.IsAbs(root) && filepath.Clean(root) == root) {
			t.Errorf("%q is valid: %v", root, got)
		}
		if len(root) == 7 {
			return
		}
		for _, next := range "/.a" {
			try(root + string(next))
		}
	}
	try("")
}
