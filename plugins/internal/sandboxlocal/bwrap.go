package sandboxlocal

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// bwrap confines with mounts in new namespaces. It enforces the whole policy, except for protected
// names that do not exist, which no mount can cover.
type bwrap struct {
	machine
	// prefix is the runner, and the operator's own arguments.
	prefix []string
	// searched says that the runner was found on PATH.
	searched bool
	// operators holds the failure signatures of a runner that the deployment gives in runner_command.
	// Such a runner gets no descriptors, since it has not asked for any.
	operators []string
	// finding probes the runner on first use.
	finding func() finding
}

var errNotLinux = errors.New("it needs Linux")

func findBwrap(m machine) candidate {
	b := &bwrap{machine: m, searched: true}
	b.finding = sync.OnceValue(b.examine)
	if runtime.GOOS != "linux" {
		return candidate{nameBwrap, b, errNotLinux}
	}
	program, err := safepath.New(m.Untrusted).Program("bwrap", os.Getenv("PATH"))
	if err == nil {
		m.Protect(program)
		b.prefix = []string{program}
	}
	return candidate{nameBwrap, b, err}
}

func findCommand(m machine, argv, signatures []string) candidate {
	b := &bwrap{machine: m, prefix: slices.Clone(argv), operators: signatures, searched: !filepath.IsAbs(argv[0])}
	b.finding = sync.OnceValue(b.examine)
	var err error
	switch {
	case runtime.GOOS == "windows":
		err = errNotLinux
	case b.searched:
		b.prefix[0], err = safepath.New(m.Untrusted).Program(argv[0], os.Getenv("PATH"))
	}
	for i, word := range b.prefix {
		// An argument may be the script that an interpreter runs.
		if info, statErr := os.Stat(word); filepath.IsAbs(word) && (i == 0 || statErr == nil && info.Mode().IsRegular()) {
			m.Protect(word)
		}
	}
	return candidate{nameCommand, b, err}
}

func (b *bwrap) confine(argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	if err := b.checkRunner(policy.Root); err != nil {
		return sdk.Confinement{}, err
	}
	c := sdk.Confinement{
		Backend:          nameBwrap,
		Argv:             slices.Clone(b.prefix),
		Enforces:         slices.Clone(mountFeatures),
		DenialSignatures: []string{"read-only file system"},
		FailureRules:     []sdk.FailureRule{{Signatures: []string{"bwrap: "}}},
	}
	if b.operators != nil {
		c.Backend, c.FailureRules = nameCommand, []sdk.FailureRule{{Signatures: b.operators}}
		c.DenialSignatures = append(c.DenialSignatures, "permission denied")
	} else {
		c.Argv = append(c.Argv, "--json-status-fd", inherit(&c, sdk.DescriptorStatus, `"exit-code"`))
		c.Enforces = append(c.Enforces, sdk.FeatureWaits)
	}
	if err := b.profile(&c, policy); err != nil {
		return sdk.Confinement{}, err
	}
	c.Argv = append(c.Argv, "--")
	if policy.Network.Restricted() {
		if err := b.closeNetwork(&c, policy.Network, true); err != nil {
			return sdk.Confinement{}, err
		}
	}
	c.Argv = append(c.Argv, argv...)
	return c, nil
}

// checkRunner applies the trust rule to a workspace that may not have been known when PATH was searched.
func (b *bwrap) checkRunner(root string) error {
	if !b.searched {
		return nil
	}
	_, err := safepath.New([]string{root}).Resolve(b.prefix[0])
	if _, planted := errors.AsType[*safepath.Error](err); planted {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the runner found on PATH cannot be trusted in this workspace").
			WithCause(err).WithFix("take that folder off PATH")
	}
	return nil
}

// inherit asks the spawner for a descriptor, and returns its number.
func inherit(c *sdk.Confinement, kind sdk.DescriptorKind, value string) string {
	c.Descriptors = append(c.Descriptors, sdk.Descriptor{Kind: kind, Value: value})
	return strconv.Itoa(2 + len(c.Descriptors))
}
