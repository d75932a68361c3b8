package executor

import (
	"slices"
	"sync"

	"github.com/cordon/cordon/sdk"
)

// isolation describes the namespaces that separate a command from others.
type isolation struct {
	confined, closedNetwork bool
	// machine is the same for commands in the same namespaces, and nil for one that joined none.
	machine *switchboard
}

// apartFrom returns what two commands do not have in common.
func (a isolation) apartFrom(b isolation) (resources []sdk.Resource) {
	if a.machine != nil && a.machine == b.machine {
		return nil
	}
	if a.closedNetwork || b.closedNetwork {
		resources = append(resources, sdk.ResourcePorts)
	}
	if a.confined || b.confined {
		resources = append(resources, sdk.ResourceProcesses)
	}
	return resources
}

// sessions knows the commands that are running, to tell each what it could not share with the others.
type sessions struct {
	mu      sync.Mutex
	running []*company
}

// company is one command's relation to the other running commands of its session.
type company struct {
	sessions *sessions
	session  string
	isolation
	// apart is what it does not share with those that were running when it started.
	apart []sdk.Resource
}

func (s *sessions) enter(session string, own isolation) *company {
	c := &company{sessions: s, session: session, isolation: own}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.running {
		if session != "" && other.session == session {
			c.apart = append(c.apart, own.apartFrom(other.isolation)...)
		}
	}
	slices.Sort(c.apart)
	c.apart, s.running = slices.Compact(c.apart), append(s.running, c)
	return c
}

func (c *company) leave() {
	c.sessions.mu.Lock()
	defer c.sessions.mu.Unlock()
	c.sessions.running = slices.DeleteFunc(c.sessions.running, func(other *company) bool { return other == c })
}

// unshared is for [sdk.Report.Unshared].
func (c *company) unshared(end ending) []sdk.Resource {
	failed := end.exit.Code != 0 || end.exit.Signal != 0
	if end.account.MissedPort || failed && end.exit.Sent == 0 {
		return c.apart
	}
	return nil
}
