package reaper

import (
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/launch"
)

// A command must be in its cgroup before it can fork. clone3 could start it there, but the filter on the
// forking thread refuses that call. So the reaper forks a gate, which is this program again: it waits
// until it has been moved, and then becomes the command's runner.

const (
	gateName = "cordon-gate"
	// disguise is prefixed to each of the command's variables, so that none of them affects the gate's own Go runtime.
	disguise = "CORDON_GATE_"
	// unplaced marks an errno as that of moving the process, and not of starting its program.
	unplaced = 1 << 16
)

// place moves a process that has started nothing to the command's cgroup, if it has one.
func (s *server) place(pid int) (err error) {
	if s.group == "" {
		return nil
	}
	unfiltered(func() { err = s.group.Add(pid) })
	if err != nil {
		return syscall.Errno(errnoOf(err) | unplaced)
	}
	return nil
}

// forkPlaced is fork for a command that may have a cgroup.
func (s *server) forkPlaced(argv []string, attr *syscall.ProcAttr, group int) (int, error) {
	if s.group == "" {
		return s.fork(argv[0], argv, attr, group)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer closeAll(pair[0])
	env := []string{"GOMAXPROCS=1"}
	for _, variable := range attr.Env {
		env = append(env, disguise+variable)
	}
	argv = slices.Concat([]string{gateName, strconv.Itoa(len(attr.Files))}, argv)
	pid, err := s.fork("/proc/self/exe", argv, &syscall.ProcAttr{Dir: attr.Dir, Env: env, Files: append(attr.Files, uintptr(pair[1]))}, group)
	closeAll(pair[1])
	if err != nil {
		return 0, err
	}
	if err := s.openGate(pid, socket{fd: pair[0]}); err != nil {
		s.dismiss(pid)
		return 0, err
	}
	return pid, nil
}

// openGate returns once the gate has become its program. A gate that succeeds says "ready", and then nothing more.
func (s *server) openGate(pid int, gate socket) error {
	hear := func() (errno uint32, spoke bool) {
		for gate.staysQuiet(nudgeAfter) {
			// Another of the session's commands may have stopped it.
			_ = unix.Kill(pid, unix.SIGCONT)
		}
		err := binary.Read(&gate, binary.NativeEndian, &errno)
		return errno, err == nil
	}
	if _, ready := hear(); !ready {
		return unix.ESRCH | unplaced
	}
	if err := s.place(pid); err != nil {
		return err
	}
	// If the gate has been killed, that is the command's end.
	_ = gate.send([]byte{1})
	if errno, failed := hear(); failed {
		return syscall.Errno(errno)
	}
	return nil
}

func init() {
	if len(os.Args) < 3 || os.Args[0] != gateName {
		return
	}
	// The parent-death signal is set only on this thread, so this thread must be the one that calls exec.
	runtime.LockOSThread()
	if fd, err := strconv.Atoi(os.Args[1]); err == nil && startedByOwner(fd) {
		passGate(fd, os.Args[2:])
	}
	os.Exit(launch.FailureExit)
}

// passGate returns only if the program is not to be run, or cannot be.
func passGate(fd int, argv []string) {
	unix.CloseOnExec(fd)
	if IsShielded() {
		// Go's runtime has replaced the ignored signals that the runner was meant to inherit, so ignore them again.
		signal.Ignore(KeyboardSignals...)
	}
	var env []string
	for _, variable := range os.Environ() {
		if own, ok := strings.CutPrefix(variable, disguise); ok {
			env = append(env, own)
		}
	}
	reaper := socket{fd: fd}
	say := func(err error) error { return reaper.send(binary.NativeEndian.AppendUint32(nil, errnoOf(err))) }
	if say(nil) != nil {
		return
	}
	if _, err := reaper.Read(make([]byte, 1)); err == nil {
		_ = say(syscall.Exec(argv[0], argv, env))
	}
}

// failure returns the error that an errno in a reply stands for.
func failure(errno uint32) error {
	if errno&unplaced != 0 {
		return errors.New("it cannot be moved into its cgroup: " + syscall.Errno(errno&^unplaced).Error())
	}
	return syscall.Errno(errno)
}
