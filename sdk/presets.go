package sdk

import "context"

// Presets is the seam that names pairs of a mode and an approval policy.
type Presets interface {
	// List returns every preset, in the order to show them.
	List(ctx context.Context) ([]Preset, error)
	// Resolve returns the named preset, or an [ErrInvalidArgs] error that lists the names.
	Resolve(ctx context.Context, name string) (Preset, error)
	// Match returns the name of the first preset with that pair, or [CustomPreset].
	Match(ctx context.Context, mode Mode, approval ApprovalPolicy) (string, error)
}

// CustomPreset is the name reported for a mode and an approval policy that match no preset. It cannot
// be defined or selected.
const CustomPreset = "custom"

// Preset is a name for a mode together with an approval policy.
type Preset struct {
	Name     string
	Mode     Mode
	Approval ApprovalPolicy
}
