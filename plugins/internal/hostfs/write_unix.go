//go:build linux || darwin

package hostfs

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/plugins/internal/files"
	"github.com/cordon/cordon/sdk"
)

func (s *service) Write(ctx context.Context, req sdk.WriteRequest) (sdk.WriteResult, error) {
	return s.change(req.Path, req.Expected, req.Policy, req.Rehearse, func(p *place, path string) (sdk.WriteResult, error) {
		if err := files.CheckSize(path, int64(len(req.Content))); err != nil {
			return sdk.WriteResult{}, err
		}
		if !p.exists {
			return sdk.WriteResult{Path: path, Version: files.VersionOf(req.Content), Created: true}, p.create(ctx, req.Content)
		}
		old, err := p.open()
		if err != nil {
			return sdk.WriteResult{}, err
		}
		defer old.close()
		var was []byte
		current := old.stamp()
		if !old.huge() && req.Observed != "" {
			if was, err = old.content(ctx, path); err != nil {
				return sdk.WriteResult{}, err
			}
			current = files.VersionOf(was)
		}
		if err := files.CheckObserved(path, req.Observed, current); err != nil {
			return sdk.WriteResult{}, err
		}
		content, result, err := files.Write(path, was, req)
		if err != nil {
			return result, err
		}
		return result, p.store(ctx, content, old)
	})
}

func (s *service) Edit(ctx context.Context, req sdk.EditRequest) (sdk.WriteResult, error) {
	return s.change(req.Path, req.Expected, req.Policy, req.Rehearse, func(p *place, path string) (sdk.WriteResult, error) {
		result := sdk.WriteResult{Path: path}
		old, err := p.open()
		if err != nil {
			return result, err
		}
		defer old.close()
		content, err := old.content(ctx, path)
		if err != nil {
			return result, err
		}
		if content, result.Replacements, err = files.Edit(path, content, req); err != nil {
			return result, err
		}
		result.Version = files.VersionOf(content)
		return result, p.store(ctx, content, old)
	})
}

// change runs do on the place that a path leads to, once the policy has allowed it.
func (s *service) change(
	path, expected string, policy sdk.Policy, rehearse bool, do func(*place, string) (sdk.WriteResult, error),
) (sdk.WriteResult, error) {
	p, f, err := s.reach(path, policy)
	if err != nil {
		return sdk.WriteResult{}, err
	}
	defer p.close()
	path, p.rehearsal = p.path(), rehearse
	if err := p.checkFence(f); err != nil {
		return sdk.WriteResult{}, err
	}
	if err := files.CheckExpected(path, expected); err != nil {
		return sdk.WriteResult{}, err
	}
	defer s.takeTurn(path)()
	result, err := do(p, path)
	if err != nil {
		return sdk.WriteResult{}, failed("write", path, err)
	}
	return result, nil
}

// checkFence refuses a change unless the policy allows the file, and each folder that must be made for it.
func (p *place) checkFence(f fence) error {
	path, op := p.path(), sdk.OpCreate
	switch {
	case p.rehearsal:
		return f.check(sdk.OpRead, path)
	// Whether a hidden file exists is itself hidden.
	case p.exists || f.hides(path):
		op = sdk.OpWrite
	}
	err := f.check(op, path)
	for i := 1; err == nil && i < len(p.rest); i++ {
		err = f.check(sdk.OpMkdir, p.join(p.rest[:i]...))
	}
	return err
}

// create makes a new file and its missing parents. If it fails, it takes the parents away again.
func (p *place) create(ctx context.Context, content []byte) (err error) {
	switch {
	case errors.Is(p.err, unix.EISDIR):
		return files.NotRegular(p.path()+"/", "the name of a folder")
	case errors.Is(p.err, unix.ENOENT):
		return sdk.NewError(sdk.ErrFSNotFound,
			`the path goes through %s, which does not exist, and back out by ".."`, sdk.Visible(p.path())).
			WithFix("give the direct path")
	case errors.Is(p.err, unix.ENOTDIR):
		return sdk.NewError(sdk.ErrFSFailed,
			"cannot create %s, because %s is not a folder", sdk.Visible(p.path()), sdk.Visible(p.join(p.rest[0]))).
			WithFix("choose another path")
	case p.err != nil:
		return p.err
	}
	for len(p.rest) > 1 && !p.rehearsal {
		parent, name := p.dir(), p.rest[0]
		if mkErr := unix.Mkdirat(parent, name, 0o777); mkErr == nil {
			defer removeOnError(parent, name, &err)
		} else if !errors.Is(mkErr, unix.EEXIST) {
			return mkErr
		}
		if err := p.enter(name); err != nil {
			return err
		}
		p.rest = p.rest[1:]
		syncDir(parent)
	}
	return p.store(ctx, content, nil)
}

func removeOnError(dir int, name string, err *error) {
	if *err != nil {
		_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) // fails, rightly, if someone else has put a file in it
	}
}
