package site

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// lends reports whether a rule's path is taken on loan. Even one that exists may be on loan to
// another command, which must not remove it while this one runs.
func (n Needs) lends(r sdk.Rule) bool {
	return r.Access.Writable() && (r.Source == sdk.SourceGrant && r.Kind == sdk.KindFile || n.Writable && r.Source == sdk.SourceWritable && r.Exists())
}

// none reports whether there is nothing to make.
func (n Needs) none() bool {
	return !n.Scratch && len(n.Placeholders) == 0 && !slices.ContainsFunc(n.Policy.Rules, n.lends)
}

// Lend implements [Site].
func (l *Local) Lend(n Needs) (loan Loan, err error) {
	lend := func(r sdk.Rule) error {
		end, err := grants.Lend(l.StateDir, r.Path, r.Kind == sdk.KindDir)
		if err == nil {
			loan.ends = append(loan.ends, end)
		}
		return err
	}
	failed := func(g sdk.Grant, err error) (Loan, error) {
		loan.GiveBack()
		loan.Failed, loan.Why = g, err.Error()
		return loan, nil
	}
	for _, r := range n.Policy.Rules {
		if r.Source != sdk.SourceWritable || !n.lends(r) {
			continue
		}
		if lend(r) != nil && slices.ContainsFunc(n.Placeholders, func(ph policy.Placeholder) bool { return ph.Path == r.Path }) {
			loan.GiveBack()
			loan.Unmakeable = r.Path
			return loan, nil
		}
	}
	for _, ph := range n.Placeholders {
		if !ph.Folder || ph.Grant == "" {
			continue
		}
		if err := grants.MakeFolder(ph.Path); err != nil {
			return failed(ph.Grant, err)
		}
		loan.Made = append(loan.Made, ph)
	}
	for _, r := range n.Policy.Rules {
		if r.Source != sdk.SourceGrant || !n.lends(r) {
			continue
		}
		if err := lend(r); err != nil {
			return failed(sdk.NewGrant(sdk.GrantWrite, r.Path), err)
		}
	}
	if n.Scratch {
		err = loan.makeScratch()
	}
	return loan, err
}

// scratchParent is never trusted for programs, so a folder in it needs no record.
const scratchParent = "/tmp"

func (l *Loan) makeScratch() error {
	dir, err := filepath.EvalSymlinks(scratchParent)
	if err == nil {
		dir, err = os.MkdirTemp(dir, "cordon-scratch-")
	}
	if err != nil {
		l.GiveBack()
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the command's temp folder cannot be made, so it did not run").WithCause(err).
			WithFix("make room in %s, or unset policy.scratch", scratchParent)
	}
	l.Scratch, l.ends = dir, append(l.ends, func() { removeScratch(dir) })
	return nil
}

// removeScratch also removes folders from which a command took the permissions.
func removeScratch(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	// Another command may replace a name with a link. An [os.Root] follows no link that leads out of it.
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return
	}
	defer func() { _ = parent.Close() }()
	_ = fs.WalkDir(parent.FS(), filepath.Base(dir), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = parent.Chmod(name, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
