package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

const (
	// manyDeleted is the number of deleted paths from which a result mentions them.
	manyDeleted = 20
	// maxPaths bounds a list in one line, and maxPathLines one with a line to each path.
	maxPaths     = 8
	maxPathLines = 40
)

// Counts is what a call did, such as "2 created, 1 deleted".
func Counts(r sdk.Record) string {
	var parts []string
	for i, n := range []int{r.Created, r.Modified, r.Deleted} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", []sdk.ChangeKind{sdk.ChangeCreated, sdk.ChangeModified, sdk.ChangeDeleted}[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// Changed is the lines that a result needs about what its call changed. how names the way to undo it.
func Changed(r sdk.Record, denied bool, how string) (lines []string) {
	switch {
	case denied && Counts(r) != "":
		lines = append(lines, fmt.Sprintf("[undo: this call changed the workspace although it was denied (%s); "+
			"if it is half done, put that back before the retry, using %s]", Counts(r), how))
	case r.Deleted >= manyDeleted && r.Undoes == 0:
		lines = append(lines, fmt.Sprintf("[undo: this call deleted %d files and folders; if that was not meant, put them back using %s]", r.Deleted, how))
	}
	if len(r.Irreversible) > 0 {
		var named []string
		for _, o := range r.Irreversible[:min(len(r.Irreversible), maxPaths)] {
			named = append(named, Omission(o))
		}
		lines = append(lines, "[undo: what this call did to these cannot be undone: "+andMore(named, len(r.Irreversible)+r.MoreIrreversible)+"]")
	}
	if r.Interrupted {
		lines = append(lines, "[undo: the recording of this call was cut off, so its later changes cannot be undone]")
	}
	if r.Pruned > 0 {
		lines = append(lines, fmt.Sprintf("[undo: the snapshots reached their budget, so the %d oldest recorded calls can no longer be undone]", r.Pruned))
	}
	return lines
}

// Unrecorded is the line of a call that could not be recorded.
func Unrecorded(err error) string {
	return "[undo: this call was not recorded, so it may be impossible to undo: " + sdk.Visible(err.Error()) + "]"
}

func andMore(named []string, total int) string {
	if total > len(named) {
		named = append(named, fmt.Sprintf("and %d more", total-len(named)))
	}
	return strings.Join(named, ", ")
}

func shortPath(path string) string { return sdk.Visible(fmt.Sprintf("%.300s", path)) }

// Paths names the first few paths, and counts the rest.
func Paths(paths []string) string {
	var named []string
	for _, path := range paths[:min(len(paths), maxPaths)] {
		named = append(named, shortPath(path))
	}
	return andMore(named, len(paths))
}

var omissionReasons = map[sdk.OmissionReason]string{
	sdk.OmittedRebuildable: "can be rebuilt, so not copied",
	sdk.OmittedTooLarge:    "too large to copy",
	sdk.OmittedOverBudget:  "no room for a copy in the snapshots' budget",
	sdk.OmittedTooDeep:     "too deep, so nothing in it is recorded",
	sdk.OmittedUnreadable:  "unreadable, so not copied",
	sdk.OmittedSpecial:     "a FIFO, socket or device",
	sdk.OmittedHidden:      "hidden, so not copied",
	sdk.OmittedProtected:   "the policy does not let it be written",
	sdk.OmittedNotEmpty:    "not empty",
	sdk.OmittedInUse:       "the repository has changed since the call, and may need what the call added here",
	sdk.OmittedOtherCall:   "it changed during another call",
	sdk.OmittedMovedAside:  "restored; what was there had no copy, and was kept under another name",
}

// Omission is a path, and why an undo does not put it back.
func Omission(o sdk.Omission) string {
	why, known := omissionReasons[o.Reason]
	if !known {
		why = string(o.Reason)
	}
	if o.Detail != "" {
		why += ": " + o.Detail
	}
	return shortPath(o.Path) + " (" + sdk.Visible(why) + ")"
}

// Step is one change of an undo's own.
func Step(c sdk.Change) string {
	verb, slash := "restore ", ""
	if c.Kind == sdk.ChangeDeleted {
		verb = "remove  "
	}
	if c.Folder {
		slash = "/"
	}
	return verb + shortPath(c.Path) + slash
}

// UndoSummary is the first line about an undo.
func UndoSummary(target sdk.Record, result sdk.UndoResult, dryRun bool) string {
	removed := 0
	for _, c := range result.Changes {
		if c.Kind == sdk.ChangeDeleted {
			removed++
		}
	}
	call := fmt.Sprintf("call %d (%s)", target.Call, sdk.Visible(target.Label))
	restored := count(len(result.Changes)-removed, "path")
	switch {
	case len(result.Changes) == 0 && len(result.Left) == 0:
		return "Nothing is left to undo of " + call + "."
	case dryRun:
		return fmt.Sprintf("Undoing %s would restore %s and remove %d.", call, restored, removed)
	case len(result.Left) > 0:
		return fmt.Sprintf("Undid %s in part: %s restored, %d removed.", call, restored, removed)
	default:
		return fmt.Sprintf("Undid %s: %s restored, %d removed.", call, restored, removed)
	}
}

// UndoWarnings are the lines that follow the summary.
func UndoWarnings(target sdk.Record, result sdk.UndoResult) (lines []string) {
	if target.Interrupted {
		lines = append(lines, "The recording of that call was interrupted, so it may include later changes by others.")
	}
	if len(result.Gone) > 0 {
		lines = append(lines, "These paths that it created were already gone, and may have been moved: "+Paths(result.Gone)+".")
	}
	return lines
}

// Undone is the result of the undo tool. earlier, unless it is zero, is the changing call before the target.
func Undone(target sdk.Record, result sdk.UndoResult, dryRun bool, earlier int64) string {
	lines := append([]string{UndoSummary(target, result, dryRun)}, UndoWarnings(target, result)...)
	some := func(total int, line func(int) string) {
		for i := range min(total, maxPathLines) {
			lines = append(lines, line(i))
		}
		if total > maxPathLines {
			lines = append(lines, fmt.Sprintf("and %d more", total-maxPathLines))
		}
	}
	some(len(result.Changes), func(i int) string { return Step(result.Changes[i]) })
	some(len(result.Left), func(i int) string { return "left    " + Omission(result.Left[i]) })
	if slices.ContainsFunc(result.Left, func(o sdk.Omission) bool { return o.Reason == sdk.OmittedProtected }) {
		lines = append(lines, fmt.Sprintf("The user can restore what the policy protects, with `cordon undo --call %d`.", target.Call))
	}
	if earlier != 0 {
		lines = append(lines, fmt.Sprintf("The last call that changed something before it was %d.", earlier))
	}
	return Lines("", lines...)
}
