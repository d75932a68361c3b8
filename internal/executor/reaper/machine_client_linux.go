package reaper

import (
	"cmp"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/namespace"
)

// Machine is the owner's handle on a process whose reapers all start their commands in one
// pid namespace, with the capabilities to mount. Only a runner that drops those may be started there.
type Machine struct {
	helper

	mu       sync.Mutex
	requests socket
}

// StartMachine starts a machine, and does not wait for it. [Machine.Boot] must come next.
func StartMachine() (*Machine, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer closeAll(pair[1])
	attr := namespace.Privileged(0)
	attr.Setsid = true
	m := &Machine{requests: socket{fd: pair[0]}}
	if m.helper, err = startHelper(machineName, attr, pair[1]); err != nil {
		closeAll(pair[0])
		return nil, err
	}
	return m, nil
}

// Boot returns once the namespaces exist. With ownNetwork they include a network that has only loopback.
func (m *Machine) Boot(ownNetwork bool) error {
	boot := header{Op: opBoot}
	if ownNetwork {
		boot.Flags = flagOwnNetwork
	}
	_, err := m.call(boot)
	return err
}

func (m *Machine) call(h header) ([]int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.requests.sendRequest(h, nil, nil); err != nil {
		return nil, err
	}
	answer, _, err := m.requests.readReply()
	if err == nil && answer.Errno != 0 {
		err = syscall.Errno(answer.Errno)
	}
	return m.requests.take(), err
}

// Reaper returns a new reaper in the machine.
func (m *Machine) Reaper() (*Reaper, error) {
	return connect(func(requests, control int) (helper, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.helper, m.requests.sendRequest(header{Op: opReaper}, []int{requests, control}, nil)
	}, true)
}

// Listen opens a port on each loopback address of the machine's network, and returns the sockets.
func (m *Machine) Listen(port uint16) (listeners []*os.File, err error) {
	sockets, err := m.call(header{Op: opListen, Port: uint32(port)})
	for _, fd := range sockets {
		listeners = append(listeners, os.NewFile(uintptr(fd), "listener"))
	}
	return listeners, err
}

// Socket makes a TCP socket in the machine's network.
func (m *Machine) Socket(six bool) (*os.File, error) {
	h := header{Op: opSocket}
	if six {
		h.Flags = flagIPv6
	}
	sockets, err := m.call(h)
	if err != nil || len(sockets) != 1 {
		closeAll(sockets...)
		return nil, cmp.Or[error](err, syscall.EPROTO)
	}
	return os.NewFile(uintptr(sockets[0]), "socket"), nil
}

// nudgeAfter is how long a machine may keep its owner waiting before the owner looks for a reason.
const nudgeAfter = 500 * time.Millisecond

// nudge frees a machine that is waiting for a child to load its program, if a command has stopped that child.
func (h helper) nudge() {
	for _, pid := range childrenOf(h.Pid()) {
		if commandLine(pid) == machineName+"\x00" {
			_ = unix.Kill(pid, unix.SIGCONT)
		}
	}
}

// Usable reports whether the machine is alive.
func (m *Machine) Usable() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests.staysQuiet(0)
}

// Close ends the machine and all that is in it. Its reapers must have been closed.
func (m *Machine) Close() {
	closeAll(m.requests.fd)
	// It is left to end by itself, so that it reaps its own children.
	m.collect(unix.SIGCONT)
	clearOrphans(false)
}
