package executor

import (
	"slices"

	"github.com/cordon/cordon/internal/executor/witness"
	"github.com/cordon/cordon/sdk"
)

// placement is what a command needs of its cell.
type placement struct {
	// confined asks for the filter of profile.
	confined bool
	profile  witness.Profile
	terminal bool
	// session is set if the command can join that session's namespaces, and ownNetwork if those must include a network.
	session    string
	ownNetwork bool
	// needsWitness says that it may join only if the witness can tell its connections from those of other commands.
	needsWitness bool
	// guessed says that there is no command yet.
	guessed bool
}

func (l *run) placement() placement {
	if !l.confined() {
		return placement{terminal: l.terminal}
	}
	network := l.cmd.Policy.Network
	p := placement{confined: true, terminal: l.terminal, profile: witness.Profile{
		Watch: true, Reads: l.cmd.Policy.Hides(), Network: network.Restricted(), Guard: slices.Contains(l.confinement.Gaps, sdk.GapMetadata),
	}}
	p.profile.Limited, p.profile.SharesGroup = !l.cmd.Policy.Limits.IsZero(), l.terminal
	// Unpacking an archive sets each file's mode, owner and times through its descriptor, which the witness
	// can leave to the mounts. A terminal's descriptors were opened outside, and so are still watched.
	p.profile.MountsEnforce = l.declares(sdk.FeatureOpenFiles) && !l.terminal && !p.profile.Guard && !slices.Contains(l.confinement.Gaps, sdk.GapProtectedPaths)
	if len(l.confinement.Joined) > 0 && !l.terminal {
		p.session, p.ownNetwork = l.cmd.Session, network.Restricted()
		p.needsWitness = hasDescriptor(l.confinement, sdk.DescriptorListeners)
	}
	return p
}

func (l *run) joined() bool { return l.cell.switchboard() != nil }

func (l *run) declares(f sdk.Feature) bool { return slices.Contains(l.confinement.Enforces, f) }

func (l *run) runnerArgv() []string {
	if l.joined() {
		return slices.Concat(l.confinement.Joined, l.tail)
	}
	return l.confinement.Argv
}

// launcher returns the runner's program if it can be started ahead of the next command, or "".
func (l *run) launcher() string {
	if !l.declares(sdk.FeatureStandby) || l.joined() != (len(l.confinement.Joined) > 0) {
		return ""
	}
	return l.runnerArgv()[0]
}

func (l *run) isolation() isolation {
	return isolation{confined: l.confined(), closedNetwork: l.confined() && l.cmd.Policy.Network.Restricted(), machine: l.cell.switchboard()}
}
