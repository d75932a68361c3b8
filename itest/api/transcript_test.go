//go:build linux

package api

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	if *update {
		must(0, os.WriteFile("testdata/"+name, []byte(got), 0o644))
	}
	if diff := cmp.Diff(string(must(os.ReadFile("testdata/"+name))), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func turn(who, text string) string { return "--- " + who + "\n" + text + "\n" }

// converse plays an agent that is denied, asks, and goes on, and returns what it and the person saw.
func converse(a *agent, outside string, verdict sdk.Verdict) string {
	var seen strings.Builder
	a.says(verdict)
	step := func(tool string, arguments args) {
		if text := must(a.PolicyContext(a.t.Context())); text != "" {
			seen.WriteString(turn("context", text))
		}
		seen.WriteString(turn("model", tool+" "+string(must(json.Marshal(arguments)))))
		asked := len(a.requests())
		r := a.call(tool, arguments)
		for _, req := range a.requests()[asked:] {
			seen.WriteString(turn("prompt", req.Prompt) + turn("person", string(verdict)))
		}
		seen.WriteString(turn("result", r.Text))
	}
	// tee's own complaint, which differs by runner, is left out.
	command := "exec 2>/dev/null; echo hello | tee " + outside + "/x"
	step("bash", args{"command": command})
	step("bash", escalated(sdk.DangerFullAccess, args{"command": command}))
	a.set(host.Switch{Mode: sdk.ReadOnly, Approval: sdk.ApprovalNever})
	step("bash", args{"command": "exec 2>/dev/null; touch y"})
	return seen.String()
}

// rebuild uses only the documented format.
func rebuild(log string) string {
	var b strings.Builder
	for line := range strings.Lines(log) {
		var event struct {
			Type string
			Data struct {
				Text, Tool, Prompt, Verdict string
				Arguments                   json.RawMessage
			}
		}
		must(0, json.Unmarshal([]byte(line), &event))
		switch data := event.Data; event.Type {
		case "policy/context":
			b.WriteString(turn("context", data.Text))
		case "tool/call":
			b.WriteString(turn("model", fmt.Sprintf("%s %s", data.Tool, data.Arguments)))
		case "approval/asked":
			b.WriteString(turn("prompt", data.Prompt))
		case "approval/decided":
			b.WriteString(turn("person", data.Verdict))
		case "tool/result":
			b.WriteString(turn("result", data.Text))
		}
	}
	return b.String()
}

func TestTranscripts(t *testing.T) {
	for _, verdict := range []sdk.Verdict{sdk.AllowedOnce, sdk.Rejected} {
		t.Run(string(verdict), func(t *testing.T) {
			harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
				a := join(t, open(t, e), host.SessionOptions{ID: "s"})
				seen := converse(a, e.O, verdict)
				golden(t, string(verdict)+".txt", strings.NewReplacer(e.W, "$W", e.O, "$O", `\u003e`, ">").Replace(seen))
				if diff := cmp.Diff(seen, rebuild(e.Read(e.State+"/sessions/s.jsonl"))); diff != "" {
					t.Errorf("the log does not give the exchange back:\n%s", diff)
				}
				if e.Exists(e.O+"/x") != (verdict == sdk.AllowedOnce) {
					t.Errorf("the file exists: %t", e.Exists(e.O+"/x"))
				}
			})
		})
	}
}

// The list is the front of every model's prompt cache, so a change to it should be a choice.
func TestToolList(t *testing.T) {
	tools := must(start(t, harness.New(t)).Tools(t.Context()))
	golden(t, "tools.json", string(must(json.MarshalIndent(tools, "", "  ")))+"\n")
}
