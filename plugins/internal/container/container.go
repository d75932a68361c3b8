// Package container is what bash-container and fs-container share: their
// config, and running bash in one existing container through its engine's CLI.
//
// The container needs bash and either coreutils or BusyBox. Nothing is copied
// into it, so it may be of another architecture, or on another machine.
package container

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

const (
	// probeTimeout is under the host's own limit on configuring, so that the error is this package's.
	probeTimeout = 8 * time.Second
	// drainDelay bounds the wait for pipes that a helper of the engine's keeps open.
	drainDelay = 5 * time.Second
)

type config struct {
	Engine        string   `json:"engine"`
	EngineCommand []string `json:"engine_command"`
	Container     string   `json:"container"`
	User          string   `json:"user"`
}

// Schema is the config block of both plugins.
func Schema() sdk.Schema {
	return sdk.Schema{Attributes: []sdk.Attribute{
		{Name: "container", Type: sdk.TypeString, Required: true, Doc: "The name or ID of a running container."},
		{Name: "engine", Type: sdk.TypeString, OneOf: engineNames(), Doc: "The engine that runs the container."},
		{Name: "engine_command", Type: sdk.TypeArgv, Doc: "The engine's CLI and its global flags."},
		{Name: "user", Type: sdk.TypeString, Doc: "The user to run as. Default: the container's own user."},
	}}
}

// Container is a running container.
type Container struct {
	name, world string
	// prefix runs the program that follows it in the container.
	prefix []string
}

// Open reads the config, and proves that bash runs in the container.
func Open(ctx context.Context, setup sdk.Setup) (*Container, error) {
	cfg := config{Engine: "podman"}
	if err := setup.Decode(&cfg); err != nil {
		return nil, err
	}
	c, err := describe(cfg, setup.Untrusted)
	if err != nil {
		return nil, err
	}
	if setup.Protect != nil {
		setup.Protect(c.prefix[0])
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probe := c.Bash(ctx, `for p in env cat stat readlink mkdir mv rm chmod chown mktemp sha256sum sync sleep; do type -P $p >/dev/null || { echo "it has no $p" >&2; exit 1; }; done`)
	if err := Run(probe); err != nil {
		return nil, configError("container", "cannot use the container %q: %v; start it first (`%s run --detach --init --name %s --volume \"$PWD:$PWD\" IMAGE sleep infinity`), from an image with bash and coreutils or BusyBox",
			cfg.Container, err, cfg.Engine, sdk.Visible(cfg.Container))
	}
	return c, nil
}

func describe(cfg config, untrusted []string) (*Container, error) {
	execArgs := engines()[cfg.Engine]
	if execArgs == nil {
		return nil, configError("engine", "unknown engine %q; use %s", cfg.Engine, strings.Join(engineNames(), " or "))
	}
	if cfg.Container == "" || cfg.Container[0] == '-' {
		return nil, configError("container", "%q cannot be a container's name; `%s ps` lists the running ones", cfg.Container, cfg.Engine)
	}
	cli, attribute := slices.Clone(cfg.EngineCommand), "engine_command"
	if len(cli) == 0 {
		cli, attribute = []string{cfg.Engine}, "engine"
	}
	if !filepath.IsAbs(cli[0]) {
		path, err := safepath.New(untrusted).Program(cli[0], os.Getenv("PATH"))
		if err != nil {
			return nil, configError(attribute, "%v; install it, or give its path in engine_command", err)
		}
		cli[0] = path
	}
	world := "container:" + cfg.Engine + ":" + cfg.Container
	if len(cli) > 1 {
		// Flags can select another machine or store, where the same name is another container.
		world += " (" + strings.Join(cli[1:], " ") + ")"
	}
	return &Container{name: cfg.Container, world: world, prefix: append(cli, execArgs(cfg.Container, cfg.User)...)}, nil
}

func configError(attribute, format string, args ...any) error {
	return &sdk.ConfigError{Path: []string{attribute}, Message: fmt.Sprintf(format, args...)}
}

// Name returns the container's name, for messages.
func (c *Container) Name() string { return c.name }

// Traits never claim to confine: the container's own set-up is the boundary, not a call's policy.
func (c *Container) Traits(context.Context) (sdk.Traits, error) {
	return sdk.Traits{Confines: false, World: c.world}, nil
}

// Command prepares to run argv in the container. Ending ctx ends only the
// engine's client: no engine passes that on to the process inside.
func (c *Container) Command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.prefix[0], slices.Concat(c.prefix[1:], argv)...)
	cmd.Dir = "/" // The plugin's own folder may be a workspace that has been removed.
	cmd.WaitDelay = drainDelay
	return cmd
}

// Bash prepares to run a script in the container. Text from a caller goes in args, never in the script.
func (c *Container) Bash(ctx context.Context, script string, args ...string) *exec.Cmd {
	return c.Command(ctx, BashArgv(script, args...)...)
}

// BashArgv returns the argv that runs a script of Cordon's own. With -p, bash
// takes neither BASH_ENV nor functions from the image's environment.
func BashArgv(script string, args ...string) []string {
	return append([]string{"bash", "-p", "-c", script, "cordon"}, args...)
}

// Run runs cmd, and puts what it printed on stderr in the error.
func Run(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return Explain(err, stderr.Bytes())
	}
	return nil
}

// Explain returns the end of what a failed client printed, or else how it ended.
func Explain(err error, stderr []byte) error {
	const keep = 1000
	if text := bytes.TrimSpace(stderr); len(text) > 0 {
		return errors.New(sdk.Visible(string(text[max(0, len(text)-keep):])))
	}
	if err == nil {
		return errors.New("the engine's client ended early")
	}
	return fmt.Errorf("the engine's client failed: %w", err)
}
