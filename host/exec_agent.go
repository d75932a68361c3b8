package host

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cordon/cordon/host/internal/agenthome"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// wholeAgent is a [Program] that is an agent, from before its plan is made until it has ended.
type wholeAgent struct {
	argv []string
	// env goes on top of the plan's.
	env []string
	// end must be called once the agent has ended, or has failed to start.
	end func()
}

// prepareAgent makes the home of the program's agent, if it names one, and adds the agent to the request.
func (c *call) prepareAgent(ctx context.Context, prog Program, req *request) (wholeAgent, error) {
	plain := wholeAgent{argv: prog.Argv, end: func() {}}
	if prog.Agent == "" {
		return plain, nil
	}
	agent, err := agenthome.Named(prog.Agent)
	if err != nil {
		return plain, err
	}
	launch := agenthome.Launch{
		Argv: prog.Argv, Dir: c.absolute(prog.Dir), Environ: c.rt.environ, StateDir: c.rt.store.dir, ConfigDir: c.rt.resolver.ConfigDir(),
	}
	req.agent = agent.Rules(launch)
	trial := *req
	trial.trial = true
	p, err := c.plan(trial)
	// Files that a confined agent wrote must never be loaded by an unconfined one. So under full access
	// the agent uses the user's own folders, and not its private home.
	if err != nil || p.mode == sdk.DangerFullAccess {
		return plain, err
	}
	home, err := agent.Open(launch, p.mode, p.Resolved, req.agent)
	if err != nil {
		return plain, err
	}
	c.notify(home.Notices...)
	if notice := agent.Unreachable(launch, p.Policy); notice != "" {
		c.notify(notice)
	}
	if req.agent.SharesLogin && p.Policy.RequireFull {
		c.notify(fmt.Sprintf("the gap %s comes from your login to %s; to close the gap, log out of the agent and give it an API key", sdk.GapAgentLogin, agent.Name))
	}

	ctx, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() { home.Follow(ctx) })
	return wholeAgent{argv: agent.Argv(prog.Argv), env: home.Env, end: func() {
		stop()
		following.Wait()
		if err := home.Close(); err != nil {
			c.notify(fmt.Sprintf("%s renewed its login, and the new tokens may not have been copied back to your own home folder (%s); the next run tries again", agent.Name, sdk.Visible(err.Error())))
		}
	}}, nil
}

// ownTemp reports whether a plan is for an agent that would otherwise share its temp files with unconfined ones, or have none.
func ownTemp(agent *policy.Agent, p sdk.Policy) bool {
	return agent != nil && agent.Home != "" && !slices.ContainsFunc(p.Rules, func(r sdk.Rule) bool { return r.Access == sdk.AccessScratch })
}
