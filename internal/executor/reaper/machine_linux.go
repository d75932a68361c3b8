package reaper

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/holder"
	"github.com/cordon/cordon/internal/linux/namespace"
	"github.com/cordon/cordon/internal/timerslack"
)

// machine is a [Machine] from the inside. It stays outside the pid namespace, where no command can name it.
//
// The kernel hands every orphan to the namespace's first process, so an orphan's parent does not show which command it
// came from. Each command therefore gets an IPC namespace of its own, which no process can join without a capability.
// An orphan outlives a command only if its IPC namespace belongs to another command that is still running.
type machine struct {
	// first is the pid of the first process, and pids a handle on its namespace. lifeline is from [holder.Start].
	first, pids, lifeline int
	// network is a handle on the machine's own network, or zero. The first process and the threads that serve commands are in it.
	network int

	// mu is held from a fork until its mark is known.
	mu    sync.RWMutex
	marks map[*server]mark
}

// mark is a command's IPC namespace. The handle keeps its number from being used again.
type mark struct {
	handle int
	inode  uint64
}

func serveMachine() {
	requests := socket{fd: requestFD}
	m := &machine{marks: map[*server]mark{}}
	var reapers sync.WaitGroup
	for m.awaitRequest() {
		h, files, _, err := requests.readRequest()
		switch {
		case err != nil:
		case h.Op == opBoot:
			err = requests.sendReply(reply{Errno: errnoOf(m.boot(h.Flags&flagOwnNetwork != 0))}, "")
		case h.Op == opListen:
			sockets, listenErr := namespace.Listen(int(h.Port))
			err = requests.sendReply(reply{Errno: errnoOf(listenErr)}, "", sockets...)
			closeAll(sockets...)
		case h.Op == opSocket:
			err = sendSocket(&requests, h.Flags&flagIPv6 != 0)
		default:
			reapers.Go(func() { m.serve(files[0], files[1]) })
		}
		if err != nil {
			break
		}
	}
	// The owner sees by this that the machine is of no more use, and then closes its reapers.
	_ = unix.Shutdown(requestFD, unix.SHUT_RDWR)
	if m.first != 0 {
		_ = unix.Kill(m.first, unix.SIGKILL)
		reapers.Wait()
		_, _ = unix.Wait4(m.first, nil, 0, nil)
	}
}

// awaitRequest is false once the first process has died, after which no process can start in its namespace.
func (m *machine) awaitRequest() bool {
	if m.first == 0 {
		return true
	}
	waiting := []unix.PollFd{{Fd: int32(m.lifeline), Events: unix.POLLIN}, {Fd: requestFD, Events: unix.POLLIN}}
	for waiting[0].Revents|waiting[1].Revents == 0 {
		_, _ = unix.Poll(waiting, -1)
	}
	return waiting[0].Revents == 0
}

func sendSocket(requests *socket, six bool) error {
	fd, err := namespace.Socket(six)
	if err != nil {
		return requests.sendReply(reply{Errno: errnoOf(err)}, "")
	}
	defer closeAll(fd)
	return requests.sendReply(reply{}, "", fd)
}

func (m *machine) boot(ownNetwork bool) (err error) {
	// Finding a command's processes takes a /proc that is this process's own, and lists children.
	if _, err := os.Stat("/proc/" + strconv.Itoa(os.Getpid()) + "/task/" + strconv.Itoa(unix.Gettid()) + "/children"); err != nil {
		return err
	}
	// The network is made before the first process starts, since any command can read that process's
	// connections in /proc/1/net.
	if ownNetwork {
		if err := m.leaveNetwork(); err != nil {
			return err
		}
	}
	if m.first, m.lifeline, err = holder.Start(); err == nil {
		m.pids, err = unix.Open(namespaceOf(m.first, "pid"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	return err
}

// leaveNetwork moves the calling thread, which must be locked, to a network that has only loopback.
func (m *machine) leaveNetwork() (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	if err := namespace.RaiseLoopback(); err != nil {
		return err
	}
	m.network, err = unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return err
}

func namespaceOf(pid int, kind string) string { return "/proc/" + strconv.Itoa(pid) + "/ns/" + kind }

// serve is one reaper. Its thread is never unlocked, and so ends with it.
func (m *machine) serve(requests, control int) {
	runtime.LockOSThread()
	defer closeAll(requests)
	// The thread's children, and only they, are born in the namespace.
	if unix.Setns(m.pids, unix.CLONE_NEWPID) != nil || m.network != 0 && unix.Setns(m.network, unix.CLONE_NEWNET) != nil ||
		unix.SetNonblock(control, true) != nil {
		closeAll(control)
		return
	}
	timerslack.Usual((&server{requests: socket{fd: requests}, control: os.NewFile(uintptr(control), "control"), machine: m}).serve)
}

func (m *machine) fork(s *server, program string, argv []string, attr *syscall.ProcAttr) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	attr.Sys.Cloneflags = unix.CLONE_NEWIPC
	pid, err := syscall.ForkExec(program, argv, attr)
	if err != nil {
		return 0, err
	}
	// If the process has already ended, it gets no mark. What it left running is then killed when any command ends.
	unfiltered(func() {
		var st unix.Stat_t
		if handle, err := unix.Open(namespaceOf(pid, "ipc"), unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			_ = unix.Fstat(handle, &st)
			m.marks[s] = mark{handle, st.Ino}
		}
	})
	return pid, nil
}

// forget is called once a command's processes are gone. It does nothing on a nil machine.
func (m *machine) forget(s *server) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if mark, known := m.marks[s]; known {
		delete(m.marks, s)
		closeAll(mark.handle)
	}
}

// topProcesses returns the processes of a reaper's command that have no parent among them.
func (m *machine) topProcesses(s *server) []int {
	return append(childrenOfThread(os.Getpid(), s.thread), m.orphansOf(s)...)
}

// orphansOf returns every orphan that is not known to be another reaper's. The kernel's list is not
// read in one step, and can skip an entry when another is removed. Orphans that are ending are returned
// too, so an empty answer shows that none was skipped.
func (m *machine) orphansOf(s *server) []int {
	orphans := childrenOfThread(m.first, m.first)
	if len(orphans) == 0 {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.DeleteFunc(orphans, func(pid int) bool {
		var st unix.Stat_t
		if err := unix.Stat(namespaceOf(pid, "ipc"), &st); err != nil {
			return false
		}
		for other, mark := range m.marks {
			if other != s && mark.inode == st.Ino {
				return true
			}
		}
		return false
	})
}
