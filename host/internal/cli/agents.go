package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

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
		if status := setup.Inspect(agent, machine, project, vet); status.State != setup.NotSetUp || agent.Installed(machine) {
			found = append(found, status)
		}
	}
	return found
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
