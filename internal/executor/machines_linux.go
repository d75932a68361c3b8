package executor

import (
	"errors"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/executor/reaper"
)

// maxIdleMachines bounds the machines in which no command is running. Since no process outlives its
// command, such a machine holds nothing of its session's, and is kept only to make the next call quick.
const maxIdleMachines = 4

// noSession is the session of a command that has none, and of a machine in which no command has run.
const noSession = ""

// machine is the namespaces that a session's commands share.
type machine struct {
	*reaper.Machine
	session     string
	ownNetwork  bool
	switchboard *switchboard
	settlement  settlement
	// boot starts it, and leaves Machine nil if that fails.
	boot sync.Once
	// users and broken are guarded by the lock of [machines].
	users  int
	broken bool
}

func (m *machine) listen(port uint16) (listeners []net.Listener, err error) {
	sockets, err := m.Listen(port)
	for _, f := range sockets {
		l, openErr := net.FileListener(f)
		if err = errors.Join(err, openErr, f.Close()); openErr == nil {
			listeners = append(listeners, l)
		}
	}
	return listeners, err
}

type machines struct {
	mu sync.Mutex
	// all lists the machines, with the most recently released one last.
	all    []*machine
	closed bool
	// spare, if set, returns a machine that was started for no session yet, or nil.
	spare func() *reaper.Machine
}

func startMachine() *reaper.Machine {
	m, _ := reaper.StartMachine()
	return m
}

// Spare is a helper process that was started ahead of the first confined command. Its zero value is none.
type Spare struct{ machine func() *reaper.Machine }

// Prestart starts one in the background, for [Options]. It ends with this process if it is never used.
func Prestart() Spare {
	// Commands would inherit a signal that is still ignored, as under nohup. One that is caught starts afresh.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	spare := Spare{sync.OnceValue(startMachine)}
	go spare.machine()
	return spare
}

// takeSpare returns nil if there is none.
func (ms *machines) takeSpare() *reaper.Machine {
	ms.mu.Lock()
	spare := ms.spare
	ms.spare = nil
	ms.mu.Unlock()
	if spare == nil {
		return nil
	}
	return spare()
}

func (ms *machines) dropSpare() {
	if m := ms.takeSpare(); m != nil {
		m.Close()
	}
}

// boot returns a machine that is ready, or nil.
func (ms *machines) boot(ownNetwork bool) *reaper.Machine {
	for _, get := range []func() *reaper.Machine{ms.takeSpare, startMachine} {
		m := get()
		if m == nil {
			continue
		}
		if m.Boot(ownNetwork) == nil {
			return m
		}
		// One that is alive was refused its namespaces, as the next would be.
		refused := m.Usable()
		m.Close()
		if refused {
			break
		}
	}
	return nil
}

// acquire returns a session's machine, which it starts if need be, or nil if none can be had.
func (ms *machines) acquire(session string, ownNetwork bool) *machine {
	// There are two tries, so that a machine that has died can be replaced.
	for range 2 {
		m := ms.use(session, ownNetwork)
		m.boot.Do(func() {
			m.Machine = ms.boot(ownNetwork)
			m.switchboard = newSwitchboard(m.listen, m.Socket)
		})
		if m.Machine != nil && m.Usable() {
			return m
		}
		ms.mu.Lock()
		m.users, m.broken = m.users-1, true
		// One that never started has nothing to close.
		ms.all = slices.DeleteFunc(ms.all, func(other *machine) bool { return other == m && m.Machine == nil })
		ms.mu.Unlock()
		if m.Machine == nil {
			break
		}
	}
	return nil
}

func (ms *machines) use(session string, ownNetwork bool) *machine {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	i := slices.IndexFunc(ms.all, func(m *machine) bool {
		return (m.session == session || m.session == noSession) && m.ownNetwork == ownNetwork && !m.broken
	})
	if i < 0 {
		i, ms.all = len(ms.all), append(ms.all, &machine{ownNetwork: ownNetwork})
	}
	ms.all[i].session = session
	ms.all[i].users++
	return ms.all[i]
}

// dropUnclaimed returns the machines that the caller must close, among them one that no session has taken.
func (ms *machines) dropUnclaimed() []*machine {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.all {
		m.broken = m.broken || m.session == noSession
	}
	return ms.surplus()
}

// release gives a machine back, and returns those that the caller must close.
func (ms *machines) release(m *machine) []*machine {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m.users--
	ms.all = append(slices.DeleteFunc(ms.all, func(other *machine) bool { return other == m }), m)
	return ms.surplus()
}

// close returns the idle machines. The others are returned when they are released.
func (ms *machines) close() []*machine {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.closed = true
	return ms.surplus()
}

func (ms *machines) surplus() (dropped []*machine) {
	idle := 0
	for _, m := range slices.Backward(ms.all) {
		switch {
		case m.users > 0:
		case m.broken || ms.closed || idle == maxIdleMachines:
			dropped = append(dropped, m)
		default:
			idle++
		}
	}
	ms.all = slices.DeleteFunc(ms.all, func(m *machine) bool { return slices.Contains(dropped, m) })
	return dropped
}
