package executor

import (
	"slices"
	"testing"

	"github.com/cordon/cordon/sdk"
)

func TestAProxyOnTheHostsLoopbackIsAGapForCredentials(t *testing.T) {
	for _, c := range []struct {
		injection *sdk.Injection
		kind      sdk.DescriptorKind
		gap       bool
	}{{&sdk.Injection{}, sdk.DescriptorProxy, true}, {&sdk.Injection{}, sdk.DescriptorListeners, false}, {nil, sdk.DescriptorProxy, false}} {
		gaps := proxyGaps(sdk.Command{Injection: c.injection}, sdk.Confinement{Descriptors: []sdk.Descriptor{{Kind: c.kind}}})
		if slices.Contains(gaps, sdk.GapCredentials) != c.gap {
			t.Errorf("%+v: %v", c, gaps)
		}
	}
}
