//go:build unix && !linux

package proc

import (
	"errors"
	"os"
)

// ioctlPending is FIONREAD.
const ioctlPending = 0x4004667f

func splice(_, _ *os.File) error { return errors.ErrUnsupported }
