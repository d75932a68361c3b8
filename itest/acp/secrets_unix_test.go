//go:build unix

package acp

import (
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestAMovedStoreIsHiddenWhateverTheAgentPassesOn(t *testing.T) {
	e := harness.New(t)
	e.Policy("hide_secrets = true")
	e.Setenv("GOOGLE_APPLICATION_CREDENTIALS", e.Write(e.O+"/moved", "secret"))
	e.Write(e.O+"/plain", "plain")
	r := start(t, e)
	got := r.bash(t.Context(), r.open("one", e.W), harness.Args{"command": "cat " + e.O + "/{moved,plain}"})().Facts
	if got.Stdout.Text != "plain" || !got.DeniedPath(e.O+"/moved") {
		t.Errorf("%+v", got)
	}
}
