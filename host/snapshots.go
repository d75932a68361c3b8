package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
)

// workspaceSnapshots is a root's [sdk.SnapshotScope.Store].
func workspaceSnapshots(stateDir, root string) string {
	return filepath.Join(policy.SnapshotDir(stateDir), policy.CacheName(root))
}

// snapshotName is [sdk.SnapshotScope.Session]. It tells a session from an earlier one with the same ID.
func snapshotName(h sessionlog.Header) string {
	return fmt.Sprintf("%s@%d", h.ID, h.Created.UnixMilli())
}

// removeSession deletes a session's log and its records.
func (s *Store) removeSession(id string) error {
	header, unreadable := s.logs().Header(id)
	if err := s.logs().Remove(id); err != nil || unreadable != nil {
		return err
	}
	dir := workspaceSnapshots(s.dir, string(header.Root))
	records := filepath.Join(dir, "sessions", snapshotName(header))
	if _, err := os.Lstat(records); err != nil {
		return nil
	}
	err := os.RemoveAll(records)
	// This file tells the snapshot plugin that there is content to free. Without it, the content is
	// freed when the store is next pruned.
	_ = os.WriteFile(filepath.Join(dir, "sweep"), nil, 0o600)
	return err
}

// removeOrphanedSnapshots deletes a root's snapshots, and the digests that an undo needs, if none of its sessions is left.
func (s *Store) removeOrphanedSnapshots(root string) error {
	sessions, err := s.Sessions()
	if err != nil || slices.ContainsFunc(sessions, func(info SessionInfo) bool { return info.Root == root }) {
		return err
	}
	return errors.Join(os.RemoveAll(workspaceSnapshots(s.dir, root)), os.RemoveAll(filepath.Join(audit.OwnedDir(s.dir), audit.OwnedName(root))))
}

// undoCandidates are the entries of dir for workspaces with no open session. nameOf gives a root's entry, which was
// last used when one of the root's sessions was.
func undoCandidates(sessions []SessionInfo, kind, dir string, nameOf func(root string) string) (found []candidate, _ error) {
	entries, err := os.ReadDir(dir)
	if missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		path, used, live := filepath.Join(dir, entry.Name()), info.ModTime(), false
		// The most recently used comes last.
		for _, session := range slices.Backward(sessions) {
			if nameOf(session.Root) == entry.Name() {
				used, live = session.Modified, live || session.Live
			}
		}
		if !live {
			found = append(found, candidate{Garbage{kind, path, treeSize(path)}, used, func() error { return os.RemoveAll(path) }})
		}
	}
	return found, nil
}
