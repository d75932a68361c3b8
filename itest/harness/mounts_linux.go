package harness

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// OwnMounts gives root's test, and the programs that its goroutine starts, mounts that no other test sees.
func OwnMounts(t *testing.T) {
	t.Helper()
	// The thread is never unlocked, and so ends with the test.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		Unavailable(t, "no mount namespace: %v", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		t.Fatal(err)
	}
}
