package sdk

import (
	"context"
	"time"
)

// Snapshot is the seam that records what each call changes in its workspace, and puts it back.
//
// Unlike the plugins of other seams, a snapshot plugin stores data about sessions. It keeps that data
// on the disk, in [SnapshotScope.Store]. Several processes may share a store, and any of them may be
// killed. Treat the workspace as hostile: follow no link in it, and expect it to change while you work.
type Snapshot interface {
	// Prepare takes the workspace's first snapshot, so that the first Begin need not.
	Prepare(ctx context.Context, scope SnapshotScope) error
	// Begin notes the workspace as it is before a call.
	Begin(ctx context.Context, req BeginRequest) error
	// End records what has changed since the call's Begin, even if an earlier process of the plugin
	// served that Begin. The record has no Changes. A call that changed nothing need not be kept.
	End(ctx context.Context, scope SnapshotScope, call int64) (Record, error)
	// Records returns the records of the scope's session, in the order of their calls.
	Records(ctx context.Context, req RecordsRequest) ([]Record, error)
	// Undo puts back what one call changed. Unless it is a dry run, the host calls Begin before it and End
	// after it, so that the undo is recorded too. If there are conflicts and it is not forced, it changes
	// nothing, and returns no error. If the target call has no record, it fails with [ErrUndoUnavailable].
	Undo(ctx context.Context, req UndoRequest) (UndoResult, error)
}

// Failures of the snapshot seam, and of an undo.
const (
	// ErrSnapshotFailed means that the workspace or the store could not be read or written.
	ErrSnapshotFailed Code = "SNAPSHOT_FAILED"
	// ErrUndoUnavailable means that there is no record to undo.
	ErrUndoUnavailable Code = "UNDO_UNAVAILABLE"
	// ErrUndoConflict means that a path has changed again since the call, so nothing was changed.
	ErrUndoConflict Code = "UNDO_CONFLICT"
	// ErrUndoIncomplete means that some paths could not be written. The undo can be run again.
	ErrUndoIncomplete Code = "UNDO_INCOMPLETE"
)

// SnapshotScope says whose calls are recorded, and where.
type SnapshotScope struct {
	// Root is the canonical workspace root.
	Root string
	// Store is the folder for this workspace's snapshots, beside those of other workspaces. It may not
	// exist. The host removes it when none of the workspace's sessions is left.
	Store string
	// Session is a file name that identifies one session. Keep the data that belongs only to that session
	// under sessions/SESSION in the store. When the host removes the session, it removes that folder, and
	// then creates the empty file "sweep" in the store to say that there may be content to free.
	Session string
	// Hidden are canonical paths whose content must reach neither the store nor a diff.
	Hidden []string
	// Patterns hide their matches in the same way.
	Patterns []Pattern
	// Ignored are Cordon's own folders, which are no part of the workspace even if they lie in it.
	Ignored []string
}

// BeginRequest is a call that is about to run.
type BeginRequest struct {
	Scope SnapshotScope
	// Call is the call's number in its session, from 1.
	Call int64
	// Label says what the call is, for a person.
	Label string
	// NoCommand promises that the call runs no command, and so makes no hard link.
	NoCommand bool
}

// RecordsRequest chooses records.
type RecordsRequest struct {
	Scope SnapshotScope
	// Call chooses one call. Zero chooses all.
	Call int64
	// Changes asks for [Record.Changes], and Diffs for those with [Change.Diff].
	Changes, Diffs bool
}

// Record is what one call did to the workspace.
type Record struct {
	Call  int64
	Label string
	// Time is when the call began, and Ended when its record was made.
	Time, Ended time.Time
	// Created, Modified and Deleted count paths: files, links and folders.
	Created, Modified, Deleted int
	Changes                    []Change
	// Irreversible are the first few paths that an undo cannot put back, and MoreIrreversible counts the rest.
	Irreversible     []Omission
	MoreIrreversible int
	// Undoes is the call that this one undid, if any. Unfinished says that it may have stopped partway.
	Undoes     int64
	Unfinished bool
	// Interrupted says that the plugin did not see the call end, and so made the record later.
	Interrupted bool
	// Pruned is set by End. It counts the older records that were dropped to make room.
	Pruned int
	// Unrecorded is set by the host, for a call that could not be recorded. It says why, and the counts are unknown.
	Unrecorded string
}

// ChangeKind is what happened to a path.
type ChangeKind string

// The kinds of change.
const (
	ChangeCreated  ChangeKind = "created"
	ChangeModified ChangeKind = "modified"
	ChangeDeleted  ChangeKind = "deleted"
)

// Change is one path that changed.
type Change struct {
	// Path is relative to the root.
	Path string
	Kind ChangeKind
	// Folder says that the path is a folder, or was one if it is deleted.
	Folder bool
	// Diff is a unified diff, or a line that says why there is none.
	Diff string
}

// Omission is a path that an undo does not put back.
type Omission struct {
	// Path is relative to the root.
	Path   string         `json:"path"`
	Reason OmissionReason `json:"reason"`
	// Detail adds to the reason, for a person.
	Detail string `json:"detail,omitzero"`
}

// OmissionReason says why. Later releases add reasons, so treat an unknown one as text.
type OmissionReason string

// The reasons.
const (
	OmittedRebuildable OmissionReason = "rebuildable" // a folder that can be rebuilt, and is not copied
	OmittedTooLarge    OmissionReason = "too-large"   // a file over the size limit
	OmittedOverBudget  OmissionReason = "over-budget" // the store had no room for it
	OmittedTooDeep     OmissionReason = "too-deep"    // a folder below the depth limit
	OmittedUnreadable  OmissionReason = "unreadable"  // the user may not read it
	OmittedSpecial     OmissionReason = "special"     // a FIFO, a socket or a device
	OmittedHidden      OmissionReason = "hidden"      // the policy hides it
	OmittedProtected   OmissionReason = "protected"   // the undo's policy does not let it be written
	OmittedNotEmpty    OmissionReason = "not-empty"   // a new folder that holds something which stays
	OmittedMovedAside  OmissionReason = "moved-aside" // it was in the way, and has no copy; Detail is its new name
	OmittedInUse       OmissionReason = "in-use"      // git's objects, in a repository that has changed since the call
	OmittedOtherCall   OmissionReason = "other-call"  // it changed during a call within this one; Detail names that call
	OmittedFailed      OmissionReason = "failed"      // writing it failed; Detail is the cause
)

// UndoRequest asks for one call's changes to be put back.
type UndoRequest struct {
	Scope SnapshotScope
	// Call is the undo's own number, and Target that of the call to undo.
	Call, Target int64
	// Policy says what may be written. A path that it forbids is left, and the rest is restored.
	Policy Policy
	// Force also restores paths that have changed again since the call. DryRun changes nothing, and
	// returns what would happen.
	Force, DryRun bool
}

// UndoResult is what an undo did, or would do. Its paths are relative to the root.
type UndoResult struct {
	// Changes are the changes that the undo itself made. For example, a file that the call deleted is
	// listed as created.
	Changes []Change
	// Conflicts are the paths that have changed again since the call.
	Conflicts []string
	// Left are the paths that were not put back.
	Left []Omission
	// Gone are the paths that the call made and that were no longer there. They may have been moved.
	Gone []string
}

// SourceSnapshots is the source of the rule for the folder that holds every [SnapshotScope.Store]. The
// rule hides the folder if the policy hides anything else. Otherwise it only protects it, because
// hiding a folder is expensive for some runners. See [Policy.WithSnapshotsHidden].
const SourceSnapshots Source = "snapshots"

// WithSnapshotsHidden returns the policy with its rule from [SourceSnapshots] made hidden.
// A runner that can hide a folder at no cost to the command should enforce this in place of p.
func (p Policy) WithSnapshotsHidden() Policy {
	rules := make([]Rule, len(p.Rules))
	for i, r := range p.Rules {
		if r.Source == SourceSnapshots && r.Kind == KindDir {
			r.Access = AccessHidden
		}
		rules[i] = r
	}
	if len(rules) > 0 {
		p.Rules = rules
	}
	return p
}
