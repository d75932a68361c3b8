package executor

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/executor/laststep"
	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/internal/executor/reaper"
	"github.com/cordon/cordon/internal/executor/witness"
	"github.com/cordon/cordon/sdk"
)

// maxIdle bounds the reapers that wait for another command.
const maxIdle = 4

// cell is a place to run one command at a time: a reaper, and the witness to its filter.
// Cells are kept, so that a call pays neither for a process nor for compiling a filter.
type cell struct {
	pool   *cells
	reaper *reaper.Reaper
	// machine is nil if the reaper is a process of its own. terminal is true if the reaper shares the
	// caller's terminal session.
	machine  *machine
	terminal bool
	// armed is false for a cell with no filter, which suits an unconfined command.
	armed   bool
	profile witness.Profile
	server  *witness.Server
	// commands counts those that it has run.
	commands int
	// settlement is not used if the cell is in a machine, because the machine has its own.
	settlement settlement
}

type cells struct {
	unwitnessed func(error)
	machines    machines
	// background is the work of [cells.anticipate], and dropping that of [cells.dropUnclaimed], which unneeded starts.
	background, dropping sync.WaitGroup
	unneeded             sync.Once

	mu      sync.Mutex
	witness bool
	idle    []*cell
	closed  bool
}

func newCells(options Options) *cells {
	return &cells{witness: options.Witness, unwitnessed: options.Unwitnessed, machines: machines{spare: options.Spare.machine}}
}

// take returns a cell for a command. It is in the session's machine if the command can join one.
func (p *cells) take(want placement) (*cell, error) {
	p.background.Wait()
	if want.session != noSession && (!want.needsWitness || p.witnesses()) {
		if m := p.machines.acquire(want.session, want.ownNetwork); m != nil {
			c, err := p.takeIn(m, want)
			if err == nil && (!want.needsWitness || c.witnessed()) {
				return c, nil
			}
			if err == nil {
				c.reaper.Close()
			}
			p.releaseMachine(m)
		}
	}
	p.unneeded.Do(func() { p.dropping.Go(p.dropUnclaimed) })
	return p.takeIn(nil, want)
}

func (p *cells) witnesses() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.witness
}

func (p *cells) takeIn(m *machine, want placement) (c *cell, err error) {
	profile := want.profile
	if !p.witnesses() {
		profile = witness.Profile{Limited: profile.Limited}
	}
	profile.Shared = m != nil
	for {
		c = p.pop(func(c *cell) bool {
			return c.machine == m && c.terminal == want.terminal && c.armed == want.confined && c.profile == profile
		})
		if c == nil {
			break
		}
		if c.reaper.Usable() {
			return c, nil
		}
		c.reaper.Close()
	}

	c = &cell{pool: p, machine: m, terminal: want.terminal}
	if m != nil {
		c.reaper, err = m.Reaper()
	} else {
		c.reaper, err = reaper.Start(want.terminal)
	}
	if err != nil {
		return nil, spawnFailed(err)
	}
	if !want.confined {
		return c, nil
	}
	if err := c.arm(profile, want.guessed); err != nil {
		c.reaper.Close()
		return nil, sdk.NewError(sdk.ErrSandboxUnavailable, "cannot install the command's system-call filter, so it did not run").WithCause(err).
			WithFix("Cordon needs a kernel with seccomp")
	}
	return c, nil
}

func (p *cells) pop(suits func(*cell) bool) *cell {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if suits(c) {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

// arm falls back to the filter without a witness, which the report then shows. A cell that is only a guess fails instead.
func (c *cell) arm(profile witness.Profile, guessed bool) error {
	if profile.Watch {
		listener, err := -1, witness.Available(c.reaper.Pid())
		if err == nil {
			listener, err = c.reaper.Arm(profile.Filter(), true)
		}
		if err == nil {
			c.armed, c.profile = true, profile
			c.server, err = witness.Serve(listener, profile)
			return err
		}
		// A reaper that has just been killed, or a temporary shortage of resources, does not show that
		// the kernel lacks support.
		if guessed || !c.reaper.Usable() || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
			return err
		}
		c.pool.giveUpWitness(err)
	}
	c.armed, c.profile = true, witness.Profile{Shared: profile.Shared, Limited: profile.Limited}
	_, err := c.reaper.Arm(c.profile.Filter(), false)
	return err
}

func (p *cells) giveUpWitness(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.witness && p.unwitnessed != nil {
		p.unwitnessed(reason)
	}
	p.witness = false
}

func (p *cells) close() {
	// Nothing is added to dropping from here on.
	p.unneeded.Do(func() {})
	p.background.Wait()
	p.dropping.Wait()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle(func(*cell) bool { return true })
	p.closeMachines(p.machines.close())
	p.machines.dropSpare()
}

func (p *cells) closeIdle(suits func(*cell) bool) {
	for c := p.pop(suits); c != nil; c = p.pop(suits) {
		c.reaper.Close()
	}
}

func (p *cells) releaseMachine(m *machine) { p.closeMachines(p.machines.release(m)) }

func (p *cells) closeMachines(surplus []*machine) {
	for _, m := range surplus {
		p.closeIdle(func(c *cell) bool { return c.machine == m })
		m.Close()
	}
}

// switchboard is nil unless the cell is in a machine.
func (c *cell) switchboard() *switchboard {
	if c.machine == nil {
		return nil
	}
	return c.machine.switchboard
}

func (c *cell) pauseOnWrite(readEnd *os.File) { c.reaper.PauseOnWrite(readEnd) }

func (c *cell) witnessed() bool { return c.server != nil }

func (c *cell) watch(subject witness.Subject) func(succeeded bool) witness.Account {
	if c.server == nil {
		return nil
	}
	subject.Reaper = c.reaper.Pid()
	return c.server.Watch(subject).End
}

func (c *cell) start(spec process.Spec) (process.Tree, error) { return c.reaper.Spawn(spec) }

// standbyDelay lets the last command's result reach its caller before a standby starts. Loading a
// program would compete with that for a processor.
const standbyDelay = 2 * time.Millisecond

// release gives the cell back. If launcher is set, the cell's next command is likely to start with that program.
func (c *cell) release(launcher string) {
	c.commands++
	p, m, commands := c.pool, c.machine, c.commands
	p.keep(c)
	// A standby is started only in a cell that has been used before. A process that runs one command
	// and exits would only have to wait for it to end.
	if launcher != "" && commands > 1 {
		time.AfterFunc(standbyDelay, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if slices.Contains(p.idle, c) && c.commands == commands {
				c.standBy(launcher)
			}
		})
	}
	if m != nil {
		p.releaseMachine(m)
	}
}

func (c *cell) standBy(launcher string) {
	if c.server != nil {
		c.server.Expect()
	}
	c.reaper.Standby(launcher)
}

// keep makes a cell idle, and closes one if there are too many.
func (p *cells) keep(c *cell) {
	surplus := c
	p.mu.Lock()
	if !p.closed && c.reaper.Usable() {
		surplus = nil
		if p.idle = append(p.idle, c); len(p.idle) > maxIdle {
			surplus, p.idle = p.idle[0], slices.Delete(slices.Clone(p.idle), 0, 1)
		}
	}
	p.mu.Unlock()
	if surplus != nil {
		surplus.reaper.Close()
	}
}

func terminalArgv(cmd sdk.Command, bash string) ([]string, error) {
	argv, err := commandArgv(cmd, bash)
	if err != nil || cmd.Policy.Mode == sdk.DangerFullAccess {
		return argv, err
	}
	if len(cmd.Argv) > 0 {
		argv = cmd.Argv
	}
	if argv, err = laststep.Before(argv); err != nil {
		return nil, spawnFailed(err)
	}
	return argv, nil
}

// callersGroup describes the process group in which a terminal's command starts.
func callersGroup() *witness.Group {
	tty, err := os.Open("/dev/tty")
	_ = tty.Close()
	return &witness.Group{Scoped: laststep.ScopesSignals(), HasTerminal: err == nil}
}

// ProbeWitness installs a witness as a call would, and returns why it cannot, or nil.
// The error is [syscall.EBUSY] if an ancestor of this process holds the seccomp listener.
func ProbeWitness() (reason error) {
	pool := newCells(Options{Witness: true, Unwitnessed: func(err error) { reason = err }})
	defer pool.close()
	c, err := pool.take(placement{confined: true, profile: witness.Profile{Watch: true}})
	if err != nil {
		return err
	}
	c.release("")
	return reason
}
