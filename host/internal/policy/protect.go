package policy

import (
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/sdk"
)

// restrict claims a path, and every link on the way to it: replacing one would aim the name elsewhere.
func (s *survey) restrict(path string, access sdk.Access, source sdk.Source, rank rank) route {
	r := s.trace(path)
	s.pin(r, access, source, rank)
	if r.kind != sdk.KindSymlink {
		s.claim(r.path, r.kind, access, source, rank)
	}
	return r
}

// pin claims what decides where a route leads.
func (s *survey) pin(r route, access sdk.Access, source sdk.Source, rank rank) {
	for _, link := range r.links {
		s.claim(link, sdk.KindSymlink, sdk.AccessRead, source, rank)
	}
	// A command can take the permissions off a folder in one call, and put them back in the next. So a
	// folder that cannot be searched is restricted whole, with whatever it holds.
	if r.barred != "" && s.places.cover(r.barred) {
		s.claim(r.barred, sdk.KindDir, access, source, max(rank, rankProtect))
		s.note("%s cannot be searched, so all of it is closed to commands; restore its permissions", r.barred)
	}
}

// protectControls protects Cordon's own files, which no setting can make writable.
func (s *survey) protectControls() {
	always := func(source sdk.Source, paths ...string) {
		for _, path := range paths {
			if filepath.IsAbs(path) {
				s.restrict(path, sdk.AccessRead, source, rankAlways)
			}
		}
	}
	s.makeHiddenFolders()
	first := len(s.claims)
	always(sdk.SourceState, s.host.StateDir)
	for i := first; i < len(s.claims); i++ {
		s.claims[i].Vital = s.call.Stored
	}
	always(sdk.SourceState, CacheDir(s.host.StateDir, s.host.Environ))
	s.protectSnapshots()
	always(sdk.SourceConfig, s.host.ConfigDir, s.host.ConfigFile)
	always(sdk.SourceProgram, s.host.Programs...)
	for _, program := range s.call.Programs {
		always(sdk.SourceProgram, from(s.call.Root, program))
	}
}

func (s *survey) protectConfigured() {
	for _, entry := range s.cfg.Protect {
		// A pattern's own text is claimed as a name too, which keeps a link from taking the place of a folder that it starts with.
		s.restrict(from(s.call.Root, entry), sdk.AccessRead, sdk.SourceProtect, rankProtect)
	}
	for _, entry := range s.cfg.Hide {
		if !IsPattern(entry) {
			s.restrict(from(s.call.Root, entry), sdk.AccessHidden, sdk.SourceHide, rankHide)
		}
	}
}

// protectDefaults claims what would run code later, outside the sandbox, in the
// workspace and in each writable or granted folder that is a repository.
func (s *survey) protectDefaults() {
	if !s.writes() {
		return
	}
	s.protectAgentFiles(s.call.Root)
	dirs := append([]string{s.call.Root}, s.innerCheckouts...)
	for _, entry := range s.cfg.Writable {
		r := s.trace(from(s.call.Root, entry))
		if r.kind != sdk.KindDir || r.path == s.call.Root {
			continue
		}
		if s.lstat(child(r.path, ".git")).kind != sdk.KindMissing {
			s.protectAgentFiles(r.path)
		}
		dirs = append(dirs, r.path)
	}
	s.protectRepositories(append(dirs, s.protectAgentsAroundGrants()...))
}

// byDefault protects a path unless policy.writable names it.
func (s *survey) byDefault(path string, source sdk.Source) route {
	if s.lifted(path) {
		return s.trace(path)
	}
	return s.restrict(path, sdk.AccessRead, source, rankDefault)
}

// lifted compares names as written. Those that match only once resolved are decided by rank.
func (s *survey) lifted(path string) bool {
	return slices.ContainsFunc(s.cfg.Writable, func(entry string) bool {
		return filepath.Base(entry) == filepath.Base(path) && filepath.Clean(from(s.call.Root, entry)) == path
	})
}

// children lists a folder that holds protected files. One that cannot be listed whole is protected whole.
func (s *survey) children(path string, source sdk.Source) (route, []string) {
	dir := s.trace(path)
	s.pin(dir, sdk.AccessRead, source, rankDefault)
	if dir.kind != sdk.KindDir {
		return dir, nil
	}
	entries, complete := s.list(dir.path)
	if !complete {
		s.closeWhole(dir.path, source)
		return dir, nil
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	slices.Sort(names)
	return dir, names
}

func (s *survey) closeWhole(dir string, source sdk.Source) {
	if s.places.cover(dir) {
		s.claim(dir, sdk.KindDir, sdk.AccessRead, source, rankDefault)
		s.note("%s cannot be listed or holds too much to check, so all of it is read-only; restore its permissions or clear it out", dir)
	}
}
