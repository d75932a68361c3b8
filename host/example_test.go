//go:build unix

package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// One step of an agent loop.
func Example() {
	ctx := context.Background()
	rt, err := host.Open(ctx, host.Options{})
	check(err)
	defer func() { check(rt.Close()) }()
	session, err := rt.Session(ctx, host.SessionOptions{Ephemeral: true, Mode: sdk.WorkspaceWrite})
	check(err)

	// Send these with each request to the model.
	tools, err := session.Tools(ctx)
	check(err)
	fmt.Println(len(tools), "tools, first", tools[0].Name)

	// Before each step, add this to the conversation unless it is empty.
	policy, err := session.PolicyContext(ctx)
	check(err)
	fmt.Println("policy to deliver:", policy != "")

	// Run each call that the model makes, and send it the text.
	result := session.Call(ctx, host.ToolCall{Name: "bash", Arguments: json.RawMessage(`{"command": "echo hello > greeting && cat greeting"}`)})
	fmt.Print(result.Text)
	// Output:
	// 7 tools, first bash
	// policy to deliver: true
	// hello
}

// A denied command is retried once, with a person's consent.
func ExampleSession_Run() {
	ctx := context.Background()
	rt, err := host.Open(ctx, host.Options{})
	check(err)
	defer func() { check(rt.Close()) }()
	session, err := rt.Session(ctx, host.SessionOptions{
		Ephemeral: true,
		Mode:      sdk.ReadOnly,
		Approve: func(_ context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
			// Show req.Prompt, and return what the person says.
			fmt.Println("asked for", req.To)
			return sdk.AllowedOnce, nil
		},
	})
	check(err)

	cmd := host.Command{Script: "LC_ALL=C touch report.txt"}
	outcome, err := session.Run(ctx, cmd)
	check(err)
	fmt.Println("denied:", outcome.Sandbox.Denied)

	cmd.Escalate, cmd.Justification = outcome.Retry, "to save the report"
	outcome, err = session.Run(ctx, cmd)
	check(err)
	fmt.Println("exit code:", outcome.ExitCode)
	// Output:
	// denied: true
	// asked for workspace-write
	// exit code: 0
}

// A subagent works under its parent's mode, and cannot ask for more.
func ExampleSession_Delegate() {
	ctx := context.Background()
	rt, err := host.Open(ctx, host.Options{})
	check(err)
	defer func() { check(rt.Close()) }()
	parent, err := rt.Session(ctx, host.SessionOptions{Mode: sdk.WorkspaceWrite})
	check(err)
	child, err := parent.Delegate(ctx, host.DelegateOptions{})
	check(err)

	status, err := child.Status(ctx)
	check(err)
	fmt.Println(status.Mode, status.Approval)
	_, err = child.Run(ctx, host.Command{Script: "true", Escalate: sdk.DangerFullAccess, Justification: "why not"})
	fmt.Println(errors.Is(err, sdk.ErrApprovalDisabled))
	// Output:
	// workspace-write never
	// true
}

// A preset logs itself, and the settings that it changes.
func ExampleStore_Events() {
	ctx := context.Background()
	rt, err := host.Open(ctx, host.Options{})
	check(err)
	defer func() { check(rt.Close()) }()
	session, err := rt.Session(ctx, host.SessionOptions{})
	check(err)
	check(session.Set(ctx, host.Switch{Preset: "danger-full-access"}))

	store, err := host.OpenStore("")
	check(err)
	for event, err := range store.Events(session.ID()) {
		check(err)
		fmt.Println(event.Seq, event.Type, event.Summary())
	}
	// Output:
	// 1 permission/preset danger-full-access
	// 2 sandbox/mode danger-full-access (preset)
	// 3 approval/policy never (preset)
}
