package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/setup"
	"github.com/cordon/cordon/sdk"
)

// inspectAgents returns the state of each agent that is installed or set up, for the project in the current folder.
func (g *globals) inspectAgents(ctx context.Context, machine setup.Machine) []setup.Status {
	type choice struct{ config, profile string }
	verdicts := map[choice]error{}
	vet := func(pins setup.Pins) error {
		pinned := choice{pins.Config, pins.Profile}
		if _, known := verdicts[pinned]; !known {
			_, verdicts[pinned] = g.confining(ctx, host.Options{Config: pins.Config, Profile: pins.Profile, Exact: true, StateDir: pins.StateDir})
		}
		return verdicts[pinned]
	}
	project, _ := os.Getwd()
	found := []setup.Status{}
	for _, agent := range setup.Agents() {
		if status := setup.Inspect(agent, machine, project, vet, g.questioner(ctx)); status.State != setup.NotSetUp || agent.Installed(machine) {
			found = append(found, status)
		}
	}
	return found
}

// answerLimit bounds an agent's program that is asked about its settings.
const answerLimit = 20 * time.Second

// questioner confines the agent's program, since PATH may lead to a folder that commands have written.
func (g *globals) questioner(ctx context.Context) setup.Runner {
	return func(argv ...string) string {
		var out strings.Builder
		if err := g.runSealed(ctx, host.Command{Argv: argv, Stdout: &out, Timeout: answerLimit}); err != nil {
			fmt.Fprintf(os.Stderr, "cordon: the agent could not be asked whether it accepts its settings: %v\n", err)
		}
		return out.String()
	}
}

// runSealed runs a command in an empty folder, read-only and with no network, whatever the user's deployment says.
func (g *globals) runSealed(ctx context.Context, cmd host.Command) error {
	dir, err := os.MkdirTemp("", "cordon-ask-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	rt, err := host.Open(ctx, host.Options{Exact: true, Profile: "strict", Workspace: dir, Logger: g.logger(), Seams: []sdk.Seam{sdk.SeamShell}})
	if err != nil {
		return err
	}
	defer g.close(rt)
	session, err := rt.Session(ctx, host.SessionOptions{Ephemeral: true, Mode: sdk.ReadOnly})
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	outcome, err := session.Run(ctx, cmd)
	if err == nil && outcome.TimedOut {
		return fmt.Errorf("it gave no answer in %s", cmd.Timeout)
	}
	return err
}

func printAgents(agents []setup.Status) {
	if len(agents) == 0 {
		fmt.Printf("None of these agents is installed: %s.\n", strings.Join(agentNames(), ", "))
	}
	for _, status := range agents {
		printAgent("", status)
	}
}

func printAgent(indent string, s setup.Status) {
	line := fmt.Sprintf("%s%s: %s", indent, s.Name, choose(s.State == setup.Broken, "BROKEN", string(s.State)))
	if s.State == setup.NotSetUp {
		line += fmt.Sprintf(", so not confined; run `cordon setup %s`", s.Name)
	} else if s.Way != "" {
		line += fmt.Sprintf(" (%s; %s%s)", s.Way, s.Deployment, choose(s.Profile == "", "", ", profile "+s.Profile))
	}
	fmt.Println(sdk.Visible(line))
	for _, problem := range s.Problems {
		printIndented(indent+"  ", problem)
	}
	for _, open := range s.Unconfined {
		printIndented(indent+"  Not confined: ", open)
	}
	for _, note := range s.Notes {
		printIndented(indent+"  Note: ", note)
	}
}
