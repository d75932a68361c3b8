package setup

import (
	"fmt"
	"os/exec"
	"slices"

	"github.com/cordon/cordon/host/internal/setup/document"
	"github.com/cordon/cordon/sdk"
)

// State says how far an agent is confined.
type State string

// The states.
const (
	NotSetUp State = "not set up"
	Confined State = "confined"
	// Partly is for a set-up that is whole, of an agent that cannot be confined altogether.
	Partly State = "partly confined"
	// Broken is for a set-up that has been undone, or that something overrides.
	Broken State = "broken"
)

// Status is what is known of one agent.
type Status struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Way, Deployment and Profile are empty if there is no receipt.
	Way        string   `json:"way"`
	Deployment string   `json:"deployment"`
	Profile    string   `json:"profile"`
	Problems   []string `json:"problems"`
	Unconfined []string `json:"unconfined"`
	Notes      []string `json:"notes"`
}

// Inspect judges an agent that is started in the folder project. It calls vet to learn whether a deployment confines.
func Inspect(a Agent, m Machine, project string, vet func(Pins) error, run Runner) Status {
	s := Status{Name: a.Name, State: Broken, Problems: []string{}, Unconfined: []string{}, Notes: []string{}}
	again := fmt.Sprintf("Run `cordon setup %s` again.", a.Name)
	here := Pins{Machine: m}.of(a)
	r, err := readReceipt(here.Dir)
	switch {
	case err != nil:
		s.Problems = append(s.Problems, err.Error())
		return s
	case r == nil && len(traces(a, here)) > 0:
		s.Problems = append(s.Problems, "The set-up's receipt is lost, so the agent's settings are neither checked nor protected. "+again)
		return s
	case r == nil:
		s.State = NotSetUp
		return s
	}

	r.Pins.Machine = m
	pins := r.Pins.of(a)
	s.Way, s.Deployment, s.Profile = r.Way, pins.Config, pins.Profile
	way, known := a.Way(r.Way)
	if !known {
		s.Problems = append(s.Problems, "Another release of Cordon set it up. "+again)
		return s
	}
	if way.Name != a.Ways[0].Name {
		again = fmt.Sprintf("Run `cordon setup %s --%s` again.", a.Name, way.Name)
	}
	for _, fault := range r.faults(way, pins) {
		s.Problems = append(s.Problems, fault+". "+again)
	}
	if err := vet(pins); err != nil {
		s.Problems = append(s.Problems, err.Error())
	}
	if way.Check != nil {
		s.Problems = append(s.Problems, way.Check(pins, project)...)
	}
	if a.Objections != nil && a.onPath() {
		s.Problems = append(s.Problems, a.Objections(m, run)...)
	}
	s.Unconfined, s.Notes = append(s.Unconfined, way.Unconfined...), append(s.Notes, way.Notes...)
	switch {
	case len(s.Problems) > 0:
	case len(s.Unconfined) > 0:
		s.State = Partly
	default:
		s.State = Confined
	}
	return s
}

func (r *receipt) faults(way Way, pins Pins) (found []string) {
	if _, err := exec.LookPath(pins.Cordon); err != nil {
		found = append(found, fmt.Sprintf("Cordon is no longer at %s, so the agent's calls fail", sdk.Visible(pins.Cordon)))
	}
	for _, e := range r.Files {
		found = append(found, e.faults()...)
	}
	if len(found) > 0 {
		return found
	}
	// The agent may have new settings files by now, or this release may know of more to set.
	changes, err := way.Changes(pins)
	if err != nil {
		return []string{err.Error()}
	}
	for _, e := range byFile(changes) {
		if !slices.ContainsFunc(r.Files, e.sameChanges) && len(e.faults()) > 0 {
			found = append(found, fmt.Sprintf("The set-up of %s is out of date", sdk.Visible(e.Path)))
		}
	}
	return found
}

// faults says how a file differs from what was written.
func (e entry) faults() (found []string) {
	path := sdk.Visible(e.Path)
	now, err := read(e.Path)
	switch first := e.Edits[0]; {
	case err != nil:
		return []string{err.Error()}
	case !now.exists && slices.ContainsFunc(e.Edits, func(e edit) bool { return e.Op != opReplace }):
		return []string{path + " is missing"}
	case !e.whole():
	case string(now.text) != text(first.Value):
		return []string{path + " has been changed"}
	case first.Mode&^now.mode&0o100 != 0:
		return []string{path + " is no longer executable"}
	default:
		return nil
	}
	doc, err := document.Parse(now.text, e.Syntax)
	if err != nil {
		return []string{fmt.Sprintf("%s cannot be read: %s", path, sdk.Visible(err.Error()))}
	}
	for _, made := range e.Edits {
		switch key := sdk.Visible(made.Key.String()); {
		case made.holds(doc):
		case made.Op == opAppend && made.Value[0] == '"':
			found = append(found, fmt.Sprintf("In %s, %s has lost %s", path, key, sdk.Visible(string(made.Value))))
		default:
			found = append(found, fmt.Sprintf("In %s, %s has been changed", path, key))
		}
	}
	return found
}
