package sandboxlocal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/sdk"
)

const (
	nameNamespace = "namespace"
	nameBwrap     = "bwrap"
	nameLandlock  = "landlock"
	nameSeatbelt  = "seatbelt"
	nameCommand   = "runner_command"
)

var schema = sdk.Schema{Attributes: []sdk.Attribute{
	{Name: "runners", Type: sdk.TypeStringList, OneOf: []string{nameNamespace, nameBwrap, nameLandlock, nameSeatbelt},
		Doc: "The runners to try, in order. Default: namespace, bwrap and landlock on Linux, seatbelt on macOS."},
	{Name: "probe_timeout", Type: sdk.TypeDuration, Doc: "How long each probe may take. Default: 5s."},
	{Name: nameCommand, Type: sdk.TypeArgv, Doc: "A runner that takes bwrap's arguments, in place of runners."},
	{Name: "runner_failure_signatures", Type: sdk.TypeStringList, Doc: "What runner_command prints when it fails."},
}}

type config struct {
	Runners           []string      `json:"runners"`
	ProbeTimeout      time.Duration `json:"probe_timeout"`
	RunnerCommand     []string      `json:"runner_command"`
	FailureSignatures []string      `json:"runner_failure_signatures"`
}

func (c config) validate() error {
	var problems []error
	check := func(bad bool, attribute, message string) {
		if bad {
			problems = append(problems, &sdk.ConfigError{Path: []string{attribute}, Message: message})
		}
	}
	custom := c.RunnerCommand != nil
	check(c.Runners != nil && len(c.Runners) == 0, "runners", "the list is empty; name a runner, or leave runners out")
	check(len(slices.Compact(slices.Sorted(slices.Values(c.Runners)))) < len(c.Runners), "runners", "a runner is listed twice; list each once")
	check(custom && c.Runners != nil, "runners", "runner_command replaces the list of runners; keep one of the two")
	check(custom && (len(c.RunnerCommand) == 0 || strings.TrimSpace(c.RunnerCommand[0]) == ""), nameCommand, "no program is named; name one, or leave runner_command out")
	check(custom && len(c.FailureSignatures) == 0, nameCommand,
		"runner_failure_signatures is required with it, or a broken runner would be mistaken for a failed command; list what the runner prints when it fails")
	check(!custom && c.FailureSignatures != nil, "runner_failure_signatures", "it applies only to runner_command; set that, or remove this")
	check(slices.ContainsFunc(c.FailureSignatures, func(s string) bool { return strings.TrimSpace(s) == "" || strings.ContainsAny(s, "\r\n") }),
		"runner_failure_signatures", "each signature must be one line that is not blank")
	return errors.Join(problems...)
}

func defaultRunners(goos string) []string {
	switch goos {
	case "linux":
		return []string{nameNamespace, nameBwrap, nameLandlock}
	case "darwin":
		return []string{nameSeatbelt}
	}
	return nil
}

// machine is what the runners know about the machine that they run on.
type machine struct {
	sdk.Setup
	// dir holds this plugin, and so its launchers.
	dir  string
	root bool
	// probeTimeout is the deployment's probe_timeout.
	probeTimeout time.Duration
	// abi is Landlock's version. If it is zero, noLandlock says why.
	abi        landlock.ABI
	noLandlock error
}

// Configure returns the sandbox that a config block describes. It is also an [sdk.Surveyor].
func Configure(_ context.Context, setup sdk.Setup) (sdk.Sandbox, error) {
	c := config{ProbeTimeout: 5 * time.Second}
	if err := setup.Decode(&c); err != nil {
		return nil, err
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	m := machine{Setup: setup, dir: launcherDir(self, os.Args[0]), root: os.Geteuid() == 0, probeTimeout: c.ProbeTimeout}
	m.abi, m.noLandlock = landlock.Detect()
	// The launchers are protected whichever runner is in use, because another deployment may share them.
	setup.Protect(m.landlockRun())
	setup.Protect(m.netRun())
	setup.Protect(m.nsRun())

	if c.RunnerCommand != nil {
		return newChain([]candidate{findCommand(m, c.RunnerCommand, c.FailureSignatures)}, c.ProbeTimeout), nil
	}
	if c.Runners == nil {
		c.Runners = defaultRunners(runtime.GOOS)
	}
	find := map[string]func(machine) candidate{
		nameNamespace: findNamespace, nameBwrap: findBwrap, nameLandlock: findLandlock, nameSeatbelt: findSeatbelt,
	}
	var candidates []candidate
	for _, name := range c.Runners {
		candidates = append(candidates, find[name](m))
	}
	return newChain(candidates, c.ProbeTimeout), nil
}

func (m machine) landlockRun() string { return filepath.Join(m.dir, "landlock-run") }
func (m machine) nsRun() string       { return filepath.Join(m.dir, "ns-run") }
func (m machine) netRun() string      { return filepath.Join(m.dir, "net-run") }
