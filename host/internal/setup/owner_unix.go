//go:build unix

package setup

import (
	"os"
	"syscall"
)

// keepOwner gives a draft the owner of the file that it replaces. Only root has to, and only root can.
func keepOwner(draft *os.File, path string) error {
	var old syscall.Stat_t
	if os.Geteuid() == 0 && syscall.Stat(path, &old) == nil {
		return draft.Chown(int(old.Uid), int(old.Gid))
	}
	return nil
}
