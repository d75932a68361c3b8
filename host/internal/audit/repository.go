package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/gitfiles"
	"github.com/cordon/cordon/internal/gitconfig"
	"github.com/cordon/cordon/internal/lazyre"
)

// repository is a git folder as seen from one checkout, on which relative settings depend.
type repository struct {
	gitDir, common string
	// checkout is empty for a git folder that is used by itself.
	checkout string
}

// workdir is where git runs hooks and other programs.
func (r repository) workdir() string { return cmp.Or(r.checkout, r.gitDir) }

// checkout looks at the repository whose working tree is the canonical dir, if there is one.
func (s *survey) checkout(dir string) {
	if dir != "" && dir != unknowable && s.first("checkout", dir, "") {
		s.gitDir(s.gitDirOf(dir), dir)
	}
}

// gitDirOf returns where dir's .git leads, or "".
func (s *survey) gitDirOf(dir string) string {
	path, info := s.follow(dir, ".git")
	if path == "" || info.IsDir() {
		return path
	}
	return s.pointedAt(path, filepath.Join(dir, ".git"), pointerTarget)
}

func pointerTarget(text string) string {
	if target, ok := gitconfig.Pointer(text); ok {
		return target
	}
	return ""
}

// pointedAt returns the folder that a one-line file names, from the folder in which git found it as name.
func (s *survey) pointedAt(file, name string, parse func(string) string) string {
	text, _, err := s.read(file)
	if err != nil {
		return s.lead(name, unknowable)
	}
	target := parse(string(text))
	if target == "" {
		return ""
	}
	// Git does not expand a ~ here.
	if !filepath.IsAbs(target) {
		target = filepath.Dir(name) + "/" + target
	}
	return s.lead(name, s.resolve("/", target))
}

// bare looks at a folder that git would take for a git folder, if it is one.
func (s *survey) bare(dir string) {
	has := func(name string) bool { return s.has(filepath.Join(dir, name)) }
	if dir != "" && has("HEAD") && (has("commondir") || has("objects") && has("refs")) {
		s.gitDir(dir, "")
	}
}

func (s *survey) gitDir(dir, checkout string) {
	if dir == "" || dir == unknowable || !s.first("repository", dir, checkout) {
		return
	}
	r := repository{gitDir: dir, common: dir, checkout: checkout}
	if file, _ := s.follow(dir, "commondir"); file != "" {
		r.common = cmp.Or(s.pointedAt(file, filepath.Join(dir, "commondir"), gitconfig.Line), dir)
	}
	own := s.configIn(r.common, "config", r)
	for _, file := range append(s.userConfigs(), own, s.configIn(dir, "config.worktree", r)) {
		s.apply(file, r)
	}
	// Git still reads remotes from the last two, its oldest way of naming them.
	for name, what := range map[string]string{"hooks": "a hook", "remotes": "a remote", "branches": "a remote"} {
		s.hooksAt(filepath.Join(r.common, name), what)
	}
	s.nested(filepath.Join(dir, "modules"), 0, maxNameDepth)
	s.nested(filepath.Join(dir, "worktrees"), 0, 1)
	if checkout != "" {
		s.index(r, own)
	}
}

// maxNameDepth is as many folders as a path can have. A submodule's git folder lies as deep as its name has slashes.
const maxNameDepth = 2048

// nested looks at the git folders that another one keeps at path and below, from one depth down to another.
// The tree has not seen those that lie behind a link, or outside the workspace.
func (s *survey) nested(path string, depth, deepest int) {
	if s.isLink(path) {
		target := s.resolve("/", path)
		if !s.mayLead(path, target) {
			s.threaten(threat{path: path, what: "a link to git folders that cannot be checked", anyName: true})
			return
		}
		path = target
	}
	if path == "" || path == unknowable {
		return
	}
	info, err := s.lstat(path)
	if err != nil {
		s.fail(path, err)
	}
	if err != nil || !info.IsDir() || !s.first("nested", path, fmt.Sprint(depth == 0, deepest)) {
		return
	}
	s.bare(path)
	// Git refuses a submodule whose name leads into the git folder of another.
	if depth == deepest || depth > 0 && s.surelyGitDir(path) {
		return
	}
	entries, err := s.list(path, s.reach)
	if err != nil {
		s.fail(path, err)
	}
	for _, entry := range entries {
		if entry.IsDir() || entry.Type() == fs.ModeSymlink {
			s.nested(filepath.Join(path, entry.Name()), depth+1, deepest)
		}
	}
}

// validHead matches a HEAD that every git accepts.
var validHead = lazyre.New(`^(ref: refs/|[0-9a-f]{40}\n)`)

// surelyGitDir reports whether every git takes a folder for a git folder.
func (s *survey) surelyGitDir(dir string) bool {
	for _, name := range []string{"objects", "refs"} {
		if info, err := s.lstat(filepath.Join(dir, name)); err != nil || !info.IsDir() || info.Mode()&0o100 == 0 {
			return false
		}
	}
	head, _, _ := s.read(filepath.Join(dir, "HEAD"))
	return validHead().Match(head) && !s.has(filepath.Join(dir, "commondir"))
}

// hooksAt is [survey.hooks] for a folder that may be missing, or a link.
func (s *survey) hooksAt(path, what string) {
	info, err := s.lstat(path)
	switch {
	case err != nil:
		s.fail(path, err)
	case info.IsDir():
		s.hooks(path, what)
	case info.Mode().Type() == fs.ModeSymlink && s.linkStays(path, what):
		s.hooks(s.resolve("/", path), what)
	}
}

// apply follows the settings of a file to whatever else git would read or run for a repository.
func (s *survey) apply(file *config, r repository) {
	if file == nil || !s.first("config "+r.checkout, file.name, r.gitDir) {
		return
	}
	for _, setting := range file.settings {
		switch remote, local := setting.LocalRemote(); {
		case setting.Includes():
			path := s.absolute(filepath.Dir(file.name), setting.Value)
			if dir := s.resolve("/", filepath.Dir(path)); dir != "" {
				s.apply(s.configIn(dir, filepath.Base(path), r), r)
			}
		case setting.Is("core.hookspath"):
			dir := s.resolve(r.workdir(), setting.Value)
			s.hooks(dir, "a hook")
			if scripts, husky := gitfiles.HuskyScripts(dir); husky && !s.reach.lifted(dir) {
				s.hooks(scripts, "a hook")
			}
		case setting.Is("core.worktree"):
			if dir := s.resolve(r.gitDir, setting.Value); dir != "" && dir != unknowable {
				s.gitDir(r.gitDir, dir)
			}
		case setting.Is("submodule.*.gitdir"):
			s.gitDir(s.resolve(r.workdir(), setting.Value), "")
		case local:
			for _, dir := range s.remoteDirs(r, remote) {
				s.remote(dir)
			}
		case setting.Section != "alias":
			// An alias runs only when the user asks for it by name, as a Makefile's target does.
			s.scripts(setting, r)
		}
	}
}

// remote looks at a checkout, a git folder, or a file that points to one.
func (s *survey) remote(path string) {
	if text, _, err := s.read(path); err != nil {
		s.checkout(path)
		s.bare(path)
	} else if _, points := gitconfig.Pointer(string(text)); points {
		s.gitDir(s.pointedAt(path, path, pointerTarget), "")
	}
}

// remoteDirs returns the places in which git looks for a repository that an address names.
func (s *survey) remoteDirs(r repository, address string) (dirs []string) {
	for _, suffix := range []string{"", ".git"} {
		if dir := s.resolve(r.workdir(), strings.TrimRight(address, "/")+suffix); dir != "" {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (s *survey) scripts(setting gitconfig.Setting, r repository) {
	words := gitfiles.Commands{}.Scripts(setting, func(word string) gitfiles.Node {
		path, _ := s.canonical(s.absolute(r.workdir(), word))
		if path == "" {
			return gitfiles.Missing
		}
		info, err := s.lstat(path)
		if err != nil {
			return gitfiles.Missing
		}
		return gitfiles.NodeOf(info.Mode())
	})
	for _, word := range words {
		path, what := s.absolute(r.workdir(), word), "the script of "+setting.Name()
		if dir := s.resolve("/", filepath.Dir(path)); dir != "" {
			if path = filepath.Join(dir, filepath.Base(path)); !s.isLink(path) || s.linkStays(path, what) {
				s.script(s.resolve("/", path), what)
			}
		}
	}
}

// maxIndex is several times the index of the largest public repositories.
const maxIndex = 512 << 20

// indexCache holds, by path, what each index had in it when it had a stamp.
type indexCache map[string]indexFacts

type indexFacts struct {
	stamp    filestat.Stamp
	hashSize int
	gitlinks []string
	forged   bool
}

// index looks at the nested repositories that `git status` would enter.
func (s *survey) index(r repository, own *config) {
	hashSize := gitfiles.SHA1Size
	if own.value("extensions.objectformat") == "sha256" {
		hashSize = gitfiles.SHA256Size
	}
	names := []string{"index"}
	entries, _ := s.list(r.gitDir, s.reach)
	for _, entry := range entries {
		if strings.HasPrefix(strings.ToLower(entry.Name()), "sharedindex.") && !inert(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	for _, name := range names {
		path, info := s.follow(r.gitDir, name)
		if path == "" {
			continue
		}
		facts, err := s.indexes.read(path, info, hashSize)
		if filestat.InMemory(path) {
			delete(s.indexes, path)
			s.doubtful = true
		}
		if err != nil {
			s.fail(path, err)
		}
		if facts.forged && !s.allows(path, "index", fmt.Sprint(facts.stamp)) {
			s.threaten(threat{path: path, what: "a forged index, which `git reset` rebuilds"})
		}
		for _, gitlink := range facts.gitlinks {
			s.checkout(s.resolve("/", r.checkout+"/"+gitlink))
		}
	}
}

func (c indexCache) read(path string, info fs.FileInfo, hashSize int) (indexFacts, error) {
	facts := indexFacts{stamp: filestat.StampOf(info), hashSize: hashSize}
	if known, ok := c[path]; ok && known.stamp == facts.stamp && known.hashSize == hashSize {
		return known, nil
	}
	delete(c, path)
	reliable := facts.stamp.Reliable()
	data, err := read(path, info, maxIndex)
	if err != nil {
		return facts, err
	}
	facts.gitlinks, err = gitfiles.Gitlinks(data, hashSize)
	if facts.forged = errors.Is(err, gitfiles.ErrForgedIndex); reliable {
		c[path] = facts
	}
	return facts, nil
}
