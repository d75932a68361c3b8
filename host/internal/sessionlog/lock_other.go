//go:build !unix

package sessionlog

import (
	"os"
	"runtime"

	"github.com/cordon/cordon/sdk"
)

const openFlags = 0

func tryLock(*os.File, lockKind) error {
	return sdk.Errorf(sdk.ErrSessionUnavailable, "sessions cannot be stored on %s; use Linux or macOS", runtime.GOOS)
}

func unlock(*os.File) {}
