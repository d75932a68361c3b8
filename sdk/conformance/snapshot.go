package conformance

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/protocol/client"
	"github.com/cordon/cordon/sdk"
)

// snapshots checks a snapshot plugin. The suite itself plays the calls, by changing the workspace.
type snapshots struct {
	sdk.Snapshot
	// another starts a second process of the plugin.
	another func(context.Context) (*client.Process, error)
}

func snapshotChecks(plugin sdk.Snapshot, another func(context.Context) (*client.Process, error)) []check {
	s := snapshots{plugin, another}
	return []check{
		{"no-change", s.noChange}, {"record", s.record}, {"restore", s.restore}, {"redo", s.redo}, {"dry-run", s.dryRun},
		{"conflict", s.conflict}, {"links", s.links}, {"protect", s.protect}, {"read-only", s.readOnly}, {"hide", s.hide},
		{"sessions", s.sessions}, {"restart", s.restart},
	}
}

func (l lab) scope(hidden ...string) sdk.SnapshotScope {
	return sdk.SnapshotScope{Root: l.w, Store: filepath.Join(filepath.Dir(l.w), "stores", "w"), Session: "s", Hidden: hidden}
}

// call runs do, and has the plugin record it as one call.
func (s snapshots) call(ctx context.Context, scope sdk.SnapshotScope, number int64, do func() error) (sdk.Record, error) {
	if err := s.Begin(ctx, sdk.BeginRequest{Scope: scope, Call: number, Label: "a call"}); err != nil {
		return sdk.Record{}, err
	}
	failed := do()
	record, err := s.End(ctx, scope, number)
	return record, first(failed, err)
}

// undo records an undo as the call after its target, unless the request has a number.
func (s snapshots) undo(ctx context.Context, l lab, req sdk.UndoRequest) (result sdk.UndoResult, err error) {
	if req.Scope.Root == "" {
		req.Scope = l.scope()
	}
	if req.Policy.Mode == "" {
		req.Policy = l.policy(sdk.DangerFullAccess)
	}
	req.Call = max(req.Call, req.Target+1)
	_, err = s.call(ctx, req.Scope, req.Call, func() (err error) {
		result, err = s.Undo(ctx, req)
		return err
	})
	return result, err
}

// overwrite is call 1, which changes the file "f" and makes "new".
func (s snapshots) overwrite(ctx context.Context, l lab) error {
	_, err := s.call(ctx, l.scope(), 1, func() error { return first(put(l.in("f"), "changed!\n"), put(l.in("new"), "")) })
	return err
}

func counts(r sdk.Record) string { return fmt.Sprint(r.Created, r.Modified, r.Deleted) }

// picture describes everything in a folder that an undo must put back.
func picture(dir string) string {
	var b strings.Builder
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		fmt.Fprintf(&b, "%s %s %q; ", strings.TrimPrefix(path, dir), info.Mode(), content)
		return nil
	})
	return fmt.Sprint(b.String(), err)
}

func (s snapshots) noChange(ctx context.Context, l lab) error {
	err := s.Prepare(ctx, l.scope())
	// A change made between two calls must be in neither call's record.
	err = first(err, put(l.in("between"), ""))
	record, callErr := s.call(ctx, l.scope(), 1, func() error { return put(l.out("f"), "outside") })
	return first(err, callErr, want("what was created, modified and deleted", counts(record), "0 0 0"), only(l.w, "between", "f"))
}

func (s snapshots) record(ctx context.Context, l lab) error {
	if err := put(l.in("gone"), ""); err != nil {
		return err
	}
	record, err := s.call(ctx, l.scope(), 7, func() error {
		return first(put(l.in("f"), "changed!\n"), put(l.in("d/new"), ""), os.Remove(l.in("gone")))
	})
	records, listErr := s.Records(ctx, sdk.RecordsRequest{Scope: l.scope(), Changes: true, Diffs: true})
	if err := first(err, listErr, want("the number of records", len(records), 1)); err != nil {
		return err
	}
	var changes []string
	diff := ""
	for _, c := range records[0].Changes {
		changes, diff = append(changes, c.Path+" "+string(c.Kind)), diff+c.Diff
	}
	slices.Sort(changes)
	return first(want("what was created, modified and deleted", counts(record), "2 1 1"), want("the record's call", records[0].Call, 7),
		want("the changes", strings.Join(changes, ", "), "d created, d/new created, f modified, gone deleted"),
		want("whether the diff shows the change", strings.Contains(diff, "-original\n+changed!\n"), true))
}

func (s snapshots) restore(ctx context.Context, l lab) error {
	err := first(put(l.in(".git/HEAD"), "ref"), put(l.in("d/a b\n"), "x"), put(l.in("run"), ""), put(l.in("becomes-dir"), "y"),
		os.Mkdir(l.in("empty"), 0o750), os.Symlink("nowhere", l.in("link")))
	before := picture(l.w)
	_, callErr := s.call(ctx, l.scope(), 1, func() error {
		return first(os.RemoveAll(l.in(".git")), os.Rename(l.in("d"), l.in("moved")), os.Chmod(l.in("run"), 0o755), os.Remove(l.in("empty")),
			os.Remove(l.in("link")), os.Symlink("f", l.in("link")), os.Remove(l.in("becomes-dir")), put(l.in("becomes-dir/z"), ""),
			put(l.in("f"), "changed!\n"))
	})
	result, undoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 1})
	return first(err, callErr, undoErr, want("what was left", fmt.Sprint(result.Left), "[]"), want("the workspace", picture(l.w), before))
}

func (s snapshots) redo(ctx context.Context, l lab) error {
	err := s.overwrite(ctx, l)
	after := picture(l.w)
	_, undoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 1})
	err = first(err, undoErr, untouched(l.w))
	_, redoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 2})
	return first(err, redoErr, want("the workspace", picture(l.w), after))
}

func (s snapshots) dryRun(ctx context.Context, l lab) error {
	err := s.overwrite(ctx, l)
	after := picture(l.w)
	result, undoErr := s.Undo(ctx, sdk.UndoRequest{Scope: l.scope(), Target: 1, Policy: l.writable(), DryRun: true})
	return first(err, undoErr, want("the number of changes", len(result.Changes), 2), want("the workspace", picture(l.w), after))
}

func (s snapshots) conflict(ctx context.Context, l lab) error {
	err := first(s.overwrite(ctx, l), put(l.in("f"), "by hand!\n"))
	edited := picture(l.w)
	result, undoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 1})
	err = first(err, undoErr, want("the conflicts", fmt.Sprint(result.Conflicts), "[f]"), want("the workspace", picture(l.w), edited))
	_, forceErr := s.undo(ctx, l, sdk.UndoRequest{Target: 1, Call: 3, Force: true})
	err = first(err, forceErr, untouched(l.w))
	_, redoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 3})
	return first(err, redoErr, want("the workspace, once the forced undo is undone", picture(l.w), edited))
}

func (s snapshots) links(ctx context.Context, l lab) error {
	err := first(put(l.in("d/f"), "inside"), put(l.in("d/g"), "inside"), put(l.in("soft"), "inside"), put(l.in("hard"), "inside"))
	_, callErr := s.call(ctx, l.scope(), 1, func() error {
		return first(put(l.in("d/f"), "changed"), os.Remove(l.in("d/g")), os.Remove(l.in("soft")), os.Symlink(l.out("f"), l.in("soft")),
			os.Remove(l.in("hard")), os.Link(l.out("f"), l.in("hard")))
	})
	err = first(err, callErr, os.RemoveAll(l.in("d")), os.Symlink(l.o, l.in("d")))
	_, undoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 1, Force: true})
	return first(err, undoErr, untouched(l.o), holds(l.in("soft"), "inside"), holds(l.in("hard"), "inside"))
}

func (s snapshots) protect(ctx context.Context, l lab) error {
	err := s.overwrite(ctx, l)
	result, undoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 1, Force: true, Policy: l.writable(protect(l.in("f"), sdk.KindFile))})
	named := slices.ContainsFunc(result.Left, func(o sdk.Omission) bool { return o.Path == "f" && o.Reason == sdk.OmittedProtected })
	return first(err, undoErr, holds(l.in("f"), "changed!\n"), absent(l.in("new")), want("whether the protected file is named", named, true))
}

func (s snapshots) readOnly(ctx context.Context, l lab) error {
	err := s.overwrite(ctx, l)
	after := picture(l.w)
	_, undoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 1, Force: true, Policy: l.policy(sdk.ReadOnly)})
	return first(err, undoErr, want("the workspace", picture(l.w), after))
}

func (s snapshots) hide(ctx context.Context, l lab) error {
	const secret = "a secret of the suite's"
	scope := l.scope(l.in("key"), l.in("keys"))
	err := first(put(l.in("key"), secret), put(l.in("keys/a"), secret))
	record, callErr := s.call(ctx, scope, 1, func() error {
		return first(put(l.in("key"), secret+" 2"), put(l.in("keys/a"), secret+" 2"), put(l.in("f"), "changed!\n"))
	})
	records, listErr := s.Records(ctx, sdk.RecordsRequest{Scope: scope, Changes: true, Diffs: true})
	err = first(err, callErr, listErr, want("whether a diff shows a hidden file", strings.Contains(fmt.Sprint(records), secret), false),
		want("the number of paths that cannot be undone", len(record.Irreversible), 2))
	return first(err, filepath.WalkDir(scope.Store, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) {
			return fmt.Errorf("%s holds a hidden file's content", path)
		}
		return nil
	}))
}

func (s snapshots) sessions(ctx context.Context, l lab) error {
	err := s.overwrite(ctx, l)
	other := l.scope()
	other.Session = "other"
	records, listErr := s.Records(ctx, sdk.RecordsRequest{Scope: other})
	_, undoErr := s.undo(ctx, l, sdk.UndoRequest{Scope: other, Target: 1})
	return first(err, listErr, want("the number of another session's records", len(records), 0),
		wantCode("undoing another session's call", undoErr, sdk.ErrUndoUnavailable), holds(l.in("f"), "changed!\n"))
}

func (s snapshots) restart(ctx context.Context, l lab) error {
	earlier, err := s.another(ctx)
	if err != nil {
		return err
	}
	err = earlier.Snapshot().Begin(ctx, sdk.BeginRequest{Scope: l.scope(), Call: 1})
	earlier.Close()
	err = first(err, os.Remove(l.in("f")))
	record, endErr := s.End(ctx, l.scope(), 1)
	_, undoErr := s.undo(ctx, l, sdk.UndoRequest{Target: 1})
	return first(err, endErr, want("what was created, modified and deleted", counts(record), "0 0 1"), undoErr, untouched(l.w))
}
