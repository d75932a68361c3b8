package sandbox

import (
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestTheWitnessWorksUnderAContainersFilter(t *testing.T) {
	harness.Spread(t, func(t *testing.T, e *harness.Env) {
		wrapCordon(e, harness.Build(t, "./itest/sandbox/testdata/contained"))
		got := e.JSON(`echo x >inside && chmod 600 inside && touch -d 2001-01-01 inside && echo worked; echo x >.mcp.json; echo x >"$O/x"`)
		if got.Stdout.Text != "worked\n" || got.Sandbox.Evidence != "witness" || !got.DeniedPath(e.O+"/x") || !got.DeniedPath(e.W+"/.mcp.json") {
			t.Errorf("%+v", got)
		}
		e.WantMissing(".mcp.json")
	})
}
