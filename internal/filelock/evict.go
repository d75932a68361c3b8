package filelock

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// evictorPrefix starts the name of the held file by which a process says that it is evicting.
const evictorPrefix = ".evict-"

// evictReaders removes a lock file that no process has open for writing, and reports whether it did.
func evictReaders(path string) bool {
	lease, onlyReaders := shutOutWriters(path)
	if !onlyReaders {
		return false
	}
	defer func() { _ = lease.Close() }()

	// If two processes evicted at once, the slower would remove the file that had replaced this one. So
	// each first announces itself.
	own := filepath.Join(filepath.Dir(path), evictorPrefix+rand.Text())
	mark, err := Publish(own, nil)
	if err != nil {
		return false
	}
	defer func() { _, _ = os.Remove(own), mark.Close() }()
	return isOnlyEvictor(own) && isAt(lease, path) && os.Remove(path) == nil
}

// isOnlyEvictor also removes the files of evictors that died. Each evictor publishes its file
// before it looks, so of any two at least one sees the other.
func isOnlyEvictor(own string) bool {
	entries, err := os.ReadDir(filepath.Dir(own))
	if err != nil {
		return false
	}
	for _, entry := range entries {
		other := filepath.Join(filepath.Dir(own), entry.Name())
		if other == own || !strings.HasPrefix(entry.Name(), evictorPrefix) {
			continue
		}
		if HeldAt(other) {
			return false
		}
		_ = os.Remove(other)
	}
	return true
}

// shutOutWriters succeeds if no process has the lock file open for writing. None can then open
// it so until the result is closed. It fails wherever the system cannot tell.
func shutOutWriters(path string) (*os.File, bool) {
	if !hasLeases {
		return nil, false
	}
	f, err := os.OpenFile(path, os.O_RDONLY|OpenFlags, 0)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(path, 0o600) == nil {
		f, err = os.OpenFile(path, os.O_RDONLY|OpenFlags, 0)
		_ = os.Chmod(path, lockMode)
	}
	if err != nil {
		return nil, false
	}
	if !takeLease(f) {
		_ = f.Close()
		return nil, false
	}
	return f, true
}
