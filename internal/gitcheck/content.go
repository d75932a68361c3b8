package gitcheck

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/gitconfig"
	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// MaxSize bounds a file that is checked.
const MaxSize = 1 << 20

// Check returns why the file's content may not change from before to after, or nil. A missing file is empty.
func (f File) Check(before, after string) error {
	switch {
	case before == after, f.Role == Lent, f.opened:
		return nil
	case f.Role == Config:
		return gitconfig.CheckChange(before, after, surroundings{f})
	case f.Role == Generated:
		return errors.New("the hook would change; only a write that leaves its content the same is allowed")
	case f.Role == Head && !f.followsRename(before, after):
		return errors.New("it belongs to another checkout, and may change only when that checkout's branch is renamed")
	case f.Role != Head && !f.leadsHome(after):
		return errors.New("it would lead git to another repository or checkout")
	}
	return nil
}

var onBranch = lazyre.New(`^ref: (refs/heads/[^\s]+)\n$`)

// maxPackedRefs is room for some three million refs.
const maxPackedRefs = 256 << 20

// followsRename reports whether a HEAD leaves a branch that has gone for another branch.
func (f File) followsRename(before, after string) bool {
	old := onBranch().FindStringSubmatch(before)
	if old == nil || !onBranch().MatchString(after) {
		return false
	}
	_, loose := os.Lstat(f.folder.Path + "/" + old[1])
	packed, err := regular.Read(f.folder.Path+"/packed-refs", maxPackedRefs)
	return isAbsent(loose) && (err == nil || isAbsent(err)) && !bytes.Contains(packed, []byte(" "+old[1]+"\n"))
}

// leadsHome reports whether the text of a pointer file names the repository or checkout that it should.
func (f File) leadsHome(text string) bool {
	dir := filepath.Dir(f.Path)
	switch f.Role {
	case Pointer:
		target, ok := gitconfig.Pointer(text)
		return ok && plainly(dir, target) == f.folder.Path
	case CommonPointer:
		return plainly(dir, gitconfig.Line(text)) == filepath.Dir(filepath.Dir(dir))
	case BackPointer:
		checkout, name := filepath.Split(plainly(dir, gitconfig.Line(text)))
		checkout = filepath.Clean(checkout)
		return name == ".git" && f.Removable && f.writable(checkout) && !sdk.Within(f.policy.Root, checkout)
	}
	return false
}

// plainly returns where a path leads from dir. It returns "" if the path takes a detour through another
// folder, where a command could later put a link.
func plainly(dir, path string) string {
	switch {
	case path != filepath.Clean(path):
		return ""
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(dir, path)
}

func readText(path string) (string, error) {
	text, err := regular.Read(path, MaxSize)
	if isAbsent(err) {
		return "", nil
	}
	return string(text), err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// surroundings are those of a config file.
type surroundings struct{ File }

func (s surroundings) MayCheckOutAt(path string) bool {
	gitDir := s.folder.Path
	if s.folder.Shared || !IsModule(gitDir) {
		return false
	}
	checkout := plainly(gitDir, path)
	if path == "" || checkout != "" && checkout == s.folder.Checkout {
		return true
	}
	// In another checkout, the scripts that the config names by relative paths would be the command's.
	pointer, _ := readText(checkout + "/.git")
	target, _ := gitconfig.Pointer(pointer)
	real, _ := filepath.EvalSymlinks(checkout)
	return sdk.Within(checkout, s.policy.Root) && real == checkout && plainly(checkout, target) == gitDir && quietConfig(gitDir+"/config")
}

func (s surroundings) QuietWorktreeConfigs() bool {
	records, err := os.ReadDir(s.folder.Path + "/worktrees")
	return (err == nil || isAbsent(err)) && quietConfig(s.folder.Path+"/config.worktree") &&
		!slices.ContainsFunc(records, func(record fs.DirEntry) bool {
			return !quietConfig(filepath.Join(s.folder.Path, "worktrees", record.Name(), "config.worktree"))
		})
}

// quietConfig reports whether a config file is missing, or makes git run only programs that the user asks for by name.
func quietConfig(path string) bool {
	text, err := readText(path)
	settings, understood := gitconfig.Parse(text)
	return err == nil && understood == len(text) && !slices.ContainsFunc(settings, func(s gitconfig.Setting) bool {
		return !s.Harmless() && s.Section != "alias" && !s.Is("core.worktree")
	})
}

// QuietRemote accepts a repository that runs nothing now, and that no command can arm unseen:
// it lies in the workspace, which is audited after each call, or where commands cannot write.
func (s surroundings) QuietRemote(address string) bool {
	if rest, inHome := strings.CutPrefix(address, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return false
		}
		address = home + "/" + rest
	}
	if !filepath.IsAbs(address) {
		start := s.folder.Checkout
		if start == "" {
			start = s.folder.Path
		}
		address = start + "/" + address
	}
	address = strings.TrimRight(address, "/")
	// Git tries these four, in this order.
	return !slices.ContainsFunc([]string{"/.git", "", ".git/.git", ".git"}, func(suffix string) bool { return !s.quietAt(address + suffix) })
}

// maxHops is enough for a .git file that names a worktree's record, which names the common folder.
const maxHops = 3

func (s surroundings) quietAt(path string) bool {
	for range maxHops {
		var known bool
		if path, known = locate(path); !known || !s.watched(path) {
			return false
		}
		text, err := readText(path)
		if target, points := gitconfig.Pointer(text); points {
			path = from(filepath.Dir(path), target)
			continue
		}
		if _, noHead := os.Lstat(path + "/HEAD"); err == nil || isAbsent(noHead) {
			return true
		}
		common, err := readText(path + "/commondir")
		if err != nil || !quietConfig(path+"/config.worktree") {
			return false
		}
		if common == "" {
			return quietConfig(path+"/config") && quietHooks(path+"/hooks")
		}
		path = from(path, gitconfig.Line(common))
	}
	return false
}

func (s surroundings) watched(path string) bool {
	rule := s.policy.Decide(path)
	return rule.Access != sdk.AccessHidden && (sdk.Within(path, s.policy.Root) || !rule.Access.Writable() || rule.Source == sdk.SourceGrant)
}

// from joins without cleaning, which would apply ".." before the links ahead of it.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// throughProcesses holds the folders whose links lead somewhere else for git than for Cordon.
var throughProcesses = safepath.New([]string{"/proc", "/dev/fd"})

// locate returns the canonical form of a path as far as it exists, and false if that cannot be known.
func locate(path string) (string, bool) {
	real, err := throughProcesses.Resolve(path)
	if !isAbsent(err) {
		return real, err == nil
	}
	dir, name := filepath.Split(path)
	if _, err := os.Lstat(path); err == nil || name == ".." || dir == "" {
		return "", false
	}
	real, known := locate("/" + strings.Trim(dir, "/"))
	return filepath.Join(real, name), known
}

// authorsHooks run only for somebody who works in the repository, and never for a fetch from it or a push to it.
var authorsHooks = []string{
	"applypatch-msg", "commit-msg", "post-applypatch", "post-checkout", "post-commit", "post-merge", "post-rewrite", "pre-applypatch",
	"pre-commit", "pre-merge-commit", "pre-push", "pre-rebase", "prepare-commit-msg",
}

func quietHooks(dir string) bool {
	hooks, err := os.ReadDir(dir)
	return (err == nil || isAbsent(err)) && !slices.ContainsFunc(hooks, func(hook fs.DirEntry) bool {
		// Git runs no hook with a dot in its name, such as a sample.
		return !strings.Contains(hook.Name(), ".") && !slices.Contains(authorsHooks, hook.Name())
	})
}
