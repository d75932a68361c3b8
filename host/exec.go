package host

import (
	"context"
	"os"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/internal/executor"
	"github.com/cordon/cordon/sdk"
)

// Program is a whole program for [Session.Exec].
type Program struct {
	Argv []string
	// Dir is as in [Command].
	Dir string
	// Writable are more writable roots, as in policy.writable.
	Writable []string
	// Grants are as in [Command].
	Grants                []sdk.Grant
	Stdin, Stdout, Stderr *os.File
	// Limits are as in [Command].
	Limits sdk.Limits
	// Credentials add to the deployment's. They need network = "proxy", and their hosts become reachable.
	Credentials []Credential
	// Agent, if set, says which agent the program is: "claude", "codex", "gemini" or "opencode". The program then gets
	// that agent's API key, and a home that starts from the user's settings and that no unconfined agent reads.
	Agent string
	// Signals are passed on to the program.
	Signals <-chan os.Signal
	// Started is called once the process exists.
	Started func(*sdk.Report)
}

// Exec runs a whole program in the sandbox, as `cordon exec` does. It uses the sandbox plugin, and no shell plugin.
// The program is a child of this process, and keeps the standard streams, the terminal and the process group.
func (s *Session) Exec(ctx context.Context, prog Program) (*Outcome, error) {
	if len(prog.Argv) == 0 {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, "there is no program to run").WithFix("name one")
	}
	if err := s.onThisMachine("exec", "use `cordon run`, or a deployment for this machine"); err != nil {
		return nil, err
	}
	if s.rt.deployment.Plugin(sdk.SeamSandbox) == nil {
		return nil, sdk.NewError(sdk.ErrSandboxUnavailable, "`cordon exec` needs a sandbox plugin, and the deployment has none").
			WithFix(`use a profile with plugin "sandbox" "sandbox-local" {}`)
	}
	if s.rt.sandbox == nil {
		return nil, errNotStarted(sdk.SeamSandbox)
	}
	if err := s.checkLimits(prog.Limits); err != nil {
		return nil, err
	}
	credentials, err := s.ownCredentials(prog.Credentials)
	if err != nil {
		return nil, err
	}
	cmd := Command{Argv: prog.Argv, Dir: prog.Dir, Grants: prog.Grants}
	result := s.logged(ctx, commandEvent("exec", cmd), nil, func(ctx context.Context, c *call) Result {
		c.provider, c.streamed, c.final, c.toolless = inProcess, true, true, true
		c.about(cmd.text(), c.absolute(cmd.Dir), "")
		req := request{provider: inProcess, state: c.state, dir: c.dir, credentials: credentials, limits: prog.Limits, writable: prog.Writable}
		var err error
		if req.grants, err = c.given(ctx, req, prog.Grants); err != nil {
			return failure(err)
		}
		agent, err := c.prepareAgent(ctx, prog, &req)
		if err != nil {
			return failure(err)
		}
		defer agent.end()
		p, err := c.admit(req)
		if err != nil {
			return failure(err)
		}
		c.record.Grants = sessionlog.Grants(p.inForce())
		programs := executor.New(s.rt.sandbox, executor.Options{Witness: true})
		defer func() { _ = programs.Close() }()
		command := p.command(cmd, c.absolute(cmd.Dir))
		command.Argv, command.Env = agent.argv, append(command.Env, agent.env...)
		e := c.execution(p)
		ended, err := e.run(func() (sdk.Outcome, error) {
			return programs.Exec(ctx, command, executor.Terminal{
				Stdin: prog.Stdin, Stdout: prog.Stdout, Stderr: prog.Stderr,
				Signals: prog.Signals, Started: e.announce(prog.Started), Network: c.logNetwork,
			})
		})
		if err != nil {
			return failure(err)
		}
		return c.ended(ctx, e, 0, ended, capture.Output{}, capture.Output{})
	})
	return result.Outcome, result.Err
}

// inProcess is the provider of [Session.Exec]: this process's own executor.
var inProcess = provider{Traits: sdk.Traits{Confines: true, World: sdk.HostWorld, Features: executor.Features}}
