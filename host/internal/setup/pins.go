package setup

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/sdk"
)

const (
	// markVariable is among the pinned variables, and markLine in each whole file. By them, and by the path of
	// [Pins.Dir], a set-up is recognised when its receipt is lost.
	markVariable = "CORDON_SETUP"
	markLine     = "Written by `cordon setup`, which will overwrite any edit."
)

// Header returns the comment line that every whole file should hold. Its argument is what starts a comment.
func Header(comment string) string { return comment + " " + markLine + "\n" }

// Pins are the choices that are written into an agent's settings, so that no variable decides them later.
type Pins struct {
	Machine `json:"-"`
	// Agent is the agent's name, and Dir a folder for its launchers that no confined command can write.
	Agent string `json:"-"`
	Dir   string `json:"-"`

	// Cordon is the program and Config the deployment file. Like StateDir, they are absolute.
	Cordon   string `json:"cordon"`
	Config   string `json:"config"`
	Profile  string `json:"profile"`
	StateDir string `json:"state_dir"`
	// Forward names the variables that the deployment needs, for an agent that would drop them.
	Forward []string `json:"forward"`
}

func (p Pins) of(a Agent) Pins {
	p.Agent, p.Dir = a.Name, filepath.Join(p.ConfigDir, agentsDir, a.id(p.Machine))
	return p
}

// Args returns Cordon's arguments for a subcommand: its words, then the pinned flags.
func (p Pins) Args(words ...string) []string {
	args := append(slices.Clone(words), "--config", p.Config)
	if p.Profile != "" {
		args = append(args, "--profile", p.Profile)
	}
	return args
}

// Env returns the variables that Cordon must be started with.
func (p Pins) Env() map[string]string {
	env := map[string]string{markVariable: p.Agent, "CORDON_PROFILE": p.Profile, "CORDON_STATE_DIR": p.StateDir}
	// Commands inherit these. On macOS even the default value would move some tools' settings out of ~/Library.
	if base := filepath.Dir(p.ConfigDir); runtime.GOOS != "darwin" || base != filepath.Join(p.Home, ".config") {
		env["XDG_CONFIG_HOME"] = base
	}
	return env
}

// vet refuses a pin that an agent would read as something else. They expand variables in their settings, and
// have no escape for that.
func (p Pins) vet() error {
	for _, pin := range []string{p.Cordon, p.Config, p.Profile, p.StateDir, p.ConfigDir} {
		expands := strings.Contains(pin, "$") || strings.Contains(pin, "{env:") || strings.Contains(pin, "{file:")
		if expands || !utf8.ValidString(pin) || strings.ContainsFunc(pin, unicode.IsControl) {
			return sdk.NewError(sdk.ErrInvalidArgs, "%s cannot be written into an agent's settings", sdk.Visible(pin)).
				WithFix("use a name in UTF-8 without $, {env:, {file: or control characters")
		}
	}
	return nil
}

// server is the entry for an MCP server, as most agents spell it.
type server struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

const (
	serverName = "cordon"
	// callSeconds outlasts Cordon's longest call.
	callSeconds = 660
)

func (p Pins) server(flags ...string) server {
	return server{Command: p.Cordon, Args: append(p.Args("mcp", "--keep-cwd"), flags...), Env: p.Env()}
}
