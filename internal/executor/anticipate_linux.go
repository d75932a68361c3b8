package executor

import "github.com/cordon/cordon/internal/executor/witness"

// anticipate boots a machine for no session yet, and leaves in it the cell that the default runner needs.
// The first session to ask for such a machine gets it, and [cells.takeIn] hands out only a cell that suits.
func (p *cells) anticipate(guess Guess) {
	p.background.Go(func() {
		m := p.machines.acquire(noSession, guess.ClosedNetwork)
		if m == nil {
			return
		}
		defer p.releaseMachine(m)
		profile := witness.Profile{Watch: true, Network: guess.ClosedNetwork, MountsEnforce: true}
		c, err := p.takeIn(m, placement{confined: true, profile: profile, guessed: true})
		if err != nil {
			return
		}
		if guess.Launcher != "" {
			c.standBy(guess.Launcher, true)
		}
		p.keep(c)
	})
}

// dropUnclaimed ends what was started for a first command that turned out to need no machine.
func (p *cells) dropUnclaimed() {
	p.background.Wait()
	p.closeMachines(p.machines.dropUnclaimed())
	p.machines.dropSpare()
}
