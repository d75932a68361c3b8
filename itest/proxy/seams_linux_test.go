package proxy

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestFullAccessBesideACredentialIsAGap(t *testing.T) {
	e := harness.New(t)
	credentialFor(e, "api.test")
	gaps := func(mode string) []string { return e.JSON("true", "--mode", mode).Sandbox.Gaps }
	if got := gaps("danger-full-access"); !slices.Equal(got, []string{"credentials"}) {
		t.Errorf("with full access: %v", got)
	}
	if got := gaps("workspace-write"); len(got) > 0 {
		t.Errorf("in the sandbox: %v", got)
	}
	e.Policy("require_full_enforcement = true")
	asked := e.MCP().Call("bash", harness.Args{"command": "touch ran", "sandbox_permissions": "danger-full-access", "justification": "to test"})
	for _, text := range []string{e.Run("touch ran", "--mode", "danger-full-access").Stderr, asked.Text} {
		if !strings.Contains(text, "requires full enforcement, and this call has the gaps [credentials]") {
			t.Errorf("with full enforcement required: %s", text)
		}
	}
	e.WantMissing("ran")
	e.Unsetenv("DEMO")
	if got := e.JSON("touch ran", "--mode", "danger-full-access"); got.ExitCode != 0 || len(got.Sandbox.Gaps) > 0 {
		t.Errorf("with no value to read: %+v", got)
	}
}

// A bus with this name is a gap for every call in its network, so it is tested here, where the network is the tests' own.
func TestABusThatNoVariableNamesIsClosedAndIsAGap(t *testing.T) {
	const bus = "@/tmp/dbus-test"
	sys := harness.Build(t, "./itest/sandbox/testdata/sys")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		if got := e.JSON(sys + " loop " + bus); got.ExitCode != 0 || got.Sandbox.Denied || slices.Contains(got.Sandbox.Gaps, "unix-sockets") {
			t.Errorf("a command's own bus: %+v", got)
		}
		l := must(net.Listen("unix", bus))
		defer func() { _ = l.Close() }()
		if got := e.JSON(sys + " connect " + bus); got.ExitCode != 1 || !got.DeniedPath(bus) || !slices.Contains(got.Sandbox.Gaps, "unix-sockets") {
			t.Errorf("%+v", got)
		}
	})
}
