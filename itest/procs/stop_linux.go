package procs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Stop stops a process, and returns when all of its threads have stopped. The signal alone wakes
// one thread, and until that one runs the others go on answering.
func Stop(t testing.TB, pid int) {
	t.Helper()
	if pid <= 0 || syscall.Kill(pid, syscall.SIGSTOP) != nil {
		t.Fatalf("process %d could not be stopped", pid)
	}
	runs := func(status string) bool {
		text, err := os.ReadFile(status)
		return err == nil && !strings.Contains(string(text), "\nState:\tT") && !strings.Contains(string(text), "\nState:\tZ")
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		if threads, _ := filepath.Glob(path(pid, "task/*/status")); !slices.ContainsFunc(threads, runs) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("process %d did not stop", pid)
		}
	}
}
