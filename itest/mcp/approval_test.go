// Package mcp tests `cordon mcp` with the official clients.
package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

const (
	oldRevision = "2025-06-18"
	newRevision = "2026-07-28"

	// The command appends, so a second run would show.
	writeOutside = `echo ran >> "$O/x"`
)

func eachRevision(t *testing.T, fn func(t *testing.T, revision string)) {
	for _, revision := range []string{oldRevision, newRevision} {
		t.Run(revision, func(t *testing.T) { fn(t, revision) })
	}
}

func escalated(command string) harness.Args {
	return harness.Args{"command": command, "sandbox_permissions": "danger-full-access", "justification": "it belongs there"}
}

func decide(decision string) *mcp.ElicitResult {
	return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": decision}}
}

func answering(revision string, answer func(*mcp.ElicitParams) (*mcp.ElicitResult, error)) harness.MCPOptions {
	return harness.MCPOptions{Protocol: revision, Flags: []string{"--session", "s"}, Client: mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return answer(req.Params) },
	}}
}

func wantError(t *testing.T, r harness.ToolResult, code string) {
	t.Helper()
	if !r.IsError || r.Facts.Error.Code != code {
		t.Errorf("got %+v, want the error %s", r, code)
	}
}

func logged(e *harness.Env, event string) int {
	return strings.Count(e.Read(e.State+"/sessions/s.jsonl"), `"type":"`+event+`"`)
}

func TestDeniedAskedGrantedAndConfinedAgain(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		harness.Each(t, func(t *testing.T, e *harness.Env) {
			prompts := make(chan string, 8)
			c := e.MCPWith(answering(revision, func(p *mcp.ElicitParams) (*mcp.ElicitResult, error) {
				prompts <- p.Message
				return decide("allow-once"), nil
			}))
			if got := c.InitializeResult().ProtocolVersion; got != revision {
				t.Fatalf("the client speaks %s", got)
			}
			if r := c.Bash(writeOutside); r.IsError || !r.Facts.Sandbox.Denied || !strings.Contains(r.Text, "escalation available") {
				t.Fatalf("want a denial with the hint: %+v", r)
			}
			if r := c.Call("bash", escalated(writeOutside)); r.Facts.ExitCode != 0 || r.Facts.Sandbox.Mode != "danger-full-access" {
				t.Fatalf("want a wider run: %+v", r)
			}
			if r := c.Bash(writeOutside); !r.Facts.Sandbox.Denied {
				t.Errorf("the grant outlived its call: %+v", r)
			}
			e.WantFile(e.O+"/x", "ran\n")
			if len(prompts) != 1 || logged(e, "tool/call") != 3 || logged(e, "approval/asked") != 1 {
				t.Fatalf("asked %d times, with this log:\n%s", len(prompts), e.Read(e.State+"/sessions/s.jsonl"))
			}
			prompt := <-prompts
			for _, want := range []string{writeOutside, e.W, "workspace-write", "danger-full-access", "it belongs there"} {
				if !strings.Contains(prompt, want) {
					t.Errorf("the prompt lacks %q:\n%s", want, prompt)
				}
			}
		})
	})
}

func TestAnythingButAllowOnceRunsNothing(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		e := harness.New(t)
		e.Configure(sdk.SeamApproval, `inbox_timeout = "100ms"`)
		answers := make(chan *mcp.ElicitResult, 1)
		c := e.MCPWith(answering(revision, func(*mcp.ElicitParams) (*mcp.ElicitResult, error) { return <-answers, nil }))
		texts := map[string]bool{}
		for _, step := range []struct {
			answer *mcp.ElicitResult
			code   string
		}{
			{decide("reject"), "APPROVAL_REJECTED"},
			{&mcp.ElicitResult{Action: "decline", Content: decide("allow-once").Content}, "APPROVAL_REJECTED"},
			{&mcp.ElicitResult{Action: "cancel"}, "APPROVAL_CANCELLED"},
			{&mcp.ElicitResult{Action: "accept"}, "APPROVAL_UNAVAILABLE"},
		} {
			answers <- step.answer
			r := c.Call("bash", escalated(writeOutside))
			wantError(t, r, step.code)
			texts[r.Text] = true
		}
		if len(texts) != 3 {
			t.Errorf("want one text for each code: %v", texts)
		}
		e.WantMissing(e.O + "/x")
	})
}

func TestAFormThatAPersonDismissedGoesToNobodyElse(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	c := e.MCPWith(answering(oldRevision, func(*mcp.ElicitParams) (*mcp.ElicitResult, error) {
		time.Sleep(2 * time.Second)
		return &mcp.ElicitResult{Action: "cancel"}, nil
	}))
	wantError(t, c.Call("bash", escalated(writeOutside)), "APPROVAL_CANCELLED")
	e.WantMissing(e.State + "/approvals")
}

func TestAClientThatFailsToAskRunsNothing(t *testing.T) {
	e := harness.New(t)
	c := e.MCPWith(answering(oldRevision, func(*mcp.ElicitParams) (*mcp.ElicitResult, error) { return nil, errors.New("no window") }))
	wantError(t, c.Call("bash", escalated(writeOutside)), "APPROVAL_UNAVAILABLE")
	e.WantMissing(e.O + "/x")
}

func TestAnAnswerCountsOnceForItsOwnRequest(t *testing.T) {
	e := harness.New(t)
	opts := answering(newRevision, func(*mcp.ElicitParams) (*mcp.ElicitResult, error) { return nil, errors.New("answered by hand") })
	opts.Client.MultiRoundTrip = &mcp.MultiRoundTripOptions{Disabled: true}
	c := e.MCPWith(opts)
	call := func(command, state string) *mcp.CallToolResult {
		t.Helper()
		params := &mcp.CallToolParams{Name: "bash", Arguments: escalated(command), RequestState: state}
		if state != "" {
			params.InputResponses = mcp.InputResponseMap{"approval": decide("allow-once")}
		}
		res, err := c.CallTool(t.Context(), params)
		if err != nil || res.NeedsInput() != (state == "") {
			t.Fatalf("got %+v, %v", res, err)
		}
		return res
	}

	wantError(t, harness.Decode(t, call(writeOutside, "invented")), "APPROVAL_UNAVAILABLE")
	other := call(`touch "$O/other"`, "").RequestState
	wantError(t, harness.Decode(t, call(writeOutside, other)), "APPROVAL_UNAVAILABLE")
	e.WantMissing(e.O + "/x")
	e.WantMissing(e.O + "/other")

	state := call(writeOutside, "").RequestState
	if r := c.Bash("echo meanwhile"); r.Facts.Stdout.Text != "meanwhile\n" {
		t.Errorf("a parked call held up another: %+v", r)
	}
	if r := harness.Decode(t, call(writeOutside, state)); r.Facts.ExitCode != 0 {
		t.Errorf("the real answer: %+v", r)
	}
	wantError(t, harness.Decode(t, call(writeOutside, state)), "APPROVAL_UNAVAILABLE")
	e.WantFile(e.O+"/x", "ran\n")

	// A call that is still parked does not keep the server alive, and its request is closed in the log.
	call(writeOutside, "")
	if err := c.Close(); err != nil {
		t.Errorf("closing: %v", err)
	}
	if asked, decided := logged(e, "approval/asked"), logged(e, "approval/decided"); asked != 3 || decided != 3 {
		t.Errorf("%d asked and %d decided, want 3 of each", asked, decided)
	}
	e.WantFile(e.O+"/x", "ran\n")
}

// watchInbox returns a function that waits, in `cordon approvals --watch`, for the next request.
func watchInbox(t *testing.T, e *harness.Env) (next func() string) {
	watch := e.Command("approvals", "--json", "--watch")
	out, err := watch.StdoutPipe()
	if err == nil {
		err = watch.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = watch.Process.Kill(); _ = watch.Wait() })
	lines := bufio.NewScanner(out)
	return func() string {
		t.Helper()
		for lines.Scan() {
			var waiting []struct{ ID string }
			if err := json.Unmarshal(lines.Bytes(), &waiting); err != nil {
				t.Fatal(err)
			}
			if len(waiting) > 0 {
				return waiting[0].ID
			}
		}
		t.Fatal("the watch ended")
		return ""
	}
}

func TestAClientWithoutElicitationIsAnsweredThroughTheInbox(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		e := harness.New(t)
		c, next := e.MCPWith(harness.MCPOptions{Protocol: revision}), watchInbox(t, e)
		for _, answer := range []string{"reject", "approve"} {
			e.WantMissing(e.O + "/x")
			result := make(chan *mcp.CallToolResult, 1)
			go func() {
				res, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "bash", Arguments: escalated(writeOutside)})
				if err != nil {
					res = &mcp.CallToolResult{}
					res.SetError(err)
				}
				result <- res
			}()
			id := next()
			if r := e.Cordon("approvals"); !strings.Contains(r.Stdout, writeOutside) || !strings.Contains(r.Stdout, "cordon approve "+id) {
				t.Errorf("the list lacks the request: %s", r)
			}
			if r := e.Cordon(answer, id); r.Code != 0 {
				t.Fatal(r)
			}
			if r := harness.Decode(t, <-result); answer == "reject" {
				wantError(t, r, "APPROVAL_REJECTED")
			}
			if r := e.Cordon("approve", id); r.Code != 1 {
				t.Errorf("a second answer was taken: %s", r)
			}
		}
		e.WantFile(e.O+"/x", "ran\n")
	})
}

func TestAnUnansweredRequestSaysHowToAnswer(t *testing.T) {
	e := harness.New(t)
	e.Configure(sdk.SeamApproval, `inbox_timeout = "100ms"`)
	r := e.MCP().Call("bash", escalated(writeOutside))
	wantError(t, r, "APPROVAL_UNAVAILABLE")
	if !strings.Contains(r.Text, "cordon approve") {
		t.Errorf("the text does not name cordon approve: %s", r.Text)
	}
	e.WantMissing(e.O + "/x")
}
