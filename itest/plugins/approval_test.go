package plugins

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestARuleRejectsWhatAPersonWouldAllow(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Configure(sdk.SeamApproval, `reject "no-secrets" {`, `command = "\\bsecret\\b"`, `reason = "ask an administrator"`, `}`)
	client := e.MCPWith(harness.MCPOptions{Client: mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "allow-once"}}, nil
		},
	}})
	touch := func(name string) harness.ToolResult {
		return client.Call("bash", harness.Args{"command": `touch "$O"/` + name, "sandbox_permissions": "danger-full-access", "justification": "a test"})
	}
	if r := touch("secret"); r.Facts.Error.Code != "APPROVAL_REJECTED" || !strings.Contains(r.Text, "ask an administrator") {
		t.Errorf("got %+v", r)
	}
	touch("secretary")
	e.WantMissing(e.O + "/secret")
	e.WantFile(e.O+"/secretary", "")
}

func TestMistakesInRulesAndPresetsPointAtTheirLines(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Configure(sdk.SeamApproval, `reject "broken" {`, `command = "("`, `}`)
	e.Configure(sdk.SeamPresets, `preset "custom" {`, `sandbox = "read-only"`, `approval = "ask"`, `}`)
	r := e.Cordon("check")
	for _, want := range []string{`command = "("`, "missing closing )", `preset "custom"`, "cannot be defined"} {
		if r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("no %q in %v", want, r)
		}
	}
}
