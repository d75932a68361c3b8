// Package agenthome gives an agent that is confined as a whole a home of its own.
//
// An agent's folders mix what it must write, such as conversations, with what makes it start programs, such as
// hooks and shell snapshots, and the mix changes with each release. So the user's folders are never made writable.
// The agent's own variables point it at a home in Cordon's state folder, which no unconfined run reads, and which
// is filled from the user's settings at each start. Only a renewed login is copied back to the user's folders.
package agenthome

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Agent is what Cordon knows of one agent.
type Agent struct {
	// Name is also the name of its program.
	Name   string
	places []place
	// elsewhere is what unconfined runs load from outside the places. Each is in the home folder, or is "$" and a variable.
	elsewhere []string
	// keys are the variables that can hold its API key.
	keys []string
	// set is added to its environment, and so is quiet if the network is closed.
	set, quiet []string
	// unset are variables that would move a part of its state out of its home.
	unset []string
	// flags go first among its arguments. Flags outrank a project's settings, which the settings in its home do not.
	flags []string
	// needs reads, from the user's settings, how the agent reaches its model.
	needs func(user) needs
}

// needs is how an agent reaches its model.
type needs struct {
	// keys add to the agent's usual ones.
	keys []string
	urls []string
}

// place is a folder that one of an agent's variables moves.
type place struct {
	variable string
	// usual is the folder, in the user's home, when the variable is not set.
	usual string
	// sub, if set, is the agent's own folder in the place. Other programs follow the same variable, so
	// the neighbouring names that match the glob beside get links to the user's own folders.
	sub    string
	beside []string
	// sealed says that the agent needs to write nothing here.
	sealed  bool
	entries []entry
}

// entry is something of the user's that a home starts with.
type entry struct {
	// name is relative to the agent's folder. It may be a glob in its last element. A folder's name ends in a slash.
	name string
	how  how
	// except is a name that a linked glob leaves to the agent.
	except string
	// movedBy is a variable that names the user's file. outside is its path in the user's home while the place's variable is not set.
	movedBy, outside string
	// foundInPlace says that the agent may come upon the user's own file first, by looking upwards from the workspace.
	foundInPlace bool
	// initial is the content for a user who has no such file.
	initial string
	// edit adapts the settings in the copy.
	edit func(settings object, at site)
	// answers are the keys under which the agent saves the person's answers. They last from run to run. "*" is any key.
	answers [][]string
	// tokens are the keys of a login that change when the agent renews it.
	tokens []string
}

// how says what an entry becomes in a home.
type how int

const (
	// fixed is a copy that the agent cannot change, and cannot create if the user has none.
	fixed how = iota
	// saved is a copy that the agent writes to in ordinary use. The next start replaces it.
	saved
	// linked is a link to the user's entry, in a folder to which the agent adds entries of its own.
	linked
	// login is a copy that lasts only while the agent runs, and that is kept in step with the user's file.
	login
)

// site is where a settings file comes from and goes to.
type site struct {
	// theirs is the user's folder, and ours the one in the home.
	theirs, ours string
	// offline says that the network is closed.
	offline bool
}

func all() []Agent { return []Agent{claude(), codex(), gemini(), opencode()} }

// Names returns the names that [Named] knows.
func Names() []string { return []string{"claude", "codex", "gemini", "opencode"} }

// Named returns an agent by its name.
func Named(name string) (Agent, error) {
	agents := all()
	if i := slices.IndexFunc(agents, func(a Agent) bool { return a.Name == name }); i >= 0 {
		return agents[i], nil
	}
	return Agent{}, sdk.NewError(sdk.ErrInvalidArgs, "there is no agent named %q", name).
		WithFix("use one of %s; for another program, name its folders with --rw and its key in policy.env_allow", strings.Join(Names(), ", "))
}

// Argv returns argv with the agent's flags, if it starts the agent's program itself.
func (a Agent) Argv(argv []string) []string {
	if filepath.Base(argv[0]) != a.Name {
		return argv
	}
	return slices.Concat(argv[:1], a.flags, argv[1:])
}

// fixedEntries returns an entry for each name.
func fixedEntries(names ...string) []entry {
	entries := make([]entry, len(names))
	for i, name := range names {
		entries[i] = entry{name: name}
	}
	return entries
}

// companions are the files that people keep beside an agent's settings, and name in them by a relative path.
func companions() []entry { return fixedEntries("*.md", "*.txt", "*.sh", "*.py", "*.js", "*.mjs") }

// xdg returns the place of one of the XDG base folders.
func xdg(variable, usual, sub string, entries ...entry) place {
	return place{variable: variable, usual: usual, sub: sub, beside: []string{"*"}, entries: entries}
}
