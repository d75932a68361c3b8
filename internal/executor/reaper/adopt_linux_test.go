package reaper

import (
	"errors"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// In a session's place, the process that adopts orphans also probes the runners, and needs each probe's status.
func TestOnlyAnUnknownChildIsTakenForAnOrphan(t *testing.T) {
	Adopt()
	argv := []string{"/bin/sh", "-c", "exit 7"}
	own, ownErr := StartChild(argv[0], argv, nil)
	orphan, orphanErr := syscall.ForkExec(argv[0], argv, nil)
	if err := errors.Join(ownErr, orphanErr); err != nil {
		t.Fatal(err)
	}
	helper(own).awaitExit(0)
	helper(orphan).awaitExit(0)
	clearOrphans(false)
	if status, err := ReapChild(own); err != nil || status.ExitStatus() != 7 {
		t.Errorf("the known child's status is %d: %v", status.ExitStatus(), err)
	}
	if _, err := unix.Wait4(orphan, nil, unix.WNOHANG, nil); !errors.Is(err, unix.ECHILD) {
		t.Errorf("the orphan was not reaped: %v", err)
	}
}
