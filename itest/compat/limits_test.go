//go:build compat && unix

package compat

import (
	"slices"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// A released shell drops the limits in silence, so only the host can name the gap.
func TestLimitsUnderAReleasedShellAreAGap(t *testing.T) {
	e := harness.New(t)
	usePlugin(t, e, sdk.SeamShell, "bash-sandbox")
	for _, mode := range []string{"workspace-write", "danger-full-access"} {
		if got := e.JSON("true", "--mode", mode, "--memory=1G").Sandbox; !slices.Contains(got.Gaps, "limits") || got.Enforcement != "partial" {
			t.Errorf("under %s: %+v", mode, got)
		}
	}
	e.Policy("require_full_enforcement = true")
	if got := e.JSON("touch ran", "--mode=danger-full-access", "--memory=1G"); got.Error.Code != "SANDBOX_UNAVAILABLE" {
		t.Errorf("%+v", got)
	}
	e.WantMissing("ran")
}
