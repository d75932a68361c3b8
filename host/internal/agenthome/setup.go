package agenthome

import (
	"fmt"
	"slices"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/setup"
	"github.com/cordon/cordon/sdk"
)

// undoSetup works out what the user's files would be after `cordon setup --remove`, and writes nothing.
//
// A set-up sends the agent's commands to a Cordon host, which no confined process can reach. The home's copies
// go without it, so the set-up needs no switch that would turn it off.
func (h *Home) undoSetup() {
	agents := setup.Agents()
	i := slices.IndexFunc(agents, func(a setup.Agent) bool { return a.Name == h.user.agent.Name })
	if i < 0 || h.user.ConfigDir == "" {
		return
	}
	plan, err := setup.Remove(agents[i], setup.Machine{Home: h.user.path("HOME"), ConfigDir: h.user.ConfigDir, Getenv: h.user.getenv})
	if err != nil {
		h.Notices = append(h.Notices, fmt.Sprintf("the commands of %s may fail, because Cordon's set-up cannot be removed from its copy of your settings: %v", h.user.agent.Name, err))
		return
	}
	h.withoutSetup = map[string]*string{}
	for _, d := range plan.Differences() {
		h.withoutSetup[canonical(d.Path)] = d.After
	}
}

// holdsSetup reports whether a set-up has changed something in a folder.
func (h *Home) holdsSetup(dir string) bool {
	for file := range h.withoutSetup {
		if sdk.Within(file, canonical(dir)) {
			return true
		}
	}
	return false
}

func canonical(path string) string {
	resolved, _ := policy.Explain(sdk.Policy{}, path)
	return resolved
}
