package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/executor"
	"github.com/cordon/cordon/sdk"
)

// limitFlag keeps the lowest value that it is given, so that a wrapper's flag cannot be undone by a later one.
type limitFlag[T int64 | float64] struct {
	value *T
	kind  string
	parse func(string) (T, error)
}

func (f limitFlag[T]) String() string { return fmt.Sprint(*f.value) }
func (f limitFlag[T]) Type() string   { return f.kind }

func (f limitFlag[T]) Set(text string) error {
	value, err := f.parse(text)
	if err == nil && (*f.value == 0 || value < *f.value) {
		*f.value = value
	}
	return err
}

func limitFlags(cmd *cobra.Command, limits *sdk.Limits) {
	flags := cmd.Flags()
	flags.Var(limitFlag[int64]{&limits.Memory, "SIZE", policy.ParseMemory}, "memory", "lower the memory limit to this size, such as 512MiB")
	flags.Var(limitFlag[int64]{&limits.Processes, "N", policy.ParseProcesses}, "processes", "lower the limit on processes and threads to this number")
	flags.Var(limitFlag[float64]{&limits.CPUs, "N", policy.ParseCPUs}, "cpus", "lower the limit on CPU time to this many cores, such as 0.5")
}

// limitsVerdict is what doctor says of policy.limits.
type limitsVerdict struct {
	// Set is the deployment's limits in words, or "none".
	Set string `json:"set"`
	// Enforceable is about those limits or, with none, about any that a flag could set.
	Enforceable bool   `json:"enforceable"`
	Detail      string `json:"detail"`
	Fix         string `json:"fix"`
	// Unchecked says that it cannot be told from this machine. Enforceable is then false.
	Unchecked bool `json:"unchecked,omitempty"`
}

func judgeLimits(ctx context.Context, c host.Composition, p proof) limitsVerdict {
	v := limitsVerdict{Set: c.Limits.String()}
	for _, plugin := range c.Plugins {
		switch {
		case plugin.Seam != sdk.SeamShell || plugin.Traits == nil:
		case !plugin.Traits.Features.Has(sdk.FeatureLimits):
			v.Detail = fmt.Sprintf("the shell plugin %s does not declare the feature %q", plugin.Name, sdk.FeatureLimits)
			v.Fix = "use one that does, such as this release's bash-sandbox, or set the limits where its commands run"
			return v
		case plugin.Traits.Features.Has(sdk.FeaturePlaces):
			v.Unchecked, v.Detail = true, "they are checked in each session's place, and a result has the gap `limits` if one does not hold there"
			return v
		case plugin.Traits.World != sdk.HostWorld:
			v.Enforceable, v.Detail = true, "the shell plugin "+plugin.Name
			return v
		}
	}
	through, err := executor.ProbeLimits(ctx, c.Limits)
	switch coded, _ := errors.AsType[*sdk.Error](err); {
	case coded != nil && coded.Cause == nil:
		v.Detail, v.Fix = coded.Message, coded.Fix
	case err != nil:
		v.Detail = err.Error()
	case slices.Contains(p.Gaps, sdk.GapLimits):
		v.Detail = "cgroups work here, but a command could start a process outside its cgroup"
		v.Fix = "take services that run commands out of allow_sockets, and use the namespace runner with the witness; " +
			"if the session bus has an abstract address, close the network"
	default:
		v.Enforceable, v.Detail = true, through
	}
	return v
}

func (v limitsVerdict) print() {
	fmt.Printf("\nLimits on memory, processes and CPUs: %s\n", v.Set)
	set := v.Set != sdk.Limits{}.String()
	if v.Unchecked {
		printIndented("  ", "not checked from here: "+v.Detail)
		return
	}
	if v.Enforceable {
		printIndented("  ", choose(set, "enforced", "could be enforced")+" through "+v.Detail)
		return
	}
	printIndented("  ", choose(set, "NOT ENFORCED", "could not be enforced")+": "+v.Detail)
	if v.Fix != "" {
		printIndented("  ", "Fix: "+v.Fix)
	}
}
