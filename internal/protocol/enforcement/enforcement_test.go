package enforcement

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/sdk"
)

func TestWhatARunnerLacksIsRefusedOrNamed(t *testing.T) {
	read := func(path string, kind sdk.Kind, source sdk.Source) sdk.Rule {
		return sdk.Rule{Path: path, Access: sdk.AccessRead, Kind: kind, Source: source, Vital: source == sdk.SourceState}
	}
	protect := []sdk.Feature{sdk.FeatureProtect}
	for name, tc := range map[string]struct {
		rule     sdk.Rule
		network  sdk.NetworkMode
		enforces []sdk.Feature
		want     string
	}{
		"outside any grant":   {rule: read("/etc", sdk.KindDir, sdk.SourceState), want: "[]"},
		"protected":           {rule: read("/w/p", sdk.KindFile, sdk.SourceProtect), enforces: protect, want: "[]"},
		"not protected":       {rule: read("/w/p", sdk.KindFile, sdk.SourceGit), want: "[protected-paths]"},
		"a link":              {rule: read("/w/p", sdk.KindSymlink, sdk.SourceAgent), enforces: protect, want: "[protected-paths]"},
		"a missing name":      {rule: read("/w/p", sdk.KindMissing, sdk.SourceProtect), enforces: protect, want: "[protected-names]"},
		"a missing default":   {rule: read("/w/p", sdk.KindMissing, sdk.SourceAgent), want: "[]"},
		"state kept out":      {rule: read("/w/s", sdk.KindDir, sdk.SourceState), enforces: protect, want: "[]"},
		"state exposed":       {rule: read("/w/s", sdk.KindDir, sdk.SourceState), want: "STATE_EXPOSED"},
		"state behind a link": {rule: read("/w/s", sdk.KindSymlink, sdk.SourceState), enforces: protect, want: "STATE_EXPOSED"},
		"hidden":              {rule: sdk.Rule{Path: "/h", Access: sdk.AccessHidden, Kind: sdk.KindDir}, want: "SANDBOX_UNAVAILABLE"},
		"private temp":        {rule: sdk.Rule{Path: "/tmp", Access: sdk.AccessScratch, Kind: sdk.KindDir}, want: "[private-tmp]"},
		"no network":          {rule: read("/etc", sdk.KindDir, sdk.SourceProtect), network: sdk.NetworkNone, want: "SANDBOX_UNAVAILABLE"},
	} {
		policy := sdk.Policy{Mode: sdk.WorkspaceWrite, Network: sdk.Network{Mode: tc.network},
			Rules: []sdk.Rule{{Path: "/w", Access: sdk.AccessWrite, Kind: sdk.KindDir}, tc.rule}}
		c, err := Confinement(policy, sdk.Confinement{Enforces: tc.enforces})
		got := fmt.Sprint(c.Gaps)
		if err != nil {
			got = string(sdk.CodeOf(err))
		}
		if got != tc.want {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
	}
}

func TestARefusalNamesTheSettingThatHides(t *testing.T) {
	for source, want := range map[sdk.Source]string{sdk.SourceHide: "policy's hide;", sdk.SourceSecret: "policy's hide_secrets;"} {
		policy := sdk.Policy{Rules: []sdk.Rule{{Path: "/h", Access: sdk.AccessHidden, Kind: sdk.KindDir, Source: source}}}
		if _, err := Confinement(policy, sdk.Confinement{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", source, err, want)
		}
	}
}
