package witness

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

// forGit makes a call that the policy refuses, if package gitcheck finds it harmless. The kernel never
// makes such a call, so nothing that the command changes after the check has any effect.
func (c call) forGit(asked denial.Call, ruling denial.Ruling) (_ answer, answered bool) {
	policy := c.judge.Policy
	policy.GitFolders = c.git.folders
	onFolder := slices.Contains([]sdk.Op{sdk.OpMkdir, sdk.OpRmdir, sdk.OpRename}, asked.Op)
	if asked.Exchange || asked.Target.Dot || asked.Target.Slash && !onFolder {
		return answer{}, false
	}
	target, denied := gitcheck.Find(policy, asked.Target.Path), ruling.Denial
	var act func() error
	switch op := asked.Op; {
	case target.Role == gitcheck.Lent && op == sdk.OpRead:
		return c.lend(target.Path, asked.Flags)
	case target.Role == gitcheck.Lent:
		act = c.changeLent(policy, target, asked)
	case denied.Op == "":
		// The call would fail outside the sandbox too, so there is nothing to do for git.
	case op == sdk.OpRename && (target.Role == gitcheck.Config || target.Role == gitcheck.Head):
		return c.commit(policy, target, asked)
	case op == sdk.OpRead && target.Role != 0 && target.Role != gitcheck.Head:
		return c.draft(target, asked, denied)
	case op == sdk.OpChmod && target.Role == gitcheck.Config && flipsExecutable(asked):
		act = onFile(target.Path, func(fd int) error { return unix.Fchmod(fd, asked.Mode&0o777) })
	case op == sdk.OpUnlink && target.Role == gitcheck.Generated:
		return c.draftRemoval(target, denied)
	case op == sdk.OpUnlink && target.Removable:
		act = func() error { return remove(target.Path, 0) }
	case op == sdk.OpRmdir && (nameIsWritable(policy, target.Path) || gitcheck.HoldsRecords(policy, target.Path)):
		// Only an empty folder can be removed, and an empty folder protects nothing.
		act = func() error { return remove(target.Path, unix.AT_REMOVEDIR) }
	case op == sdk.OpRename && c.movesOnlyCheckouts(policy, asked):
		act = func() error {
			err := move(asked)
			if err == nil {
				c.git.folders = gitcheck.Moved(c.git.folders, asked.Source.Path, target.Path)
			}
			return err
		}
	}
	if act == nil {
		return answer{}, false
	}
	return result(c.asCaller(act)), true
}

// flipsExecutable recognises the chmod by which `git init` tests whether file modes work. If that were
// refused, git would set core.fileMode to false.
func flipsExecutable(asked denial.Call) bool {
	var st unix.Stat_t
	return unix.Lstat(asked.Target.Path, &st) == nil && (st.Mode^asked.Mode)&0o7777 == unix.S_IXUSR
}

// nameIsWritable reports whether a name and its folder are both writable, whatever is protected beneath it.
func nameIsWritable(p sdk.Policy, path string) bool {
	return p.Decide(path).Access == sdk.AccessWrite && p.Decide(filepath.Dir(path)).Access == sdk.AccessWrite
}

// movesOnlyCheckouts reports whether a rename is refused only for the .git files of submodules and worktrees, which go along.
func (c call) movesOnlyCheckouts(p sdk.Policy, asked denial.Call) bool {
	from, to := asked.Source.Path, asked.Target.Path
	// The moved folder stays on its old mount, so from it a process could walk into this one, beneath the mounts that cover it.
	entered := to
	for !sdk.Within(from, filepath.Dir(entered)) {
		entered = filepath.Dir(entered)
	}
	trial := c.judge
	trial.Policy.Rules = nil
	for _, r := range p.Rules {
		moves := sdk.Within(r.Path, from)
		switch {
		case !moves && !sdk.Within(r.Path, entered):
		case r.Path != from && filepath.Base(r.Path) == ".git" && gitcheck.MayRemove(p, r.Path):
			if moves {
				continue
			}
		case moves && r.Access.Writable(), !r.Access.Writable() && r.Exists():
			return false
		}
		trial.Policy.Rules = append(trial.Policy.Rules, r)
	}
	return nameIsWritable(p, from) && nameIsWritable(p, to) && trial.Rule(asked).Action == denial.Permit
}

// commit takes the place of renaming a finished lock file over a config or a HEAD.
func (c call) commit(p sdk.Policy, config gitcheck.File, asked denial.Call) (_ answer, answered bool) {
	lock := asked.Source.Path
	lent := gitcheck.Find(p, lock).Role == gitcheck.Lent && c.git.mayTouch(lock)
	if filepath.Dir(lock) != filepath.Dir(config.Path) || p.Decide(lock).Access != sdk.AccessWrite && !lent {
		return answer{}, false
	}
	err := c.asCaller(func() error {
		file, err := openRegular(lock, unix.O_RDONLY)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		text, err := regular.Content(file, gitcheck.MaxSize)
		if err != nil {
			return refusal{errTooLarge}
		}
		if err := rewrite(config, string(text)); err != nil {
			return err
		}
		defer c.git.forgetLock(lock)
		return remove(lock, 0)
	})
	if why, refused := errors.AsType[refusal](err); refused {
		c.deny(sdk.Denial{Op: sdk.OpRename, Path: config.Path, Detail: why.Error()})
		return answer{errno: c.subject.Refusal}, true
	}
	return result(err), true
}
