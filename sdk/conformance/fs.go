package conformance

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/cordon/cordon/sdk"
)

type fileSystem struct{ sdk.FS }

func fsChecks(plugin sdk.FS, traits sdk.Traits) []check {
	f := fileSystem{plugin}
	checks := []check{
		traitsCheck(traits),
		{"locate", f.locate},
		{"read", f.readWindows},
		{"read-errors", f.readErrors},
		{"create", f.create},
		{"replace", f.replace},
		{"not-observed", f.notObserved},
		{"stale", f.stale},
		{"racing-edits", f.racingEdits},
		{"edit", f.editExactly},
		{"edit-errors", f.editErrors},
		{"too-large", f.tooLarge},
		{"symlink", f.throughSymlink},
		{"expected-path", f.expectedPath},
		{"full-access", f.fullAccess},
	}
	checks = append(checks, featureChecks(f, traits)...)
	if !traits.Confines {
		return append(checks, notConfining())
	}
	return append(checks, fenceChecks(f)...)
}

func (f fileSystem) read(ctx context.Context, path string, policy sdk.Policy) (sdk.ReadResult, error) {
	return f.Read(ctx, sdk.ReadRequest{Path: path, Offset: 1, Limit: 10, Policy: policy})
}

// observe puts content in the workspace's file "f", and reads it as a session would.
func (f fileSystem) observe(ctx context.Context, l lab, content string) (sdk.Version, error) {
	if err := put(l.in("f"), content); err != nil {
		return "", err
	}
	r, err := f.read(ctx, l.in("f"), l.writable())
	return r.Version, err
}

// change tries both a write and an edit, each of which must fail with the code.
func (f fileSystem) change(ctx context.Context, path string, seen sdk.Version, policy sdk.Policy, code sdk.Code) error {
	_, writeErr := f.Write(ctx, sdk.WriteRequest{Path: path, Content: []byte("x"), Observed: seen, Policy: policy})
	_, editErr := f.Edit(ctx, sdk.EditRequest{Path: path, Old: "ori", New: "x", Observed: seen, Policy: policy})
	return first(wantCode("writing "+path, writeErr, code), wantCode("editing "+path, editErr, code))
}

// expectedPath checks a path that has a symbolic link where the host saw a folder.
func (f fileSystem) expectedPath(ctx context.Context, l lab) error {
	if err := first(put(l.in("real/f"), original), os.Symlink(l.in("real"), l.in("shown"))); err != nil {
		return err
	}
	path, policy := l.in("shown/f"), l.writable()
	seen, err := f.read(ctx, path, policy)
	if err != nil {
		return err
	}
	_, writeErr := f.Write(ctx, sdk.WriteRequest{Path: path, Expected: path, Content: []byte("x"), Observed: seen.Version, Policy: policy})
	_, editErr := f.Edit(ctx, sdk.EditRequest{Path: path, Expected: path, Old: "ori", New: "x", Observed: seen.Version, Policy: policy})
	// This write also shows that the refused ones left the file unchanged.
	_, rightErr := f.Write(ctx, sdk.WriteRequest{Path: path, Expected: l.in("real/f"), Content: []byte("x"), Observed: seen.Version, Policy: policy})
	return first(wantCode("a write that leads elsewhere than expected", writeErr, sdk.ErrFSStaleVersion),
		wantCode("an edit that leads elsewhere than expected", editErr, sdk.ErrFSStaleVersion), rightErr)
}

func (f fileSystem) locate(ctx context.Context, l lab) error {
	if err := first(put(l.out("a/f"), original), os.Symlink(l.out("a"), l.in("link"))); err != nil {
		return err
	}
	for path, expected := range map[string]string{"/./f": l.in("f"), "/link/new/deep": l.out("a/new/deep"), "/link/../f": l.out("f")} {
		got, err := f.Locate(ctx, l.w+path, l.writable())
		if err := first(err, want("the canonical form of "+path, got, expected)); err != nil {
			return err
		}
	}
	return nil
}

func (f fileSystem) readWindows(ctx context.Context, l lab) error {
	if err := put(l.out("f"), "\ufeffone\r\ntwö\n\nfour"); err != nil {
		return err
	}
	for _, c := range []struct {
		offset, limit int
		lines         string
		more          bool
	}{{1, 2, "one|twö", true}, {2, 10, "twö||four", false}, {4, 1, "four", false}} {
		r, err := f.Read(ctx, sdk.ReadRequest{Path: l.out("f"), Offset: c.offset, Limit: c.limit, Policy: l.policy(sdk.ReadOnly)})
		var lines []string
		for _, line := range r.Lines {
			lines = append(lines, line.Text)
		}
		err = first(err, want("the window", strings.Join(lines, "|"), c.lines), want("more", r.More, c.more), want("the path", r.Path, l.out("f")), want("having a version", r.Version != "", true))
		if err == nil && !c.more {
			err = want("the number of lines", r.TotalLines, 4)
		}
		if err != nil {
			return fmt.Errorf("%d lines from line %d: %w", c.limit, c.offset, err)
		}
	}
	return nil
}

func (f fileSystem) readErrors(ctx context.Context, l lab) error {
	if err := first(put(l.in("binary"), "\xff\xfea\x00"), exec.CommandContext(ctx, "mkfifo", l.in("fifo")).Run()); err != nil {
		return err
	}
	for name, code := range map[string]sdk.Code{"missing": sdk.ErrFSNotFound, ".": sdk.ErrFSNotRegularFile, "fifo": sdk.ErrFSNotRegularFile, "binary": sdk.ErrFSNotText} {
		_, err := f.read(ctx, l.in(name), l.writable())
		if err := wantCode("reading "+name, err, code); err != nil {
			return err
		}
	}
	return f.change(ctx, l.in("fifo"), "", l.writable(), sdk.ErrFSNotRegularFile)
}

func (f fileSystem) create(ctx context.Context, l lab) error {
	const name = "-é $(x)\n"
	path, content := l.in("a/b/"+name), strings.Repeat("\x10\x11 é\r\n", 1<<20)
	r, err := f.Write(ctx, sdk.WriteRequest{Path: path, Content: []byte(content), Policy: l.writable()})
	if err := first(err, holds(path, content), only(l.in("a/b"), name), want("created", r.Created, true), want("the path", r.Path, path)); err != nil {
		return err
	}
	// A file that a session has written counts as read, so the version that the write returned is enough.
	r, err = f.Write(ctx, sdk.WriteRequest{Path: path, Observed: r.Version, Policy: l.writable()})
	return first(err, holds(path, ""), want("created, the second time", r.Created, false))
}

// replace holds the file open: an atomic write leaves such a reader with the old content.
func (f fileSystem) replace(ctx context.Context, l lab) error {
	if err := os.Chmod(l.in("f"), 0o751); err != nil {
		return err
	}
	seen, err := f.observe(ctx, l, original)
	if err != nil {
		return err
	}
	reader, err := os.Open(l.in("f"))
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	if _, err := f.Write(ctx, sdk.WriteRequest{Path: l.in("f"), Content: []byte("new"), Observed: seen, Policy: l.writable()}); err != nil {
		return err
	}
	old, readErr := io.ReadAll(reader)
	info, err := os.Stat(l.in("f"))
	if err != nil {
		return err
	}
	return first(readErr, holds(l.in("f"), "new"), only(l.w, "f"), want("the mode", info.Mode(), 0o751), want("what an earlier reader sees", string(old), original))
}

func (f fileSystem) notObserved(ctx context.Context, l lab) error {
	err := f.change(ctx, l.in("f"), "", l.writable(), sdk.ErrFSNotObserved)
	return first(err, untouched(l.w))
}

func (f fileSystem) stale(ctx context.Context, l lab) error {
	seen, err := f.observe(ctx, l, "origin\n")
	err = first(err, put(l.in("f"), original), f.change(ctx, l.in("f"), seen, l.writable(), sdk.ErrFSStaleVersion))
	return first(err, untouched(l.w))
}

// racingEdits sends several edits of one version at once. An edit that succeeds changes the version, so
// only one may succeed.
func (f fileSystem) racingEdits(ctx context.Context, l lab) error {
	seen, err := f.observe(ctx, l, "ab")
	if err != nil {
		return err
	}
	var errs [2]error
	var wg sync.WaitGroup
	for i, old := range []string{"a", "b"} {
		wg.Go(func() {
			_, errs[i] = f.Edit(ctx, sdk.EditRequest{Path: l.in("f"), Old: old, New: "x", Observed: seen, Policy: l.writable()})
		})
	}
	wg.Wait()
	loser, left := errs[1], "xb"
	if errs[0] != nil {
		loser, left = errs[0], "ax"
	}
	return first(wantCode("the slower edit", loser, sdk.ErrFSStaleVersion), holds(l.in("f"), left))
}

func (f fileSystem) editExactly(ctx context.Context, l lab) error {
	for _, c := range []struct {
		before, old, new, after string
		count                   int
	}{
		{"\ufeffä\r\nb\nc", "b", "$1\\", "\ufeffä\r\n$1\\\nc", 1},
		{"a\r\nb\r\nc\r\n", "a\nb", "x\ny", "x\r\ny\r\nc\r\n", 1},
		{"a.a.b", ".", "", "aab", 2},
	} {
		seen, err := f.observe(ctx, l, c.before)
		if err != nil {
			return err
		}
		r, err := f.Edit(ctx, sdk.EditRequest{Path: l.in("f"), Old: c.old, New: c.new, All: c.count > 1, Observed: seen, Policy: l.writable()})
		if err := first(err, holds(l.in("f"), c.after), want("the number of replacements", r.Replacements, c.count)); err != nil {
			return err
		}
	}
	return nil
}

func (f fileSystem) editErrors(ctx context.Context, l lab) error {
	seen, err := f.observe(ctx, l, original)
	if err != nil {
		return err
	}
	edit := func(name, old string, code sdk.Code) error {
		_, err := f.Edit(ctx, sdk.EditRequest{Path: l.in(name), Old: old, New: "x", Observed: seen, Policy: l.writable()})
		return wantCode(fmt.Sprintf("replacing %q in %s", old, name), err, code)
	}
	return first(edit("f", "absent", sdk.ErrFSEditNotFound), edit("f", "i", sdk.ErrFSAmbiguousEdit), edit("missing", "a", sdk.ErrFSNotFound), untouched(l.w))
}

func (f fileSystem) tooLarge(ctx context.Context, l lab) error {
	seen, err := f.observe(ctx, l, original)
	if err := first(err, os.Truncate(l.in("f"), sdk.MaxFileSize+1)); err != nil {
		return err
	}
	_, err = f.Edit(ctx, sdk.EditRequest{Path: l.in("f"), Old: "ori", New: "x", Observed: seen, Policy: l.writable()})
	return wantCode("editing a file past the limit", err, sdk.ErrFSTooLarge)
}

func (f fileSystem) throughSymlink(ctx context.Context, l lab) error {
	seen, err := f.observe(ctx, l, original)
	if err := first(err, os.Symlink("f", l.in("link"))); err != nil {
		return err
	}
	r, err := f.Write(ctx, sdk.WriteRequest{Path: l.in("link"), Content: []byte("x"), Observed: seen, Policy: l.writable()})
	target, _ := os.Readlink(l.in("link"))
	return first(err, holds(l.in("f"), "x"), want("the link's target", target, "f"), want("the path", r.Path, l.in("f")))
}

func (f fileSystem) fullAccess(ctx context.Context, l lab) error {
	_, err := f.Write(ctx, sdk.WriteRequest{Path: l.out("new"), Content: []byte("x"), Policy: l.policy(sdk.DangerFullAccess)})
	return first(err, holds(l.out("new"), "x"))
}
