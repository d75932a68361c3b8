package trust

import (
	"os"
	"slices"
	"sync"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk/safepath"
)

// Keeper knows what is untrusted now. It is safe for concurrent use.
type Keeper struct {
	stateDir string
	record   Record
	// pathList is Cordon's own PATH.
	pathList string

	mu sync.Mutex
	// recorded is the record as of its stamp, assumed is what this process distrusts besides, and all is both.
	recorded, all *safepath.Untrusted
	assumed       []string
	stamp         filestat.Stamp
	search        searchPath
}

// NewKeeper returns a keeper for a state folder and a PATH. It touches no file.
func NewKeeper(stateDir, pathList string) *Keeper {
	return &Keeper{stateDir: stateDir, record: RecordIn(stateDir), pathList: pathList}
}

// Assume distrusts canonical paths in this process, whether or not a command has yet run there.
func (k *Keeper) Assume(paths ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.assume(paths)
}

func (k *Keeper) assume(paths []string) {
	for _, path := range paths {
		if !slices.Contains(k.assumed, path) {
			k.assumed, k.all = append(k.assumed, path), nil
		}
	}
}

// Remember distrusts canonical paths from now on, in every process. Call it
// before a command can write there. If it fails, they are still assumed.
func (k *Keeper) Remember(paths ...string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	fresh := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "/" || k.recorded.Holding(path) != "" })
	if len(fresh) == 0 {
		return nil
	}
	k.assume(fresh)
	return k.record.add(fresh)
}

// Untrusted returns everything that is assumed or remembered. It is the same pointer until that changes.
func (k *Keeper) Untrusted() (*safepath.Untrusted, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.untrusted()
}

func (k *Keeper) untrusted() (*safepath.Untrusted, error) {
	if stamp := stampAt(string(k.record)); k.recorded == nil || stamp != k.stamp || stamp == (filestat.Stamp{}) {
		// Judge the stamp before reading the record. By the end of the reading, the stamp could look
		// old enough and yet have missed a change.
		reliable := stamp.Reliable()
		entries, err := k.record.Entries()
		if err != nil {
			return nil, err
		}
		paths := make([]string, len(entries))
		for i, entry := range entries {
			paths[i] = entry.Path
		}
		if now := safepath.New(paths); k.recorded == nil || !slices.Equal(now.Paths(), k.recorded.Paths()) {
			k.recorded, k.all = now, nil
		}
		if k.stamp = stamp; !reliable {
			k.stamp = filestat.Stamp{}
		}
	}
	if k.all == nil {
		k.all = k.recorded.With(slices.Concat(k.assumed, policy.OtherNames(k.recorded.Paths()))...)
	}
	return k.all, nil
}

// stampAt is zero for a path that cannot be looked at.
func stampAt(path string) filestat.Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return filestat.Stamp{}
	}
	return filestat.StampOf(info)
}

// StateDir returns the folder that the keeper was made for.
func (k *Keeper) StateDir() string { return k.stateDir }
