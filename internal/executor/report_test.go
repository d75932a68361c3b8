//go:build unix

package executor

import (
	"fmt"
	"testing"

	"github.com/cordon/cordon/sdk"
)

func TestWhatOnlyTheWitnessGuardsIsAGapWithoutIt(t *testing.T) {
	policy := sdk.Policy{
		Mode: sdk.WorkspaceWrite, Root: "/w",
		Rules: []sdk.Rule{
			{Path: "/w", Access: sdk.AccessWrite, Kind: sdk.KindDir},
			{Path: "/w/.mcp.json", Access: sdk.AccessRead, Kind: sdk.KindMissing, Source: sdk.SourceAgent},
		},
		Network: sdk.Network{Mode: sdk.NetworkAllow, ClosedAbstractSockets: []string{"bus"}},
	}
	closed := sdk.Policy{Mode: sdk.ReadOnly, Network: sdk.Network{Mode: sdk.NetworkNone, ClosedSockets: []string{"/s"}}}
	open := sdk.Policy{Mode: sdk.ReadOnly, Network: sdk.Network{Mode: sdk.NetworkAllow, ClosedSockets: []string{"/s"}}}
	mounts := sdk.Confinement{Enforces: []sdk.Feature{sdk.FeatureProtect}}
	all := []sdk.Feature{sdk.FeatureProtectNames, sdk.FeatureClosedSockets, sdk.FeatureSpecialFiles}
	for _, tc := range []struct {
		policy    sdk.Policy
		runner    sdk.Confinement
		witnessed bool
		want      string
	}{
		{policy, sdk.Confinement{Enforces: all[1:2]}, true, "[]"},
		{policy, mounts, true, "[unix-sockets]"},
		{open, mounts, true, "[]"},
		{open, sdk.Confinement{}, true, "[unix-sockets]"},
		{closed, sdk.Confinement{}, true, "[]"},
		{policy, sdk.Confinement{}, false, "[protected-names special-files unix-sockets]"},
		{policy, sdk.Confinement{Enforces: all}, false, "[]"},
		{policy, sdk.Confinement{Enforces: all[1:], Gaps: []sdk.Gap{sdk.GapProtectedPaths}}, false, "[protected-paths]"},
		{policy, sdk.Confinement{Enforces: all[1:], Gaps: []sdk.Gap{sdk.GapProtectedNames}}, false, "[protected-names]"},
		{closed, sdk.Confinement{Enforces: all[2:]}, false, "[]"},
	} {
		if got := fmt.Sprint(newReport(tc.policy, tc.runner, tc.witnessed).Gaps); got != tc.want {
			t.Errorf("%+v, witnessed %v: %s, want %s", tc.runner, tc.witnessed, got, tc.want)
		}
	}
}
