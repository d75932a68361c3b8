package policy

import (
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/internal/gitconfig"
	"github.com/cordon/cordon/sdk"
)

// How far Cordon looks for linked worktrees in a workspace that belongs to no checkout.
const (
	maxWorktreeDepth   = 2
	maxWorktreeFolders = 128
	maxWorktreeEntries = 512
)

// grantGitFolders opens what git writes to when it works in the workspace, and that lies outside.
//
// A .git file is only a hint, since a command may have written it. What counts is the folder that it
// names: that must lie where no command could write, be reached through no link, and name the checkout in turn.
func (s *survey) grantGitFolders() {
	root := s.call.Root
	for last, top := "", root; top != last; last, top = top, parent(top) {
		if !s.isCheckout(top) {
			continue
		}
		// A repository of the whole home folder holds start-up files, and does not belong to this
		// project, so it is not opened.
		if top != root && holdsHome(top) {
			break
		}
		s.grantGitFolder(top)
		return
	}
	for _, top := range s.worktreesIn(root) {
		if s.grantGitFolder(top) {
			s.innerCheckouts = append(s.innerCheckouts, top)
		}
	}
}

func (s *survey) isCheckout(dir string) bool {
	return s.lstat(child(dir, ".git")).kind != sdk.KindMissing
}

// worktreesIn returns the folders near the top of root that have a .git file.
func (s *survey) worktreesIn(root string) (tops []string) {
	level, folders, listed := []string{root}, 0, 0
	for range maxWorktreeDepth {
		var next []string
		for _, dir := range level {
			if listed >= maxWorktreeEntries || folders == maxWorktreeFolders {
				break
			}
			entries, _ := list(dir)
			listed += len(entries)
			for _, e := range entries {
				if !e.IsDir() || folders == maxWorktreeFolders {
					continue
				}
				folders++
				switch sub := child(dir, e.Name()); s.lstat(child(sub, ".git")).kind {
				case sdk.KindFile:
					tops = append(tops, sub)
				case sdk.KindMissing:
					next = append(next, sub)
				}
			}
		}
		level = next
	}
	slices.Sort(tops)
	return tops
}

// grantGitFolder reports whether it opened anything for the checkout at top.
func (s *survey) grantGitFolder(top string) bool {
	dotGit := child(top, ".git")
	dir := s.trace(dotGit)
	if s.lstat(dotGit).kind == sdk.KindFile {
		target, ok := gitPointer(s.read(dotGit))
		if !ok {
			return false
		}
		dir = s.trace(from(top, target))
	}
	switch {
	case s.places.cover(dir.path), s.configuredAround(dir.path):
		return false
	case filepath.Base(parent(dir.path)) == "worktrees" && dir.path != dotGit:
		return s.grantWorktree(dir, dotGit)
	case !s.isGitFolder(dir):
		return false
	case dir.path == dotGit || gitcheck.IsModule(dir.path) && s.checksOutAt(dir.path, top):
		s.grantForGit(dir.path)
		return true
	}
	return false
}

func (s *survey) isGitFolder(dir route) bool {
	return dir.kind == sdk.KindDir && len(dir.links) == 0 &&
		s.lstat(child(dir.path, "objects")).kind == sdk.KindDir && s.lstat(child(dir.path, "HEAD")).kind == sdk.KindFile
}

// configuredAround reports whether policy.protect or policy.hide names a folder, or one that holds it.
func (s *survey) configuredAround(dir string) bool {
	return slices.ContainsFunc(slices.Concat(s.cfg.Protect, s.cfg.Hide), func(entry string) bool {
		return sdk.Within(dir, s.trace(from(s.call.Root, entry)).path)
	})
}

// checksOutAt reports whether a submodule's git folder names top as its checkout.
func (s *survey) checksOutAt(dir, top string) bool {
	return slices.ContainsFunc([]string{"config", "config.worktree"}, func(name string) bool {
		settings, _ := gitconfig.Parse(s.read(child(dir, name)))
		return slices.ContainsFunc(settings, func(setting gitconfig.Setting) bool {
			return setting.Is("core.worktree") && filepath.Clean(from(dir, setting.Value)) == top
		})
	})
}

func (s *survey) grantForGit(dir string) {
	s.claim(dir, sdk.KindDir, sdk.AccessWrite, sdk.SourceWorktree, rankGrant)
	s.places = s.places.with(dir)
}

// grantWorktree opens a linked worktree's record, and what it shares with the main checkout.
func (s *survey) grantWorktree(record route, pointer string) bool {
	common := parent(parent(record.path))
	if !s.pointsBack(record, pointer) || s.lstat(child(common, "objects")).kind == sdk.KindMissing {
		s.note("%s names %s, which does not record this folder as its worktree, so commits will be denied; "+
			"if the folder was moved, run `git worktree repair` in it, outside the sandbox", pointer, record.path)
		return false
	}
	s.grantForGit(record.path)
	for _, name := range gitcheck.SharedFolders {
		if dir := child(common, name); s.lstat(dir).kind == sdk.KindDir && !s.configuredAround(dir) {
			s.grantForGit(dir)
		}
	}
	s.gitFolders = append(s.gitFolders, sdk.GitFolder{Path: common, Checkout: parent(pointer), Shared: true})
	return true
}

func (s *survey) pointsBack(record route, pointer string) bool {
	back := child(record.path, "gitdir")
	if record.kind != sdk.KindDir || len(record.links) > 0 || s.lstat(back).kind != sdk.KindFile || s.places.cover(back) {
		return false
	}
	// The path is compared as text. If it were resolved, a link left in an old worktree's place could
	// claim that worktree's record.
	return filepath.Clean(from(record.path, gitLine(s.read(back)))) == pointer
}

// usableGitFolders returns those in which the finished rules let git work.
func (s *survey) usableGitFolders(p sdk.Policy) []sdk.GitFolder {
	decide := p.Decide
	if len(s.gitFolders) > len(gitcheck.SharedFolders) {
		decide = p.Decider()
	}
	return slices.DeleteFunc(s.gitFolders, func(g sdk.GitFolder) bool {
		writable := decide(g.Path).Access == sdk.AccessWrite
		if !g.Shared {
			return !writable
		}
		// No rule is kept for a path that is not writable anyway, so the shell could not know of one.
		restricted := slices.ContainsFunc(s.claims, func(c claim) bool {
			return c.rank >= rankProtect && !c.Access.Writable() && (sdk.Within(c.Path, g.Path) || sdk.Within(g.Path, c.Path))
		})
		return writable || restricted || decide(child(g.Path, "objects")).Access != sdk.AccessWrite
	})
}
