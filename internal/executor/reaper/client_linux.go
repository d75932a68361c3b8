package reaper

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/internal/linux/seccomp"
)

// Reaper is the owner's handle on a reaper process. It is the [process.Tree] of the command that it runs.
type Reaper struct {
	// helper is the reaper's own process or, with inMachine, the machine that it is a thread of.
	helper
	inMachine bool
	requests  socket
	control   *os.File
	// leader is the running command's pid.
	leader int
	// parting is the signal that Close sends, if that is not KILL.
	parting unix.Signal
	spent   atomic.Bool
}

// Start starts a reaper, and does not wait for it to be ready. Only one for a terminal can run a [process.Spec] with Terminal.
func Start(terminal bool) (*Reaper, error) {
	// A new process group or a new session keeps the reaper from the terminal's signals, and from a
	// kill of the owner's group.
	attr := &syscall.SysProcAttr{Setpgid: terminal, Setsid: !terminal}
	return connect(func(requests, control int) (helper, error) { return startHelper(reaperName, attr, requests, control) }, false)
}

// connect makes a reaper's two descriptors, and lends their far ends to start.
func connect(start func(requests, control int) (helper, error), inMachine bool) (*Reaper, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer closeAll(pair[1])
	var control [2]int
	if err := unix.Pipe2(control[:], unix.O_CLOEXEC); err != nil {
		closeAll(pair[0])
		return nil, err
	}
	defer closeAll(control[0])
	h, err := start(pair[1], control[0])
	if err != nil {
		closeAll(pair[0], control[1])
		return nil, err
	}
	return &Reaper{helper: h, inMachine: inMachine, requests: socket{fd: pair[0]}, control: os.NewFile(uintptr(control[1]), "control")}, nil
}

// Arm puts every later command under a filter. With listen it returns the filter's listener. A reaper
// that fails to arm is unchanged, except that it has no_new_privs.
func (r *Reaper) Arm(filter seccomp.Program, listen bool) (listener int, err error) {
	h := header{Op: opArm}
	if listen {
		h.Flags = flagListen
	}
	body, _ := binary.Append(nil, binary.NativeEndian, filter)
	if _, err := r.call(h, nil, body); err != nil {
		return -1, err
	}
	if files := r.requests.take(); len(files) > 0 {
		return files[0], nil
	}
	return -1, nil
}

// Spawn is a [process.Starter].
func (r *Reaper) Spawn(spec process.Spec) (process.Tree, error) {
	body, err := joinStrings(slices.Concat([]string{spec.Dir, spec.Cgroup}, spec.Argv, spec.Env))
	if err != nil {
		return nil, err
	}
	h := header{Op: opSpawn, Argc: uint32(len(spec.Argv)), Wrapped: uint32(spec.Wrapped)}
	if spec.Contain {
		h.Flags = flagContain
	}
	if spec.Pauses {
		h.Flags |= flagPauses
	}
	if spec.Terminal {
		h.Group = uint32(unix.Getpgrp())
		// The reaper will ignore the keyboard's signals from here on. A later command would inherit
		// that, so the reaper is not used again.
		r.spent.Store(true)
	}
	files := make([]int, len(spec.Files))
	for i, f := range spec.Files {
		files[i] = int(f.Fd())
	}
	defer runtime.KeepAlive(spec.Files)
	if r.leader, err = r.call(h, files, body); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reaper) call(h header, files []int, body []byte) (int, error) {
	if err := r.requests.sendRequest(h, files, body); err != nil {
		return 0, r.lost(err)
	}
	answer, _, err := r.await()
	return int(answer.Value), err
}

func (r *Reaper) await() (reply, []byte, error) {
	for r.inMachine && r.requests.staysQuiet(nudgeAfter) {
		r.nudge()
	}
	answer, body, err := r.requests.readReply()
	if err != nil {
		return reply{}, nil, r.lost(err)
	}
	if answer.Last != 0 {
		r.spent.Store(true)
	}
	if answer.Errno != 0 {
		return reply{}, nil, failure(answer.Errno)
	}
	return answer, body, nil
}

// lost does not wrap the cause, because a caller could mistake it for the errno of a failed spawn.
func (r *Reaper) lost(cause error) error {
	r.spent.Store(true)
	return fmt.Errorf("the process that watches over the command ended: %v", cause) //nolint:errorlint // see above
}

// Wait implements [process.Tree].
func (r *Reaper) Wait() (process.Exit, error) {
	answer, named, err := r.await()
	if err != nil {
		// The command died with its reaper. Without Adopt, its group is all that can still be found.
		_ = unix.Kill(-r.leader, unix.SIGKILL)
		r.awaitExit(unix.SIGKILL)
		clearOrphans(true)
		return process.Exit{}, err
	}
	exit := process.ExitOf(syscall.WaitStatus(answer.Value))
	if answer.Left > 0 {
		exit.Left = &process.Leftovers{Count: int(answer.Left), Commands: strings.Split(string(named), "\x00")}
	}
	return exit, nil
}

// Standby starts a launcher ahead of the next Spawn, which is likely to be of that program. See package launch.
func (r *Reaper) Standby(program string) {
	r.parting = unix.SIGCONT
	if err := r.requests.sendRequest(header{Op: opStandby}, nil, []byte(program)); err != nil {
		r.spent.Store(true)
	}
}

// PauseOnWrite has the kernel stop the running command's runner whenever something is written to the pipe, before
// the runner can do anything more. The reaper lets it go on, if the [process.Spec] has Pauses.
func (r *Reaper) PauseOnWrite(readEnd *os.File) {
	conn, err := readEnd.SyscallConn()
	if err != nil {
		return
	}
	// If this fails, the result merely does not say what the command left.
	_ = conn.Control(func(fd uintptr) {
		if _, err := unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGSTOP)); err == nil {
			_, _ = unix.FcntlInt(fd, unix.F_SETOWN, r.leader)
			_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_NONBLOCK|unix.O_ASYNC)
		}
	})
}

// Signal implements [process.Tree].
func (r *Reaper) Signal(sig syscall.Signal) { r.signal(byte(sig)) }

// Forward implements [process.Tree].
func (r *Reaper) Forward(sig syscall.Signal) { r.signal(byte(sig) | forwardBit) }

func (r *Reaper) signal(b byte) {
	// The signal may arrive after the command has ended, and hit the next command. So the reaper is not used again.
	r.spent.Store(true)
	_, _ = r.control.Write([]byte{b})
	// Without signal scoping a command could have stopped its reaper.
	_ = unix.Kill(r.Pid(), unix.SIGCONT)
}

// Usable reports whether the reaper is alive and can run another command.
func (r *Reaper) Usable() bool { return !r.spent.Load() && r.requests.staysQuiet(0) }

// Close ends the reaper, which must not be running a command.
func (r *Reaper) Close() {
	_ = r.control.Close()
	closeAll(r.requests.fd)
	if !r.inMachine {
		// A reaper that has a standby is left to end by itself, so that it can reap the standby.
		r.collect(cmp.Or(r.parting, unix.SIGKILL))
	}
	if r.spent.Load() {
		clearOrphans(false)
	}
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
