// Package setup points a coding agent at Cordon by editing the agent's user settings, removes such a
// set-up, and says whether one is still in effect.
//
// Each agent has a file here, which describes the ways to set it up. A [Way] only lists changes. The rest of the
// package makes them, all or none, and keeps a receipt in Cordon's config folder, which no confined command can write.
package setup

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/home"
)

// Agent is a program that can be set up.
type Agent struct {
	// Name is the argument of `cordon setup`, and Title what people call the agent.
	Name, Title string
	// Programs are its commands, by which it is known to be installed.
	Programs []string
	// Folder returns the folder of its user settings.
	Folder func(Machine) string
	// Ways has the default first.
	Ways []Way
	// Objections asks the agent's own program why it would ignore its settings. It may be nil.
	Objections func(Machine, Runner) []string
}

// Runner runs a program where it can write nothing and reach no network, and returns whatever it printed on stdout.
type Runner func(argv ...string) string

// Way is one means of confining an agent.
type Way struct {
	Name string
	// Changes must give the same list for the same pins.
	Changes func(Pins) ([]Change, error)
	// Check returns what defeats the set-up although its changes are in place, such as the settings of the project
	// in that folder. Each is a sentence that names the cause and the fix. It may be nil.
	Check func(pins Pins, project string) []string
	// Unconfined says what the agent can still do outside the sandbox. With any, the agent is only partly confined.
	Unconfined []string
	// Notes are other things that its user should know.
	Notes []string
}

// MCP is the name of the way in which an agent gets Cordon's tools in place of its own.
const MCP = "mcp"

// Agents returns every agent that can be set up.
func Agents() []Agent { return []Agent{claude(), codex(), gemini(), opencode(), cursor(), vscode()} }

// Way returns the way of that name, or the default for "".
func (a Agent) Way(name string) (Way, bool) {
	i := slices.IndexFunc(a.Ways, func(w Way) bool { return name == "" || w.Name == name })
	if i < 0 {
		return Way{}, false
	}
	return a.Ways[i], true
}

// Installed reports whether the agent's program or its settings are here.
func (a Agent) Installed(m Machine) bool {
	return exists(a.Folder(m)) || a.onPath()
}

func (a Agent) onPath() bool {
	return slices.ContainsFunc(a.Programs, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Machine is where a user's settings are.
type Machine struct {
	Home string
	// ConfigDir is Cordon's config folder.
	ConfigDir string
	Getenv    func(string) string
}

// ThisMachine describes the current user.
func ThisMachine() (Machine, error) {
	dir, err := home.Dir()
	if err != nil {
		return Machine{}, err
	}
	file, err := deploy.DefaultPath()
	return Machine{Home: dir, ConfigDir: filepath.Dir(file), Getenv: os.Getenv}, err
}

// Place returns the path in a variable, or else its default in the home folder.
func (m Machine) Place(variable, inHome string) string {
	if path := m.Getenv(variable); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(m.Home, filepath.FromSlash(inHome))
}

// id names one set-up. A user who keeps two settings folders for an agent has one set-up for each.
func (a Agent) id(m Machine) string {
	// XDG_CONFIG_HOME is kept, because it also moves the folder that holds the receipts.
	usual, kept := m, map[string]string{"XDG_CONFIG_HOME": m.Getenv("XDG_CONFIG_HOME")}
	usual.Getenv = func(name string) string { return kept[name] }
	folder := a.Folder(m)
	if folder == a.Folder(usual) {
		return a.Name
	}
	sum := sha256.Sum256([]byte(folder))
	return fmt.Sprintf("%s-%x", a.Name, sum[:4])
}
