package sandbox

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/itest/harness"
)

// The gate at which a command waits for its cgroup becomes any program, so it must obey nobody but a reaper.
func TestAGateOpensOnlyForItsOwnProgram(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	defer func() { _, _ = ours.Close(), theirs.Close() }()
	if _, err := ours.Write([]byte{1}); err != nil {
		t.Fatal(err)
	}
	gate := e.Command("3", "/bin/sh", "-c", ": >ran")
	gate.Args[0], gate.ExtraFiles = "cordon-gate", []*os.File{theirs}
	if r := e.Finish(gate); r.Code != 125 || r.Stderr != "" {
		t.Error(r)
	}
	e.WantMissing("ran")
}
