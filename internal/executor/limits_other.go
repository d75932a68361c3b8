//go:build !linux

package executor

import (
	"context"

	"github.com/cordon/cordon/sdk"
)

// Only Linux has cgroups.
type group struct{}

func (group) shortfall(sdk.Policy, sdk.Confinement) error { return nil }
func (group) name() string                                { return "" }
func (group) end(bool) (sdk.Limit, *sdk.Usage)            { return "", nil }
func (group) close()                                      {}

func (*cell) newGroup(ctx context.Context, limits sdk.Limits) (group, error) {
	_, err := ProbeLimits(ctx, limits)
	return group{}, err
}

// ProbeLimits fails: only Linux can enforce limits.
func ProbeLimits(context.Context, sdk.Limits) (through string, reason error) {
	return "", sdk.NewError(sdk.ErrSandboxUnavailable, "limits need Linux's cgroups, which this system lacks").
		WithFix("run Cordon in a Linux virtual machine, or remove the limits")
}
