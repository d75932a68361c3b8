package reaper

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/timerslack"
)

// helper is the pid of a child that is this program again.
type helper int

// startHelper hands the files over as descriptors 3 and up.
func startHelper(name string, attr *syscall.SysProcAttr, files ...int) (helper, error) {
	const none = ^uintptr(0)
	// A helper gets one processor, because with a spare one Go's monitor thread polls for as long as a
	// reaper waits in a system call. A machine needs a spare all the same, because a fork blocks its
	// processor, which the other reapers need.
	processors := "GOMAXPROCS=1"
	if name == machineName {
		processors = "GOMAXPROCS=2"
	}
	var pid int
	var err error
	timerslack.Usual(func() {
		pid, err = StartChild("/proc/self/exe", []string{name}, &syscall.ProcAttr{
			Dir: "/", Env: []string{processors, "GOGC=25"}, Files: append([]uintptr{none, none, none}, asFiles(files)...), Sys: attr,
		})
	})
	if err != nil {
		return 0, fmt.Errorf("cannot start %s from /proc/self/exe: %w", name, err)
	}
	return helper(pid), nil
}

// Pid returns the process's id.
func (h helper) Pid() int { return int(h) }

// awaitExit sends a signal, and waits for the process to end. Its pid stays taken until [helper.collect].
func (h helper) awaitExit(sig unix.Signal) {
	_ = unix.Kill(int(h), sig)
	for errors.Is(unix.Waitid(unix.P_PID, int(h), nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
}

func (h helper) collect(sig unix.Signal) {
	h.awaitExit(sig)
	_, _ = ReapChild(int(h))
}
