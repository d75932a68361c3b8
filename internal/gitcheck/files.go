// Package gitcheck decides which changes to git's own files Cordon makes for a command whose policy denies them.
//
// The files stay protected or outside the writable folders, so the kernel refuses the command itself. Whoever
// acts on a decision must write the very bytes that were checked. This package only reads the disk.
package gitcheck

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Role is what a file is to git.
type Role int

// The roles. Zero is a file that Cordon does not change for a command.
const (
	// Config is a config or a config.worktree.
	Config Role = iota + 1
	// Pointer is the .git file of a submodule or a linked worktree.
	Pointer
	// BackPointer and CommonPointer are gitdir and commondir in a linked worktree's record.
	BackPointer
	CommonPointer
	// Head is the HEAD of another checkout of a shared git folder, which follows its branch to a new name.
	Head
	// Lent is a file in a shared git folder that commands may give any content, because it cannot make
	// git run a program.
	Lent
	// Generated is a hook that Husky writes again at each install. It can only be given the content that it has.
	Generated
)

// File is one of git's files, under a policy.
type File struct {
	Path string
	Role Role
	// Removable is for the files of a submodule's checkout or a worktree that commands may remove or move.
	Removable bool

	folder sdk.GitFolder
	policy sdk.Policy
	// opened is for a file that may be given any content.
	opened bool
	// tree is the lent folder that a lent path is or lies in, if there is one.
	tree string
}

// UserConfig is the name of the config in the home folder.
const UserConfig = ".gitconfig"

// Find returns what a canonical path is to git.
func Find(p sdk.Policy, path string) File {
	f := File{Path: path, policy: p}
	dir, name := filepath.Dir(path), filepath.Base(path)
	rule := p.Decide(path)
	// A setting of the user's, such as policy.protect, gives the rule another source.
	byDefault := rule.Source == sdk.SourceGit && rule.Kind != sdk.KindSymlink
	if byDefault && len(p.GitFolders) > 0 && strings.HasSuffix(dir, "/.husky/_") {
		f.Role = Generated
		return f
	}
	if config := strings.TrimSuffix(path, ".lock"); filepath.Base(config) == UserConfig && p.Decide(config).Access == sdk.AccessWrite {
		// The user has made the file writable, but git replaces it through a lock file in the home
		// folder, which is not writable.
		if config == path {
			f.Role, f.opened = Config, true
		} else if rule.Source == sdk.SourceDefault {
			f.Role = Lent
		}
		return f
	}
	for _, f.folder = range p.GitFolders {
		switch {
		case f.folder.Shared && rule.Source == sdk.SourceDefault:
			f.Role, f.tree = sharedRole(f.folder.Path, path)
		case f.folder.Shared && path == f.folder.Path+"/config" && rule.Access == sdk.AccessWrite:
			f.Role, f.opened = Config, true
		case f.folder.Shared || !byDefault || rule.Path != path:
		case name == ".git" && dir == f.folder.Checkout && dir != f.folder.Path && rule.Kind == sdk.KindFile:
			f.Role, f.Removable = Pointer, f.checkoutMayGo()
		case dir == f.folder.Path && isRecord(dir):
			f.Role, f.Removable = recordRoles[name], recordRoles[name] != 0 && f.checkoutMayGo()
		case dir == f.folder.Path && (name == "config" || name == "config.worktree"):
			f.Role = Config
		}
		if f.Role != 0 {
			break
		}
	}
	return f
}

// MayRemove reports whether the file at a canonical path is [File.Removable].
func MayRemove(p sdk.Policy, path string) bool {
	name := filepath.Base(path)
	return (name == ".git" || recordRoles[name] != 0) && Find(p, path).Removable
}

var recordRoles = map[string]Role{"gitdir": BackPointer, "commondir": CommonPointer, "config.worktree": Config}

func isRecord(gitDir string) bool { return filepath.Base(filepath.Dir(gitDir)) == "worktrees" }

// IsModule reports whether a git folder is one that another keeps for a submodule.
func IsModule(gitDir string) bool {
	for dir := gitDir; dir != filepath.Dir(dir) && filepath.Base(dir) != ".git"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Dir(dir) + "/HEAD"); err == nil && dir != gitDir && filepath.Base(dir) == "modules" {
			return true
		}
	}
	return false
}

// checkoutMayGo is false for the workspace's own checkout, and for one that lies where commands cannot write.
func (f File) checkoutMayGo() bool {
	checkout := f.folder.Checkout
	if sdk.Within(f.policy.Root, checkout) {
		return false
	}
	if checkout == "" || f.writable(checkout) {
		return true
	}
	_, err := os.Lstat(checkout)
	return os.IsNotExist(err)
}

func (f File) writable(path string) bool { return f.policy.Decide(path).Access == sdk.AccessWrite }

// lentNames are what git writes in the shared folder when it deletes a ref, deepens a
// clone or collects garbage in a linked worktree. None of them can make it run a program.
var lentNames = []string{
	"packed-refs", "packed-refs.lock", "packed-refs.new", "shallow", "shallow.lock", "shallow_*",
	"gc.pid", "gc.pid.lock", "gc.log", "gc.log.lock", "config.lock", "HEAD.lock",
	"info/exclude", "info/refs", "info/refs_*",
	"worktrees/*/HEAD.lock", "worktrees/*/logs/HEAD", "worktrees/*/logs/HEAD.lock",
}

// SharedFolders are where a linked worktree keeps objects, refs and logs in the main repository.
// Those that exist are writable, and the others are lent.
var SharedFolders = []string{"objects", "refs", "logs", "reftable", "lfs", "rr-cache"}

func sharedRole(shared, file string) (role Role, tree string) {
	rest, inside := strings.CutPrefix(file, shared+"/")
	top, _, _ := strings.Cut(rest, "/")
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, rest)
		return matched
	}
	switch {
	case !inside:
	case rest == "config":
		return Config, ""
	case rest == "HEAD", matches("worktrees/*/HEAD"):
		return Head, ""
	case slices.Contains(SharedFolders, top), rest == "info":
		return Lent, shared + "/" + top
	case slices.ContainsFunc(lentNames, matches):
		return Lent, ""
	}
	return 0, ""
}

// MayBeFolder reports whether a lent name is for a folder, or lies in a folder that is lent whole.
func (f File) MayBeFolder() bool { return f.tree != "" }

// MayBecome reports whether a lent name may be renamed to another. A folder cannot leave its tree, with the names in it.
func (f File) MayBecome(other File) bool {
	return f.Role == Lent && other.Role == Lent && f.tree == other.tree
}

// HoldsRecords reports whether dir is a shared git folder's "worktrees", or a record in that. Git removes them once they are empty.
func HoldsRecords(p sdk.Policy, dir string) bool {
	return slices.ContainsFunc(p.GitFolders, func(g sdk.GitFolder) bool {
		return g.Shared && (dir == g.Path+"/worktrees" || filepath.Dir(dir) == g.Path+"/worktrees")
	})
}

// Moved returns the folders as they are once the folder from has been renamed.
func Moved(folders []sdk.GitFolder, from, to string) []sdk.GitFolder {
	folders = slices.Clone(folders)
	for i, g := range folders {
		if sdk.Within(g.Checkout, from) {
			folders[i].Checkout = to + g.Checkout[len(from):]
		}
	}
	return folders
}
