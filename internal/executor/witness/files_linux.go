package witness

import (
	"cmp"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/sdk"
)

// rule judges a call that the kernel is to make, and records a denial.
func (c call) rule(asked denial.Call) answer {
	c.judge.Policy = c.policyFor(asked)
	ruling := c.judge.Rule(asked)
	if ruling.Action != denial.Permit {
		if a, answered := c.forGit(asked, ruling); answered {
			return a
		}
		if a, answered := c.inPassing(asked, ruling); answered {
			return a
		}
	}
	if ruling.Anyway == unix.EEXIST && c.checksOutHidden(asked) {
		ruling.Denial, ruling.Errno = sdk.Denial{Op: sdk.OpCreate, Path: asked.Target.Path}, unix.EACCES
	}
	if ruling.Denial.Op != "" {
		c.deny(ruling.Denial)
	}
	if ruling.Action == denial.Permit {
		c.judged = asked.Target.Path
		return c.assist(asked)
	}
	if asked.Op == sdk.OpMkdir && ruling == (denial.Ruling{Action: denial.Refuse}) {
		// The host created this folder as a placeholder, and removes it afterwards unless its time has
		// changed. Change the time, to show that the command wanted the folder.
		_ = inFolder(asked.Target.Path, func(dir int, name string) error { return unix.UtimesNanoAt(dir, name, nil, unix.AT_SYMLINK_NOFOLLOW) })
	}
	if ruling.Action != denial.Refuse {
		return proceed
	}
	if ruling.Denial.Op != "" {
		return answer{errno: cmp.Or(ruling.Errno, c.subject.Refusal)}
	}
	return answer{errno: ruling.Anyway}
}

// assist answers a permitted call. Most are left to the kernel, except those that the sandbox would
// break as a side effect.
func (c call) assist(asked denial.Call) answer {
	verdict := proceed
	if c.hides {
		verdict = c.hiddenFromGit(asked)
	}
	if verdict.proceed && (asked.Op == sdk.OpRename || asked.Op == sdk.OpLink) {
		return c.cross(asked)
	}
	return verdict
}

// policyFor returns the policy under the names that a call uses. It saves a look at
// the file itself where the call cannot touch one that exists.
func (c call) policyFor(asked denial.Call) sdk.Policy {
	switch {
	case asked.Op == sdk.OpUnlink, asked.Op == sdk.OpMkdir, asked.Create && asked.Exclusive:
		return c.rules.ForEntry(asked.Target.Path, asked.Op == sdk.OpMkdir)
	case asked.Op == sdk.OpRename:
		return c.rules.ForMove(asked.Source.Path, asked.Target.Path, asked.Exchange)
	default:
		return c.rules.For(asked.Target.Path, asked.Source.Path)
	}
}

// unresolved answers a call whose path could not be resolved, with the error that the kernel should give. Letting
// the kernel decide would turn any difference between its resolution and ours into a way past the witness.
func (c call) unresolved(err error) answer {
	switch {
	case errors.Is(err, errTooDeep):
		return proceed
	case errors.Is(err, unix.EPERM) && !c.guard:
		// The caller cannot be inspected, but the runner enforces this policy without the witness's help.
		return proceed
	}
	return result(err)
}

// exactly is for a call that cannot be waved through for being deep, since it has more to it than that one name.
func exactly(err error) error {
	if errors.Is(err, errTooDeep) {
		return unix.ENAMETOOLONG
	}
	return err
}

func (c call) open(n name, flags int) answer {
	judge := func() answer {
		f, err := c.resolve(n, lastLinkOf(flags))
		return c.ruleOpen(f, err, flags)
	}
	if flags&exclusive == exclusive {
		return c.inStreak(sdk.OpCreate, n, judge)
	}
	return judge()
}

// exclusive are the flags of an open that makes a new file or fails.
const exclusive = unix.O_CREAT | unix.O_EXCL

func lastLinkOf(flags int) lastLink {
	if flags&unix.O_NOFOLLOW != 0 || flags&exclusive == exclusive {
		return followSlashed
	}
	return follow
}

func (c call) ruleOpen(f file, err error, flags int) answer {
	switch {
	case flags&unix.O_PATH != 0:
		return proceed
	case err != nil:
		return c.unresolved(err)
	case f.nameless():
		return proceed
	}
	access := flags & unix.O_ACCMODE
	return c.rule(denial.Call{
		Op:        sdk.OpRead,
		Target:    f.Target,
		Flags:     flags,
		Read:      access != unix.O_WRONLY,
		Write:     access != unix.O_RDONLY,
		Create:    flags&unix.O_CREAT != 0,
		Exclusive: flags&unix.O_EXCL != 0,
		Truncate:  flags&unix.O_TRUNC != 0,
		Directory: flags&unix.O_DIRECTORY != 0,
		Temporary: flags&unix.O_TMPFILE == unix.O_TMPFILE,
	})
}

// openHow is openat2, whose flags are out of the filter's sight.
func (c call) openHow() answer {
	var how [unix.SizeofOpenHow]byte
	if err := c.read(c.args[2], how[:]); err != nil {
		return c.unresolved(err)
	}
	flags, limits := int(binary.NativeEndian.Uint32(how[:])), binary.NativeEndian.Uint64(how[16:])
	if flags&writeFlags == 0 && !c.hides {
		return proceed
	}
	if limits == 0 {
		return c.open(c.at(0, 1), flags)
	}

	path, err := c.readString(c.args[1])
	if err != nil || path == "" {
		return c.unresolved(errors.Join(err, unix.ENOENT))
	}
	dir, err := c.descriptor(c.int(0))
	if err != nil {
		return c.unresolved(err)
	}
	root := ""
	if limits&unix.RESOLVE_IN_ROOT != 0 {
		root = dir.Path
	}
	f, err := c.resolveText(c.int(0), path, lastLinkOf(flags), root)
	if err == nil && !f.nameless() && !c.rules.Decide(f.Path).Access.Writable() {
		// The caller's own limits may stop the call first, and then there is nothing to report.
		if stopped := c.tryLimits(dir, path, flags, limits); stopped != nil {
			return result(stopped)
		}
	}
	return c.ruleOpen(f, err, flags)
}

func (c call) tryLimits(dir file, path string, flags int, limits uint64) error {
	from, err := openPath(dir.magic.dir, dir.magic.path)
	if err != nil {
		return nil
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: limits &^ unix.RESOLVE_NO_XDEV}
	if lastLinkOf(flags) != follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat2(from, path, &how)
	closeAll(from, fd)
	if errors.Is(err, unix.EXDEV) || errors.Is(err, unix.ELOOP) {
		return err
	}
	return nil
}

func (c call) truncate(n name) answer {
	f, err := c.resolve(n, follow)
	if err != nil {
		return c.unresolved(err)
	}
	if f.nameless() {
		return proceed
	}
	return c.rule(denial.Call{Op: sdk.OpTruncate, Target: f.Target})
}

// entry is for the calls that make or remove one name.
func (c call) entry(op sdk.Op, n name) answer {
	judge := func() answer { return c.ruleEntry(denial.Call{Op: op}, n) }
	if op == sdk.OpSymlink {
		// A new link can change where a path leads.
		return judge()
	}
	return c.inStreak(op, n, judge)
}

func (c call) ruleEntry(asked denial.Call, n name) answer {
	f, err := c.resolve(n, keep)
	if asked.Source.Path != "" {
		err = exactly(err)
	}
	if err != nil {
		return c.unresolved(err)
	}
	asked.Target = f.Target
	c.sockets.renamed(asked.Source.Path, f.Path)
	c.git.renaming(c.pid, f.Path)
	return c.rule(asked)
}

func (c call) unlink(n name, flags int) answer {
	if flags&unix.AT_REMOVEDIR != 0 {
		return c.entry(sdk.OpRmdir, n)
	}
	return c.entry(sdk.OpUnlink, n)
}

func (c call) mknod(n name, mode int) answer {
	kind := mode & unix.S_IFMT
	return c.ruleEntry(denial.Call{Op: sdk.OpMknod, Device: kind == unix.S_IFCHR || kind == unix.S_IFBLK}, n)
}

func (c call) link(from, to name, flags int) answer {
	from.orEmpty, from.noFollow = flags&unix.AT_EMPTY_PATH != 0, flags&unix.AT_SYMLINK_FOLLOW == 0
	source, err := c.resolve(from, follow)
	if err != nil {
		return c.unresolved(exactly(err))
	}
	if source.nameless() && !source.Unlinked {
		return answer{errno: unix.EXDEV}
	}
	return c.ruleEntry(denial.Call{Op: sdk.OpLink, Source: source.Target}, to)
}

func (c call) rename(from, to name, flags int) answer {
	source, err := c.resolve(from, keep)
	if err != nil {
		return c.unresolved(exactly(err))
	}
	return c.ruleEntry(denial.Call{
		Op:        sdk.OpRename,
		Source:    source.Target,
		NoReplace: flags&unix.RENAME_NOREPLACE != 0,
		Exchange:  flags&unix.RENAME_EXCHANGE != 0,
	}, to)
}
