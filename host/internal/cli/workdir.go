package cli

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// workdirIn returns the current folder, relative to root. From outside the workspace, a command starts at the root.
// A command that was meant for a folder of the workspace which is gone must not.
func workdirIn(root string) (string, error) {
	cwd, err := syscall.Getwd()
	if err != nil {
		// Linux still says where the folder was.
		if was, _ := os.Readlink("/proc/self/cwd"); was != "" && !sdk.Within(strings.TrimSuffix(was, " (deleted)"), root) {
			return "", nil
		}
		return "", sdk.NewError(sdk.ErrInvalidWorkdir, "the current folder cannot be found").WithCause(err).
			WithFix("it may have been removed or replaced, so change to it again, or to another")
	}
	if cwd == root || !sdk.Within(cwd, root) {
		return "", nil
	}
	return filepath.Rel(root, cwd)
}
