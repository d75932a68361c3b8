// Package writeerr tells output that was lost from output that nobody wanted.
package writeerr

import (
	"errors"
	"syscall"
)

// Reason says why the system refused a write. It is empty if it did not, or if only the reader has gone.
func Reason(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.EPIPE && errno != syscall.ECONNRESET {
		return errno.Error()
	}
	return ""
}
