package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/cordon/cordon/sdk"
)

// featureChecks has a check for each feature of the fs seam, under the feature's name. A check is
// skipped if the plugin does not declare its feature.
func featureChecks(f fileSystem, traits sdk.Traits) []check {
	checks := []check{
		{string(sdk.FeatureKeepFormat), f.keepFormat},
		{string(sdk.FeatureImages), func(ctx context.Context, l lab) error { return f.images(ctx, l, traits.Confines) }},
		{string(sdk.FeatureRehearse), func(ctx context.Context, l lab) error { return f.rehearse(ctx, l, traits.Confines) }},
	}
	if traits.Confines {
		checks = append(checks, check{string(sdk.FeaturePatterns), f.patterns})
	}
	for i, c := range checks {
		if !traits.Features.Has(sdk.Feature(c.name)) {
			checks[i] = check{c.name, func(context.Context, lab) error { return errUndeclared }}
		}
	}
	return checks
}

// patterns leaves the matches out of the policy's rules, as if each had appeared during the call.
func (f fileSystem) patterns(ctx context.Context, l lab) error {
	policy := l.writable()
	policy.Patterns = []sdk.Pattern{
		{Dir: l.w, Glob: "**/{f,*.pem}", Except: []string{"open"}, Access: sdk.AccessHidden, Source: sdk.SourceHide},
		{Dir: l.w, Glob: "*.lock", Access: sdk.AccessRead, Source: sdk.SourceProtect},
	}
	_, err := f.read(ctx, l.in("f"), policy)
	err = first(wantCode("reading a match", err, sdk.ErrFSSandboxDenied), f.denied(ctx, policy, l.in("a/b.pem"), l.in("a.lock/b")), untouched(l.w))
	_, excepted := f.Write(ctx, sdk.WriteRequest{Path: l.in("open/a.pem"), Policy: policy})
	return first(err, excepted)
}

func (f fileSystem) keepFormat(ctx context.Context, l lab) error {
	seen, err := f.observe(ctx, l, "\ufeffa\r\nb\r\n")
	if err != nil {
		return err
	}
	// Each write starts from the one before, and so also checks the version which that one returned.
	for _, c := range []struct {
		content, after  string
		keep, crlf, bom bool
	}{
		{"a\nc\n", "\ufeffa\r\nc\r\n", true, true, true},
		{"a\r\nc\n", "\ufeffa\r\nc\n", true, false, true},
		{"a\nc\nd", "\ufeffa\r\nc\nd", true, true, true},
		{"a\n", "a\n", false, false, false},
	} {
		r, err := f.Write(ctx, sdk.WriteRequest{Path: l.in("f"), Content: []byte(c.content), Observed: seen, Policy: l.writable(), KeepFormat: c.keep})
		err = first(err, holds(l.in("f"), c.after), want("having kept CRLF", r.KeptCRLF, c.crlf), want("having kept the mark", r.KeptBOM, c.bom))
		if err != nil {
			return fmt.Errorf("writing %q: %w", c.content, err)
		}
		seen = r.Version
	}
	return nil
}

// pixel is a GIF of one pixel.
const pixel = "GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;"

// hiding is the writable policy with the workspace's file "f" hidden.
func hiding(l lab) sdk.Policy { return l.writable(hide(l.in("f"), sdk.KindFile)) }

func (f fileSystem) images(ctx context.Context, l lab, confines bool) error {
	read := func(policy sdk.Policy) (sdk.ReadResult, error) {
		return f.Read(ctx, sdk.ReadRequest{Path: l.in("f"), Offset: 1, Limit: 1, Policy: policy, Images: true})
	}
	if err := put(l.in("f"), pixel); err != nil {
		return err
	}
	r, err := read(l.writable())
	if err != nil || r.Image == nil {
		return first(err, errors.New("reading a GIF returned no image"))
	}
	_, unasked := f.read(ctx, l.in("f"), l.writable())
	err = first(want("the media type", r.Image.MediaType, "image/gif"), want("the image", string(r.Image.Data), pixel),
		want("having a version", r.Version != "", true), wantCode("reading an image as text", unasked, sdk.ErrFSNotText))
	if confines {
		_, hidden := read(hiding(l))
		err = first(err, wantCode("reading a hidden image", hidden, sdk.ErrFSSandboxDenied))
	}
	if err := first(err, os.Truncate(l.in("f"), sdk.MaxImageSize+1)); err != nil {
		return err
	}
	_, err = read(l.writable())
	return wantCode("reading an image past the limit", err, sdk.ErrFSTooLarge)
}

func (f fileSystem) rehearse(ctx context.Context, l lab, confines bool) error {
	seen, err := f.observe(ctx, l, original)
	if err != nil {
		return err
	}
	write := func(name string, policy sdk.Policy) error {
		_, err := f.Write(ctx, sdk.WriteRequest{Path: l.in(name), Content: []byte("x"), Observed: seen, Policy: policy, Rehearse: true})
		return err
	}
	edit := func(old string, policy sdk.Policy) error {
		_, err := f.Edit(ctx, sdk.EditRequest{Path: l.in("f"), Old: old, New: "x", Observed: seen, Policy: policy, Rehearse: true})
		return err
	}
	readOnly := l.policy(sdk.ReadOnly)
	err = first(write("f", readOnly), edit("ori", readOnly), write("f", l.writable()), write("new/deep", l.writable()), edit("ori", l.writable()),
		wantCode("rehearsing an edit with no match", edit("absent", readOnly), sdk.ErrFSEditNotFound))
	if confines {
		err = first(err, wantCode("rehearsing an edit of a hidden file", edit("absent", hiding(l)), sdk.ErrFSSandboxDenied))
	}
	return first(err, untouched(l.w))
}
