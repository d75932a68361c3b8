package policy

import "github.com/cordon/cordon/sdk"

// uncoverReadable claims the entries of policy.readable. Such a claim counts only inside a hidden folder.
func (s *survey) uncoverReadable() {
	for _, entry := range s.cfg.Readable {
		r, ok := s.trusted(from(s.call.Root, entry))
		// The snapshots are never uncovered, because they may hold a copy of any hidden file.
		if !ok || s.host.StateDir != "" && sdk.Within(r.path, s.trace(SnapshotDir(s.host.StateDir)).path) {
			continue
		}
		// A link that stayed hidden could not be followed.
		for _, link := range r.links {
			s.uncoverName(link, sdk.KindSymlink, sdk.SourceReadable)
		}
		s.uncoverName(r.path, r.kind, sdk.SourceReadable)
		s.readable = append(s.readable, r.path)
	}
}

func (s *survey) uncoverName(path string, kind sdk.Kind, source sdk.Source) {
	rule := sdk.Rule{Path: path, Access: sdk.AccessRead, Kind: kind, Source: source}
	s.claims = append(s.claims, claim{Rule: rule, rank: rankReadable, unlinked: true})
}
