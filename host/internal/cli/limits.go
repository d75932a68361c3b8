package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host/internal/policy"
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
	flags.Var(limitFlag[int64]{&limits.Memory, "SIZE", policy.ParseMemory}, "memory", "lower the memory limit to this, such as 512MiB")
	flags.Var(limitFlag[int64]{&limits.Processes, "N", policy.ParseProcesses}, "processes", "lower the limit on processes and threads to this")
	flags.Var(limitFlag[float64]{&limits.CPUs, "N", policy.ParseCPUs}, "cpus", "lower the limit on CPU time to this many cores, such as 0.5")
}
