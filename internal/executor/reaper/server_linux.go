package reaper

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/cgroupfs"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/linux/seccomp"
)

// server is a reaper from the inside. It has a locked thread, which carries the filter
// and forks the commands. Whatever must work when nobody answers the filter runs elsewhere.
type server struct {
	requests socket
	control  *os.File
	// machine is nil for a reaper that is a process of its own.
	machine *machine
	thread  int
	standby *standby

	mu      sync.Mutex
	command command
	orphan  bool
	// group is the cgroup of the running command, or of the last one.
	group cgroupfs.Handle
}

// serve answers requests on the calling thread, which must be locked, until there can be no more.
func (s *server) serve() {
	s.thread = unix.Gettid()
	defer s.dismissStandby()
	go s.obey()
	for {
		h, files, body, err := s.requests.readRequest()
		switch {
		case err != nil:
		case h.Op == opArm:
			err = s.arm(h, body)
		case h.Op == opStandby:
			s.startStandby(string(body))
		default:
			err = s.run(h, files, body)
		}
		if err != nil && !errors.Is(err, errFinished) {
			// The reaper removes the cgroup itself, because the owner, which would normally do so, may be dead.
			unfiltered(s.group.Remove)
		}
		if err != nil {
			return
		}
	}
}

// errFinished ends a reaper that has told its owner so.
var errFinished = errors.New("finished")

// unfiltered runs f on a thread other than the locked one.
func unfiltered(f func()) {
	var done sync.WaitGroup
	done.Go(f)
	done.Wait()
}

func (s *server) arm(h header, body []byte) error {
	filter := make(seccomp.Program, len(body)/int(unsafe.Sizeof(unix.SockFilter{})))
	if _, err := binary.Decode(body, binary.NativeEndian, filter); err != nil {
		return err
	}
	if h.Flags&flagListen == 0 {
		_, err := filter.Install(0)
		return s.requests.sendReply(reply{Errno: errnoOf(err)}, "")
	}
	listener, err := filter.Install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		listener, err = filter.Install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err != nil {
		return s.requests.sendReply(reply{Errno: errnoOf(err)}, "")
	}
	// The reaper keeps no copy of the listener, so that watched calls fail at once when the owner dies.
	defer closeAll(listener)
	unfiltered(func() { err = s.requests.sendReply(reply{}, "", listener) })
	return err
}

func (s *server) run(h header, files []int, body []byte) error {
	pid, err := s.spawn(h, files, body)
	closeAll(files...)
	if err != nil {
		return s.requests.sendReply(reply{Errno: errnoOf(err)}, "")
	}
	// If the owner is gone, obey is killing the command, which must still be waited for.
	_ = s.requests.sendReply(reply{Value: uint32(pid)}, "")

	status, left := s.await(pid, h.Flags&flagPauses != 0)
	done := reply{Value: uint32(status)}
	switch {
	case !s.anyLeft():
	case h.Flags&flagContain != 0 || s.isStopping():
		if left == nil {
			left = s.linger(0)
		}
		s.sweep()
	default:
		// An unconfined command may leave a daemon running, which the sweep after a later command would
		// kill. So this reaper runs no more commands.
		left, done.Last = s.linger(pid), 1
		_ = unix.Kill(-pid, unix.SIGKILL)
	}
	s.machine.forget(s)
	done.Left = uint32(len(left))
	if err := s.requests.sendReply(done, strings.Join(left[:min(len(left), maxNamed)], "\x00")); err != nil || done.Last == 0 {
		return err
	}
	return errFinished
}

func (s *server) spawn(h header, files []int, body []byte) (pid int, err error) {
	words := strings.Split(string(body), "\x00")
	dir, argv, env := words[0], words[2:2+h.Argc], words[2+h.Argc:]

	s.mu.Lock()
	defer s.mu.Unlock()
	s.group = cgroupfs.Handle(words[1])
	if s.orphan {
		return 0, syscall.ECANCELED
	}
	if h.Group != 0 && h.Wrapped != 0 {
		if err := shieldRunner(); err != nil {
			return 0, err
		}
	}
	if pid = s.orderStandby(argv[0], launch.Order{Dir: dir, Args: argv[1:], Env: env}, files); pid == 0 {
		pid, err = s.forkPlaced(argv, &syscall.ProcAttr{Dir: dir, Env: env, Files: asFiles(files)}, int(h.Group))
	}
	s.command = command{leader: pid, tail: argv[h.Argc-h.Wrapped:]}
	return pid, err
}

// fork starts a process in a group, or in a new one for zero. The process never leads a
// session, since the first terminal that it opened would then become its controlling terminal.
func (s *server) fork(program string, argv []string, attr *syscall.ProcAttr, group int) (int, error) {
	attr.Sys = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if s.machine != nil {
		return s.machine.fork(s, program, argv, attr)
	}
	attr.Sys.Pdeathsig = syscall.SIGKILL
	return syscall.ForkExec(program, argv, attr)
}

func asFiles(fds []int) (files []uintptr) {
	for _, fd := range fds {
		files = append(files, uintptr(fd))
	}
	return files
}

// await reaps orphans as they end, until pid does. When a runner exits, it kills what the command left
// running. So a runner that has been paused stays paused while the reaper looks at those processes.
func (s *server) await(pid int, pauses bool) (status unix.WaitStatus, left []string) {
	for {
		ended, err := unix.Wait4(-1, &status, s.waitOptions()|unix.WUNTRACED, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return unix.WaitStatus(unix.SIGKILL), left
		case ended != pid:
		case !status.Stopped():
			return status, left
		case pauses || s.isStopping():
			left = s.linger(0)
			_ = unix.Kill(pid, unix.SIGCONT)
		}
	}
}

// waitOptions keep the reapers of a machine, which are threads, each to its own children.
func (s *server) waitOptions() int {
	if s.machine != nil {
		return unix.WALL | unix.WNOTHREAD
	}
	return unix.WALL
}

func (s *server) isStopping() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.command.stopping
}

// obey delivers the owner's signals, and kills everything when the owner is gone.
func (s *server) obey() {
	defer func() { _ = s.control.Close() }()
	for alive := true; alive; {
		var b [1]byte
		if _, err := s.control.Read(b[:]); err != nil {
			alive, b[0] = false, byte(syscall.SIGKILL)
		}
		s.mu.Lock()
		s.orphan = !alive
		if b[0] == byte(syscall.SIGKILL) {
			s.group.Kill()
		}
		s.command.signal(s.processes(), syscall.Signal(b[0]&^forwardBit), b[0]&forwardBit != 0)
		s.mu.Unlock()
	}
}
