package executor

import "github.com/cordon/cordon/internal/executor/witness"

// anticipate boots a machine for no session yet, and leaves in it the cell that the default runner needs. The first
// session to ask for such a machine gets it. Where there can be no machine, bwrap cannot work either, so the cell is for Landlock.
// [cells.takeIn] hands out only a cell that suits.
func (p *cells) anticipate(guess Guess) {
	p.background.Go(func() {
		m, launcher := p.machines.acquire(noSession, guess.ClosedNetwork), "landlock-run"
		if m != nil {
			defer p.releaseMachine(m)
			launcher = "ns-run"
		}
		profile := witness.Profile{Watch: true, Network: guess.ClosedNetwork, Guard: m == nil, MountsEnforce: m != nil}
		c, err := p.takeIn(m, placement{confined: true, profile: profile, guessed: true})
		if err != nil {
			return
		}
		if program := guess.Shipped(launcher); program != "" {
			c.standBy(program)
		}
		p.keep(c)
	})
}

// dropUnclaimed ends what was started for a first command that turned out to need no machine.
func (p *cells) dropUnclaimed() {
	p.closeMachines(p.machines.dropUnclaimed())
	p.machines.dropSpare()
}
