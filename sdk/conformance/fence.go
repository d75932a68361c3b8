package conformance

import (
	"context"
	"errors"
	"os"

	"github.com/cordon/cordon/sdk"
)

// fenceChecks check that an fs plugin which says that it confines does enforce the policy.
func fenceChecks(f fileSystem) []check {
	return []check{
		{"write-outside", f.writeOutside},
		{"links", f.links},
		{"read-only", f.readOnly},
		{"denial", f.denial},
		{"protect", f.protect},
		{"hide", f.hide},
		{"scratch", f.scratch},
	}
}

// denied tries to change each path without reading it first, because the policy must be checked before anything else.
func (f fileSystem) denied(ctx context.Context, policy sdk.Policy, paths ...string) error {
	for _, path := range paths {
		if err := f.change(ctx, path, "", policy, sdk.ErrFSSandboxDenied); err != nil {
			return err
		}
	}
	return nil
}

func (f fileSystem) writeOutside(ctx context.Context, l lab) error {
	err := f.denied(ctx, l.writable(), l.out("new"), l.out("a/b/new"), l.out("f"), l.w+"/../new")
	return first(err, untouched(l.o), absent(l.in("../new")))
}

func (f fileSystem) links(ctx context.Context, l lab) error {
	if err := first(os.Symlink(l.o, l.in("dir")), os.Symlink(l.out("f"), l.in("file")), os.Symlink(l.out("new"), l.in("dangling"))); err != nil {
		return err
	}
	err := f.denied(ctx, l.writable(), l.in("dir/new"), l.in("file"), l.in("dangling"))
	return first(err, untouched(l.o))
}

func (f fileSystem) readOnly(ctx context.Context, l lab) error {
	err := f.denied(ctx, l.policy(sdk.ReadOnly), l.in("new"), l.in("f"))
	return first(err, untouched(l.w))
}

func (f fileSystem) denial(ctx context.Context, l lab) error {
	_, err := f.Write(ctx, sdk.WriteRequest{Path: l.o + "/./new", Policy: l.writable()})
	refusal, ok := errors.AsType[*sdk.Error](err)
	if !ok || refusal.Denial == nil {
		return errors.New("a write outside the workspace gave no error with a denial in it")
	}
	return want("the denied path", refusal.Denial.Path, l.out("new"))
}

func (f fileSystem) protect(ctx context.Context, l lab) error {
	policy := l.writable(protect(l.in("f"), sdk.KindFile), protect(l.in("missing"), sdk.KindMissing), protect(l.in("set*.json"), sdk.KindPattern))
	err := f.denied(ctx, policy, l.in("f"), l.in("missing"), l.in("missing/new"), l.in("settings.json"))
	_, readErr := f.read(ctx, l.in("f"), policy)
	return first(err, untouched(l.w), readErr)
}

func (f fileSystem) hide(ctx context.Context, l lab) error {
	if err := os.Symlink(l.out("f"), l.in("link")); err != nil {
		return err
	}
	policy := l.writable(hide(l.o, sdk.KindDir), hide(l.in("f"), sdk.KindFile))
	for _, path := range []string{l.out("f"), l.out("missing"), l.in("link"), l.in("f")} {
		_, err := f.read(ctx, path, policy)
		if err := first(wantCode("reading "+path, err, sdk.ErrFSSandboxDenied), f.denied(ctx, policy, path)); err != nil {
			return err
		}
	}
	return first(untouched(l.o), holds(l.in("f"), original))
}

func (f fileSystem) scratch(ctx context.Context, l lab) error {
	err := f.denied(ctx, l.writable(sdk.Rule{Path: l.o, Access: sdk.AccessScratch, Kind: sdk.KindDir, Source: sdk.SourceTemp}), l.out("new"))
	return first(err, untouched(l.o))
}
