//go:build linux || darwin

package snapshotlocal

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// maxCompared bounds one side of a diff, and maxDiffs those of one answer.
const (
	maxCompared = 1 * mib
	maxDiffs    = 32 * mib
)

func (w *workspace) show(ctx context.Context, req sdk.RecordsRequest) (records []sdk.Record, _ error) {
	// On a full disk that fails, and the records that exist are still worth showing.
	if err := w.finishAbandoned(ctx, w.openCalls()); err != nil {
		hclog.Default().Warn("could not record a call that was cut off", "error", err)
	}
	room := maxDiffs
	for _, r := range readRecords(filepath.Join(w.dir, "sessions", req.Scope.Session)) {
		if req.Call != 0 && r.Call != req.Call {
			continue
		}
		list, err := readChanges(w.store, objects.Hash(r.Changes))
		out := r.public(list, w.ceded(r))
		if err != nil {
			out.Irreversible = []sdk.Omission{{Path: ".", Reason: sdk.OmittedFailed, Detail: err.Error()}}
		}
		for _, c := range list {
			if !req.Changes && !req.Diffs || !c.counts() {
				continue
			}
			shown := c.public()
			if req.Diffs && room > 0 {
				shown.Diff = w.describe(c)
			} else if req.Diffs {
				shown.Diff = "not compared: there is too much to show at once\n"
			}
			out.Changes, room = append(out.Changes, shown), room-len(shown.Diff)
		}
		records = append(records, out)
	}
	return records, nil
}

// describe returns a change's diff. What is hidden now may have been copied before it was.
func (w *workspace) describe(c change) string {
	if slices.ContainsFunc(w.excluded.hidden, func(path string) bool { return under(c.path, path) }) ||
		matchesAny(w.excluded.patterns, filepath.Join(w.root, c.path), false) {
		return "not compared: " + string(sdk.OmittedHidden) + "\n"
	}
	var text strings.Builder
	if c.before.kind == c.after.kind && c.before.mode != c.after.mode {
		fmt.Fprintf(&text, "mode %04o becomes %04o\n", c.before.mode, c.after.mode)
	}
	if c.before.kind == c.after.kind && c.before.gap == copied && c.after.gap == copied && c.before.hash == c.after.hash {
		return text.String()
	}
	var names, contents [2]string
	for i, e := range [...]entry{c.before, c.after} {
		names[i] = [...]string{"a/", "b/"}[i] + sdk.Visible(c.path)
		switch {
		case e.gap != copied:
			return text.String() + "not compared: " + string(e.gap.reason()) + "\n"
		case e.kind != regular && e.kind != symlink:
			names[i] = "/dev/null"
			continue
		case e.size > maxCompared:
			return text.String() + "not compared: over 1 MiB\n"
		}
		data, err := w.store.Get(e.hash)
		switch {
		case err != nil:
			return text.String() + "not compared: " + err.Error() + "\n"
		case e.kind == symlink:
			contents[i] = "a link to " + sdk.Visible(string(data)) + "\n"
		case bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data):
			return text.String() + "not compared: not text\n"
		default:
			contents[i] = string(data)
		}
	}
	return text.String() + udiff.Unified(names[0], names[1], contents[0], contents[1])
}
