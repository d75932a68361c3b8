package policy

import (
	"path/filepath"

	"github.com/cordon/cordon/sdk"
)

// SnapshotDir is the folder that holds the snapshots of every workspace.
func SnapshotDir(stateDir string) string { return filepath.Join(stateDir, "snapshots") }

// protectSnapshots claims the snapshots' folder. Another deployment may have copied there what this one hides, so it is
// hidden whenever anything is. Otherwise the rule only protects it, and runners that can hide it at no cost do so.
func (s *survey) protectSnapshots() {
	if !filepath.IsAbs(s.host.StateDir) {
		return
	}
	rule := sdk.Rule{Access: sdk.AccessRead, Kind: sdk.KindDir, Source: sdk.SourceSnapshots}
	if s.cfg.Hides() {
		rule.Access = sdk.AccessHidden
	}
	if r := s.trace(SnapshotDir(s.host.StateDir)); r.kind == sdk.KindDir {
		rule.Path = r.path
		s.claims = append(s.claims, claim{Rule: rule, rank: rankAlways, unlinked: true})
	}
}
