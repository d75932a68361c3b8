// Package hooks runs a deployer's commands before and after a tool call, with
// the input and exit codes of Claude Code's PreToolUse and PostToolUse hooks.
package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// Input is what a hook reads on stdin.
type Input struct {
	SessionID      string          `json:"session_id"`
	TranscriptPath string          `json:"transcript_path"`
	Cwd            string          `json:"cwd"`
	PermissionMode string          `json:"permission_mode"`
	EventName      string          `json:"hook_event_name"`
	ToolName       string          `json:"tool_name"`
	ToolInput      json.RawMessage `json:"tool_input"`
	ToolUseID      string          `json:"tool_use_id"`
	// Response is set after the call.
	Response *Response `json:"tool_response,omitempty"`
}

// Response is a finished call. Text is what the model gets; the rest have the names that Claude Code gives them.
type Response struct {
	Text        string  `json:"text"`
	Success     bool    `json:"success"`
	FilePath    string  `json:"filePath,omitempty"`
	Stdout      *string `json:"stdout,omitempty"`
	Stderr      *string `json:"stderr,omitempty"`
	Interrupted bool    `json:"interrupted"`
}

// PermissionMode is the nearest of Claude Code's to a session's settings.
func PermissionMode(mode sdk.Mode, approval sdk.ApprovalPolicy) string {
	switch {
	case mode == sdk.DangerFullAccess:
		return "bypassPermissions"
	case approval != sdk.ApprovalAsk:
		return "dontAsk"
	}
	return "default"
}

// Verdict is what came of one hook.
type Verdict struct {
	// ExitCode is nil if the hook did not exit.
	ExitCode *int
	Blocked  bool
	// Reason is why it blocked, or what went wrong.
	Reason string
}

// Run runs a hook, as a pre_tool hook unless the input has a response.
func Run(ctx context.Context, shell sdk.Shell, cmd sdk.Command, in Input, network func(sdk.NetworkDecision)) Verdict {
	before := in.Response == nil
	in.EventName = "PostToolUse"
	if before {
		in.EventName = "PreToolUse"
	}
	var stdin bytes.Buffer
	enc := json.NewEncoder(&stdin)
	// A hook that greps its input for ">" must find it.
	enc.SetEscapeHTML(false)
	err := enc.Encode(in)

	var outcome sdk.Outcome
	stdout, stderr := capture.Tail(), capture.Tail()
	if err == nil {
		cmd.HostEnv, cmd.Env = environment(cmd, in.Cwd)
		outcome, err = shell.Run(ctx, cmd, sdk.Streams{Stdin: &stdin, Stdout: stdout, Stderr: stderr, Network: network})
	}
	switch {
	case err != nil:
		return Verdict{Blocked: before, Reason: "the hook could not run: " + err.Error()}
	case outcome.TimedOut:
		return Verdict{Blocked: before, Reason: fmt.Sprintf("the hook timed out after %s", cmd.Timeout)}
	case outcome.LimitHit == sdk.LimitMemory:
		return Verdict{Blocked: before, Reason: "the hook was killed at the limit on memory"}
	case outcome.Signal != "":
		return Verdict{Blocked: before, Reason: "the hook was killed by " + outcome.Signal}
	}
	out := stdout.Take()
	return judge(before, ending{
		code: outcome.ExitCode, stdout: out.Text, stderr: strings.TrimSpace(stderr.Take().Text),
		truncated: out.Truncated, denied: outcome.Sandbox != nil && outcome.Sandbox.Denied, hit: outcome.LimitHit,
	})
}

// environment returns a hook's variables, less those through which it would load code that a command wrote.
// The policy has already left out those that point into a cache.
func environment(cmd sdk.Command, root string) (hostEnv, env []string) {
	// PATH is always set, because bash's own default ends with the working folder.
	hostEnv, _ = safepath.Env(slices.Concat(cmd.HostEnv, []string{"PATH="}), cmd.TrustedPath)
	env, _ = safepath.Env(cmd.Env, cmd.TrustedPath)
	// Python would otherwise import from the working folder, where the model can write a json.py.
	return hostEnv, append(env, "CLAUDE_PROJECT_DIR="+root, "PYTHONSAFEPATH=1")
}

// ending is how a hook exited.
type ending struct {
	code           int
	stdout, stderr string
	// truncated says that stdout is only a tail, and denied that the sandbox refused the hook something.
	truncated, denied bool
	// hit is the limit that the hook ran into. The host has then turned an exit code of 0 into 1.
	hit sdk.Limit
}

// judge blocks a call that the hook refused. It also blocks a call if the hook failed before it could give its verdict.
func judge(before bool, e ending) Verdict {
	v := Verdict{ExitCode: &e.code, Reason: e.stderr}
	switch {
	case e.hit != "" && e.code != 2:
		if v.Blocked, v.Reason = refusal(e.stdout); !v.Blocked {
			v.Blocked, v.Reason = before, fmt.Sprintf("the hook hit the limit on %s, so a part of it may not have run", sdk.Visible(string(e.hit)))
		}
	case e.code == 0 && e.truncated:
		v.Blocked, v.Reason = before, fmt.Sprintf("the hook printed more than %d bytes, so its reply could not be read", capture.TailSize)
	case e.code == 0:
		v.Blocked, v.Reason = refusal(e.stdout)
	case e.code == 2:
		v.Blocked = true
	case e.code == 126, e.code == 127:
		// bash's codes for a program that it cannot execute or find.
		v.Blocked, v.Reason = before, "the hook could not run: "+e.stderr
	case e.code > 128:
		v.Blocked, v.Reason = before, fmt.Sprintf("the hook exited with %d, as when a signal kills its program: %s", e.code, e.stderr)
	case e.denied:
		v.Blocked, v.Reason = before, "the hook failed after the sandbox denied it something: "+e.stderr
	}
	if v.Blocked {
		v.Reason = cmp.Or(v.Reason, "the hook gave no reason")
	}
	return v
}

// refusal reads the JSON with which a hook written for Claude Code may refuse
// while it exits 0. Ignoring that would let through what its author forbade.
func refusal(stdout string) (blocked bool, reason string) {
	var reply struct {
		Continue   *bool  `json:"continue"`
		StopReason string `json:"stopReason"`
		Decision   string `json:"decision"`
		Reason     string `json:"reason"`
		Specific   struct {
			Decision string `json:"permissionDecision"`
			Reason   string `json:"permissionDecisionReason"`
		} `json:"hookSpecificOutput"`
	}
	// Other output is not a reply, and leaves every field empty.
	_ = json.Unmarshal([]byte(stdout), &reply)
	switch {
	case reply.Specific.Decision == "deny" || reply.Specific.Decision == "ask":
		return true, reply.Specific.Reason
	case reply.Decision == "block":
		return true, reply.Reason
	case reply.Continue != nil && !*reply.Continue:
		return true, reply.StopReason
	}
	return false, ""
}
