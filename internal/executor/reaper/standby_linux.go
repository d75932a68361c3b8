package reaper

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/launch"
)

// standby is a launcher that was started ahead of its command, and waits for an order.
type standby struct {
	program     string
	stamp       stamp
	pid, socket int
}

// stamp changes when a program is replaced or removed.
type stamp struct {
	inode   uint64
	changed unix.Timespec
}

func stampOf(program string) stamp {
	var st unix.Stat_t
	_ = unix.Stat(program, &st)
	return stamp{st.Ino, st.Ctim}
}

// maxOrder leaves a longer command line to an ordinary start, whose failure says that it is too long.
const maxOrder = 100 << 10

// startStandby may fail, and then the next command starts the ordinary way.
func (s *server) startStandby(program string) {
	s.dismissStandby()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer closeAll(pair[1])
	waiting := &standby{program: program, stamp: stampOf(program), socket: pair[0]}
	// The launcher gets one processor, because each thread that its runtime starts must be ended before
	// the command can begin. The command's own variables come with the order.
	attr := &syscall.ProcAttr{Dir: "/", Env: []string{"GOMAXPROCS=1"}, Files: []uintptr{0, 1, 2, launch.OrderFD: uintptr(pair[1])}}
	if waiting.pid, err = s.fork(program, []string{program, launch.StandbyFlag}, attr, 0); err != nil {
		closeAll(pair[0])
		return
	}
	s.standby = waiting
}

// orderStandby hands a command to the launcher that is waiting, and returns its pid. If that cannot be done, it returns zero.
func (s *server) orderStandby(program string, order launch.Order, files []int) int {
	waiting, size := s.standby, 0
	if waiting == nil {
		return 0
	}
	for _, words := range [][]string{order.Args, order.Env} {
		for _, word := range words {
			size += len(word) + 1
		}
	}
	suits := waiting.program == program && waiting.stamp == stampOf(program) && len(files) <= launch.MaxFiles && size <= maxOrder
	if !suits || s.place(waiting.pid) != nil || order.Send(waiting.socket, files) != nil {
		s.dismissStandby()
		return 0
	}
	closeAll(waiting.socket)
	s.standby = nil
	// Another of the session's commands may have stopped it.
	_ = unix.Kill(waiting.pid, unix.SIGCONT)
	return waiting.pid
}

func (s *server) dismissStandby() {
	if s.standby == nil {
		return
	}
	s.dismiss(s.standby.pid)
	closeAll(s.standby.socket)
	s.standby = nil
}

// dismiss ends a child that has not become a command.
func (s *server) dismiss(pid int) {
	unfiltered(func() { _ = unix.Kill(pid, unix.SIGKILL) })
	for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED, nil), unix.EINTR) {
		continue
	}
	s.machine.forget(s)
}
