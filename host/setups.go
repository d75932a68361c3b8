package host

import (
	"github.com/cordon/cordon/host/internal/agenthome"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/setup"
)

// agentSettings returns the files that `cordon setup` has edited, and leaves a notice for each receipt that it cannot read.
func (r *Runtime) agentSettings() (files []policy.AgentSettings) {
	guarded, unread := setup.GuardedFiles(r.deployment.ConfigDir)
	for _, err := range unread {
		r.deployment.Notices = append(r.deployment.Notices, "an agent's settings are not protected: "+err.Error())
	}
	for _, file := range guarded {
		files = append(files, policy.AgentSettings(file))
	}
	return files
}

// agentTemp returns what the agents that send their commands here keep in the temp folders.
func (r *Runtime) agentTemp(anySetUp bool) policy.AgentTemp {
	var agents []string
	if r.forAgent {
		agents = agenthome.Names()
	} else if anySetUp {
		agents = setup.Names(r.deployment.ConfigDir)
	}
	return setup.Temp(agents, func(variable string) string { return policy.Lookup(r.environ, variable) })
}
