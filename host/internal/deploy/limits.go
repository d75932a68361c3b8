package deploy

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// limits lays a limits block, which may be nil, over base.
func (d *decoder) limits(block *hcl.Block, base sdk.Limits) sdk.Limits {
	if block == nil {
		return base
	}
	attrs := d.content(block.Body, &hcl.BodySchema{Attributes: attributes("memory", "processes", "cpus")}).Attributes
	return sdk.Limits{
		Memory:    limit(d, attrs["memory"], policy.ParseMemory, base.Memory),
		Processes: limit(d, attrs["processes"], policy.ParseProcesses, base.Processes),
		CPUs:      limit(d, attrs["cpus"], policy.ParseCPUs, base.CPUs),
	}
}

// limit reads a number or a string by the same rules as the limit's flag. An attribute that is nil leaves value as it is.
func limit[T int64 | float64](d *decoder, attr *hcl.Attribute, parse func(string) (T, error), value T) T {
	if attr != nil {
		d.checked(func(text string) (_ string, err error) {
			value, err = parse(text)
			return text, err
		})(fieldOf(attr))
	}
	return value
}
