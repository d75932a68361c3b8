//go:build compat && unix

package compat

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestAReleasedShellIsRefusedCredentialsAndPublishedPorts(t *testing.T) {
	for feature, setUp := range map[string]func(*harness.Env){
		"publish-ports": func(e *harness.Env) { e.Policy(`publish_ports = [43117]`) },
		"credentials":   func(e *harness.Env) { e.Block("credential \"a\" {\n env = \"DEMO\"\n hosts = [\"a.test\"]\n}") },
	} {
		e := harness.New(t)
		e.Setenv("DEMO", "the-real-value")
		e.Policy(`network = "proxy"`)
		setUp(e)
		if got := e.JSON("true"); got.ExitCode != 0 {
			t.Fatalf("with this tree's shell: %+v", got)
		}
		usePlugin(t, e, sdk.SeamShell, "bash-sandbox")
		if got := e.JSON("touch ran").Error; got.Code != "SANDBOX_UNAVAILABLE" || !strings.Contains(got.Message, feature) {
			t.Errorf("%s: %+v", feature, got)
		}
		e.WantMissing("ran")
	}
}
