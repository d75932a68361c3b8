package host

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/filelock"
)

const (
	// fileLocks is how many locks all files share, so that the state folder does not grow with them.
	fileLocks = 16
	// The wait for a lock is cut into steps, so that a cancelled call can give up between them.
	fileLockStep  = 250 * time.Millisecond
	fileLockSteps = 40
)

// lockFile shuts out every other write and edit of a file, by any host with this state folder and through any fs plugin.
// No confined command can hold the lock. If it cannot be made, or its holder has been stopped, the change goes on
// under the plugin's own checks.
func (s *Store) lockFile(ctx context.Context, canonical string) (unlock func(), _ error) {
	// The lock is chosen by the file's last name in one case, which stays the same through a second
	// mount and in a folder that ignores case.
	n := crc32.ChecksumIEEE([]byte(strings.ToLower(filepath.Base(canonical)))) % fileLocks
	path := filepath.Join(s.dir, "locks", fmt.Sprintf("%d.change", n))
	for range fileLockSteps {
		lock, err := filelock.Acquire(path, filelock.Exclusive, fileLockStep)
		if err == nil {
			return lock.Release, nil
		}
		if !errors.Is(err, filelock.ErrLocked) || ctx.Err() != nil {
			break
		}
	}
	return func() {}, ctx.Err()
}
