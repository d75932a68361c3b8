package policy

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/gitfiles"
	"github.com/cordon/cordon/internal/gitconfig"
	"github.com/cordon/cordon/sdk"
)

// maxGitFolders bounds the search of one modules folder, and maxGitSettings what one config file can make protected.
const (
	maxGitFolders  = 1024
	maxGitSettings = 1024
)

// gitSurvey finds what makes git run code. It only ever protects, so it can
// follow whatever the files say, although a command may have written them.
type gitSurvey struct {
	*survey
	visited map[gitVisit]bool
	configs map[string][]gitconfig.Setting
	// The user's config files apply to every git folder, so what they take to read and claim is kept.
	userConfigs []string
	commands    gitfiles.Commands
	protected   map[string]route
	// checkouts holds the checkout of each git folder that was found, or "".
	checkouts map[string]string
}

// gitVisit is a git folder or a config file as seen from one checkout, on which relative settings depend.
type gitVisit struct{ path, checkout string }

func newGitSurvey(s *survey) *gitSurvey {
	return &gitSurvey{
		survey: s, visited: map[gitVisit]bool{}, configs: map[string][]gitconfig.Setting{},
		userConfigs: gitfiles.UserConfigs(s.Getenv), commands: gitfiles.Commands{}, protected: map[string]route{},
		checkouts: map[string]string{},
	}
}

func (g *gitSurvey) first(path, checkout string) bool {
	visit := gitVisit{path, checkout}
	seen := g.visited[visit]
	g.visited[visit] = true
	return !seen
}

func (g *gitSurvey) protect(path string) route {
	r, done := g.protected[path]
	if !done {
		r = g.byDefault(path, sdk.SourceGit)
		g.protected[path] = r
	}
	return r
}

// around protects the repositories that dir is or lies in. It does not stop at
// the nearest, which a command could have made to cut the search short.
func (g *gitSurvey) around(dir string) {
	if g.lstat(child(dir, "objects")).kind == sdk.KindDir && g.lstat(child(dir, "refs")).kind == sdk.KindDir &&
		g.lstat(child(dir, "HEAD")).kind == sdk.KindFile {
		g.gitDir(dir, dir)
	}
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		g.checkout(dir)
	}
}

// checkout protects the repository whose working tree is the canonical dir, if there is one.
func (g *gitSurvey) checkout(dir string) {
	dotGit := child(dir, ".git")
	if e := g.lstat(dotGit); (e.kind == sdk.KindMissing && !e.barred) || !g.first(dotGit, "") {
		return
	}
	// If a command damaged its .git, git would take a checkout that has a HEAD file for a git folder,
	// and read a config from it.
	if head := child(dir, "HEAD"); g.lstat(head).kind == sdk.KindMissing {
		g.protect(head)
	}
	r := g.trace(dotGit)
	if r.kind == sdk.KindDir {
		g.own(dotGit, dir)
	} else {
		g.protect(dotGit)
		if target, ok := gitPointer(g.read(dotGit)); ok {
			g.own(from(dir, target), dir)
		}
	}
	// Submodules that keep their own git folder are recorded nowhere else.
	for _, setting := range g.settings(child(dir, ".gitmodules")) {
		if setting.Is("submodule.*.path") {
			g.checkoutAt(child(dir, setting.Value))
		}
	}
}

// own protects the git folder that a checkout's .git leads to.
func (g *gitSurvey) own(path, checkout string) {
	if dir := g.trace(path); dir.kind == sdk.KindDir && g.checkouts[dir.path] == "" {
		g.checkouts[dir.path] = checkout
	}
	g.gitDir(path, checkout)
}

func (g *gitSurvey) checkoutAt(path string) {
	r := g.trace(path)
	if r.kind == sdk.KindDir || r.barred != "" {
		g.pin(r, sdk.AccessRead, sdk.SourceGit, rankDefault)
	}
	if r.kind == sdk.KindDir {
		g.checkout(r.path)
	}
}

// gitDir protects a git folder. Its checkout is empty when only the folder's own config can tell.
func (g *gitSurvey) gitDir(path, checkout string) {
	r := g.trace(path)
	g.pin(r, sdk.AccessRead, sdk.SourceGit, rankDefault)
	dir := r.path
	if r.kind == sdk.KindSymlink || !g.first(dir, checkout) {
		return
	}
	if _, known := g.checkouts[dir]; !known && r.kind == sdk.KindDir {
		g.checkouts[dir] = ""
	}
	g.protect(child(dir, "commondir"))
	g.config(child(dir, "config.worktree"), dir, checkout)
	g.modules(child(dir, "modules"))
	common := gitLine(g.read(child(dir, "commondir")))
	if common != "" {
		g.gitDir(from(dir, common), checkout)
	}
	if filepath.Base(filepath.Dir(dir)) == "worktrees" {
		g.protect(child(dir, "gitdir"))
		if common != "" {
			// Git takes these from the common folder alone, for as long as commondir is there.
			g.protect(child(dir, "config"))
			g.protect(child(dir, "hooks"))
			return
		}
	}
	g.hooks(child(dir, "hooks"))
	g.config(child(dir, "config"), dir, checkout)
	for _, file := range g.userConfigs {
		g.config(file, dir, checkout)
	}
	if g.first(child(dir, "worktrees"), "") {
		g.worktrees(child(dir, "worktrees"))
	}
}

func (g *gitSurvey) worktrees(path string) {
	if !g.places.cover(path) {
		return
	}
	dir, names := g.children(path, sdk.SourceGit)
	for _, name := range names {
		record := child(dir.path, name)
		if g.lstat(record).kind == sdk.KindFile {
			continue
		}
		g.gitDir(record, "")
		if pointer := gitLine(g.read(child(record, "gitdir"))); pointer != "" {
			r := g.trace(filepath.Dir(from(record, pointer)))
			g.checkouts[record] = r.path
			if g.places.cover(r.path) {
				g.checkoutAt(r.path)
			}
		}
	}
}

// modules finds submodules' git folders, which lie as deep as their names have slashes.
func (g *gitSurvey) modules(path string) {
	if g.lstat(path).kind == sdk.KindMissing || !g.first(path, "") {
		return
	}
	queue := []string{path}
	for i := 0; i < len(queue); i++ {
		if len(queue) > maxGitFolders {
			g.closeWhole(g.trace(path).path, sdk.SourceGit)
			return
		}
		dir, names := g.children(queue[i], sdk.SourceGit)
		for _, name := range names {
			switch sub := child(dir.path, name); {
			case g.lstat(sub).kind == sdk.KindFile:
			case g.lstat(sub).kind == sdk.KindSymlink || g.trace(child(sub, "config")).kind == sdk.KindFile:
				g.gitDir(sub, "")
			default:
				queue = append(queue, sub)
			}
		}
	}
}

// hooks protects a hooks folder, and the scripts that links in it lead to.
func (g *gitSurvey) hooks(path string) {
	if g.lifted(path) {
		return
	}
	dir := g.protect(path)
	if dir.kind != sdk.KindDir || !g.first(dir.path, "hooks") {
		return
	}
	entries, complete := g.list(dir.path)
	g.lstat(dir.path).samplesOnly = complete && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".sample") })
	for _, e := range entries {
		if e.Type()&fs.ModeSymlink != 0 {
			g.protect(child(dir.path, e.Name()))
		}
	}
}

// config protects a config file and what it points git at. Conditional includes all count.
func (g *gitSurvey) config(path, gitDir, checkout string) {
	file := g.protect(path)
	if file.kind != sdk.KindFile || !g.first(file.path, gitDir+"\x00"+checkout) {
		return
	}
	for _, s := range g.settings(file.path) {
		value := g.env.expandHome(s.Value)
		switch {
		case s.Is("submodule.*.url"):
			// These submodules are named in the protected config, so they count whatever a command did
			// to .gitmodules or under modules.
			if module := child(child(gitDir, "modules"), s.Subsection); g.trace(module).kind == sdk.KindDir {
				g.gitDir(module, "")
			}
			if checkout != "" {
				g.checkoutAt(child(checkout, s.Subsection))
			}
		case s.Includes():
			g.config(from(filepath.Dir(path), value), gitDir, checkout)
		case s.Is("core.worktree"):
			g.checkoutAt(from(gitDir, value))
		case !s.Is("core.hookspath"):
			g.scripts(s, checkout)
		case checkout != "" || filepath.IsAbs(value):
			dir := strings.TrimRight(from(checkout, value), "/")
			g.hooks(dir)
			if scripts, husky := gitfiles.HuskyScripts(dir); husky && !g.lifted(dir) {
				g.protect(scripts)
			}
		}
	}
}

// scripts protects the files that a setting would have git run.
func (g *gitSurvey) scripts(s gitconfig.Setting, checkout string) {
	locate := func(word string) string {
		if word = g.env.expandHome(word); nameable(word) && (checkout != "" || filepath.IsAbs(word)) {
			return from(checkout, word)
		}
		return ""
	}
	for _, word := range g.commands.Scripts(s, func(word string) gitfiles.Node {
		path := locate(word)
		if path == "" {
			return gitfiles.Other
		}
		if r := g.trace(path); r.exists() {
			return gitfiles.NodeOf(r.mode)
		}
		return gitfiles.Missing
	}) {
		g.protect(locate(word))
	}
}

// settings returns those of a file that may lead to another file.
func (g *gitSurvey) settings(path string) []gitconfig.Setting {
	settings, ok := g.configs[path]
	if !ok {
		settings, _ = gitconfig.Parse(g.read(path))
		settings = slices.DeleteFunc(settings, func(s gitconfig.Setting) bool {
			return !nameable(s.Value) || s.Harmless() && !s.Is("submodule.*.url") && !s.Is("submodule.*.path")
		})
		settings = settings[:min(len(settings), maxGitSettings)]
		g.configs[path] = settings
	}
	return settings
}

// gitLine returns the path in one of git's one-line files, or "".
func gitLine(text string) string {
	if path := gitconfig.Line(text); nameable(path) {
		return path
	}
	return ""
}

// gitPointer returns the git folder that the text of a .git file names.
func gitPointer(text string) (string, bool) {
	path, ok := gitconfig.Pointer(text)
	return path, ok && nameable(path)
}

// nameable reports whether the kernel would accept path.
func nameable(path string) bool {
	return path != "" && len(path) < maxPath && !strings.ContainsRune(path, 0)
}
