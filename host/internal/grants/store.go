package grants

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/internal/atomicfile"
	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

const (
	storeVersion = 1
	lockPatience = 10 * time.Second
)

// dirIn returns the folder for grants in a state folder.
func dirIn(stateDir string) string { return filepath.Join(stateDir, "grants") }

// Store is one workspace's grants, in the state folder. It is safe for concurrent use, by any number of processes.
type Store struct {
	root, path string

	mu sync.Mutex
	// held is the file's content as of stamp.
	held  []sessionlog.Held
	stamp filestat.Stamp
}

// stored is the file.
type stored struct {
	Version int               `json:"version"`
	Root    sessionlog.Text   `json:"root"`
	Grants  []sessionlog.Held `json:"grants"`
}

// NewStore returns the store of a canonical root. It touches no file.
func NewStore(stateDir, root string) *Store {
	return &Store{root: root, path: filepath.Join(dirIn(stateDir), policy.CacheName(root)+".json")}
}

// List returns the grants, oldest first. Do not change the list. It costs one stat unless the file has changed.
func (s *Store) List() ([]sessionlog.Held, error) {
	info, err := os.Stat(s.path)
	if absent(err) {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var stamp filestat.Stamp
	if err == nil {
		stamp = filestat.StampOf(info)
	}
	if stamp != (filestat.Stamp{}) && stamp == s.stamp {
		return s.held, nil
	}
	s.stamp = filestat.Stamp{}
	reliable := stamp.Reliable()
	if s.held, err = s.read(); err == nil && reliable {
		s.stamp = stamp
	}
	return s.held, err
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func (s *Store) read() ([]sessionlog.Held, error) {
	data, err := os.ReadFile(s.path)
	if absent(err) {
		return nil, nil
	}
	var file stored
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	fix := "repair the file, or remove it and grant again"
	switch {
	case file.Version > storeVersion:
		err, fix = fmt.Errorf("it is in format version %d, and this Cordon reads up to version %d", file.Version, storeVersion), "upgrade Cordon"
	case err == nil && (file.Version != storeVersion || string(file.Root) != s.root):
		err = errors.New("it is not a list of this workspace's grants")
	}
	for _, h := range file.Grants {
		if err == nil {
			_, err = sdk.ParseGrant(string(h.Grant))
		}
	}
	if err != nil {
		return nil, sdk.NewError(sdk.ErrInvalidConfig, "the workspace's grants in %s cannot be read, so none of them applies", sdk.Visible(s.path)).
			WithCause(err).WithFix("%s", fix)
	}
	return file.Grants, nil
}

// Update replaces the list with what change makes of it. When it returns, the new list is on the disk.
func (s *Store) Update(change func([]sessionlog.Held) ([]sessionlog.Held, error)) error {
	lock, err := filelock.Acquire(filepath.Join(filepath.Dir(s.path), "lock"), filelock.Exclusive, lockPatience)
	if err != nil {
		return s.unwritable(err)
	}
	defer lock.Release()
	held, err := s.read()
	if err == nil {
		held, err = change(held)
	}
	if err != nil {
		return err
	}
	if err := s.write(held); err != nil {
		return s.unwritable(err)
	}
	return nil
}

func (s *Store) unwritable(err error) error {
	return sdk.NewError(sdk.ErrSessionUnavailable, "cannot change the workspace's grants in %s", sdk.Visible(s.path)).WithCause(err).
		WithFix("changing them needs write access to the state folder, so do it outside any sandbox")
}

// write renames a whole, synced file into place, so that a crash leaves the old list or the new one.
func (s *Store) write(held []sessionlog.Held) error {
	var err error
	if len(held) == 0 {
		if err = os.Remove(s.path); absent(err) {
			return nil
		}
	} else {
		err = s.replace(stored{storeVersion, sessionlog.Text(s.root), held})
	}
	if err != nil {
		return err
	}
	dir := filepath.Dir(s.path)
	return errors.Join(sessionlog.SyncDir(dir), sessionlog.SyncDir(filepath.Dir(dir)))
}

func (s *Store) replace(file stored) error {
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	// The lock makes the name this process's own, and the next writer replaces what a crash left.
	return atomicfile.Replace(s.path, s.path+".new", atomicfile.Synced(append(data, '\n')))
}
