package witness

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/internal/gitindex"
	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/sdk"
)

// Git takes a hidden file for changed, and the files of a hidden folder for deleted. So the witness
// hands it an index in which they have the skip-worktree bit, and a list of excluded names that has
// them too. It takes the bit out of each index that git saves. This only keeps git working, and
// protects nothing: the runner keeps the files closed either way.

// maxGitFile is far more than the index of a million files.
const maxGitFile = 512 << 20

// hiddenFromGit answers a permitted call if it is git's, and is about one of those two files.
func (c call) hiddenFromGit(asked denial.Call) answer {
	path := asked.Target.Path
	reads := asked.Op == sdk.OpRead && !asked.Write && !asked.Create && !asked.Truncate && !asked.Directory
	index, exclude := filepath.Base(path) == "index", strings.HasSuffix(path, "/info/exclude")
	saves := index && asked.Op == sdk.OpRename && asked.Source.Path == path+".lock"
	if !saves && (!reads || !index && !exclude) {
		return proceed
	}
	co := c.checkout()
	switch {
	case len(co.hidden) == 0:
		return proceed
	case saves:
		return c.saveIndex(co, path)
	case index:
		c.ensureExclude(co)
		return c.substitute(path, func(content []byte) []byte {
			return gitindex.Skip(content, func(name []byte, skipped bool) bool { return skipped || co.hides(name) })
		})
	}
	return c.substitute(path, co.exclude)
}

// checksOutHidden reports whether git is creating a hidden file anew. Outside the sandbox git would
// have removed the old file first, but here it could not see that file.
func (c call) checksOutHidden(asked denial.Call) bool {
	return (asked.Create || asked.Op == sdk.OpSymlink) && c.judge.Policy.Decide(asked.Target.Path).Access == sdk.AccessHidden &&
		slices.Contains(updateCheckouts, c.gitSubcommand())
}

// checkout is a working tree, with the paths in it that rules hide, each relative to its top.
type checkout struct {
	top    string
	policy sdk.Policy
	hidden []string
}

// checkout is zero unless the caller is git, which moves to the top of its working tree before it reads the index.
func (c call) checkout() checkout {
	cwd, err := c.descriptor(unix.AT_FDCWD)
	if name, _, _ := strings.Cut(filepath.Base(c.program()), "-"); name != "git" || err != nil {
		return checkout{}
	}
	co := checkout{top: cwd.Path, policy: c.rules.For(cwd.Path)}
	for _, r := range co.policy.Rules {
		if name, inside := strings.CutPrefix(r.Path, co.top+"/"); inside && r.Access == sdk.AccessHidden {
			co.hidden = append(co.hidden, name)
		}
	}
	return co
}

func (co checkout) hides(name []byte) bool {
	return slices.ContainsFunc(co.hidden, func(hidden string) bool { return bytes.HasPrefix(name, []byte(hidden)) }) &&
		co.policy.Decide(co.top+"/"+string(name)).Access == sdk.AccessHidden
}

var literalPattern = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// exclude adds a pattern for each hidden path, except for a folder in which a rule uncovers something.
func (co checkout) exclude(patterns []byte) []byte {
	for _, name := range co.hidden {
		uncovers := func(r sdk.Rule) bool { return r.Access != sdk.AccessHidden && sdk.Within(r.Path, co.top+"/"+name) }
		if !slices.ContainsFunc(co.policy.Rules, uncovers) {
			patterns = append(patterns, "\n/"+literalPattern.Replace(name)+"\n"...)
		}
	}
	return patterns
}

// ensureExclude gives a repository an empty list of excluded names if it has none, since git opens only one that exists.
func (c call) ensureExclude(co checkout) {
	path := co.top + "/.git/info/exclude"
	if _, err := os.Lstat(path); !errors.Is(err, unix.ENOENT) || !nameIsWritable(co.policy, path) || !nameIsWritable(co.policy, filepath.Dir(path)) {
		return
	}
	_ = c.asCaller(func() error {
		_ = inFolder(filepath.Dir(path), func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o777) })
		file, err := openRegular(path, unix.O_WRONLY|exclusive)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

// cleansOnlyUnignored reports whether the caller is git clean, which lists even the excluded folders that it is to leave alone.
func (c call) cleansOnlyUnignored() bool {
	return c.gitSubcommand() == "clean" && !slices.ContainsFunc(c.invocation().Args, cleansIgnored().MatchString)
}

var cleansIgnored = lazyre.New(`^-[a-z]*[xX]`)

// substitute answers an open with a changed copy of the file, unless change returns nil.
func (c call) substitute(path string, change func([]byte) []byte) answer {
	original, err := c.load(path, os.O_RDONLY)
	if err != nil {
		return proceed
	}
	defer original.close()
	content := change(original.content)
	if content == nil {
		return proceed
	}
	if handed := c.handCopy(path, content, original.modified, unix.O_CLOEXEC); handed.errno != unix.EACCES {
		return handed
	}
	return proceed
}

// handCopy answers an open with a nameless file that has the content. It fails with EACCES if the kernel cannot hand one over.
func (c call) handCopy(path string, content []byte, modified time.Time, flags int) answer {
	fd, err := unix.MemfdCreate(filepath.Base(path), unix.MFD_CLOEXEC)
	if err != nil {
		return result(err)
	}
	standIn := gitFile{file: os.NewFile(uintptr(fd), path), modified: modified}
	defer standIn.close()
	if err := standIn.replace(content); err != nil {
		return result(err)
	}
	return c.hand(fd, flags)
}

// saveIndex gives the hidden entries of a new index the bits that they have in the old one, before git renames it into place.
func (c call) saveIndex(co checkout, path string) answer {
	draft, err := c.load(path+".lock", os.O_RDWR)
	if err != nil {
		return proceed
	}
	defer draft.close()
	own := map[string]bool{}
	if old, err := c.load(path, os.O_RDONLY); err == nil {
		gitindex.Skip(old.content, func(name []byte, skipped bool) bool {
			if skipped && co.hides(name) {
				own[string(name)] = true
			}
			return skipped
		})
		old.close()
	}
	content := gitindex.Skip(draft.content, func(name []byte, skipped bool) bool { return skipped && (own[string(name)] || !co.hides(name)) })
	if content == nil {
		return proceed
	}
	if err := draft.replace(content); err != nil {
		return result(err)
	}
	return proceed
}

// gitFile is an open regular file, and what it held.
type gitFile struct {
	file     *os.File
	content  []byte
	modified time.Time
}

// load reads a file in the command's view, with the command's rights.
func (c call) load(path string, access int) (f gitFile, err error) {
	err = c.asCaller(func() error {
		handle, err := c.openExactly(path, 0)
		if err != nil {
			return err
		}
		defer closeAll(handle)
		info, err := os.Stat(ownPath(handle))
		if err != nil || !info.Mode().IsRegular() || info.Size() > maxGitFile {
			return unix.EINVAL
		}
		if f.file, err = os.OpenFile(ownPath(handle), access|unix.O_NONBLOCK, 0); err != nil {
			return err
		}
		f.content, f.modified = make([]byte, info.Size()), info.ModTime()
		_, err = io.ReadFull(f.file, f.content)
		return err
	})
	if err != nil {
		f.close()
	}
	return f, err
}

// replace keeps the file's modification time, which git uses to decide which index entries it cannot trust.
func (f gitFile) replace(content []byte) error {
	_, err := f.file.WriteAt(content, 0)
	return errors.Join(err, f.file.Truncate(int64(len(content))), os.Chtimes(ownPath(int(f.file.Fd())), time.Time{}, f.modified))
}

func (f gitFile) close() { _ = f.file.Close() }
