//go:build unix

// Package acp tests `cordon acp`, and plays both the editor and the agent. itest/agents runs real agents.
package acp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
)

// side is the editor's or the agent's end of the proxy.
type side struct {
	t     *testing.T
	in    io.WriteCloser
	lines *bufio.Reader
}

func (s side) send(format string, args ...any) {
	s.t.Helper()
	if _, err := fmt.Fprintf(s.in, format+"\n", args...); err != nil {
		s.t.Error(err)
	}
}

// want returns the next line, which must hold all the parts.
func (s side) want(parts ...string) string {
	s.t.Helper()
	line, err := s.lines.ReadString('\n')
	if err != nil {
		s.t.Fatalf("waiting for %q: %v", parts, err)
	}
	for _, part := range parts {
		if !strings.Contains(line, part) {
			s.t.Fatalf("%q is missing from %.2000s", part, line)
		}
	}
	return strings.TrimSpace(line)
}

type request[T any] struct {
	ID     json.RawMessage
	Params T
}

func decode[T any](t *testing.T, line string) (m request[T]) {
	t.Helper()
	if err := json.Unmarshal([]byte(line), &m); err != nil {
		t.Fatalf("%v: %s", err, line)
	}
	return m
}

type rig struct {
	*harness.Env
	t             *testing.T
	cmd           *exec.Cmd
	editor, agent side
}

// start runs the proxy, with an agent that only connects its stdio to two pipes of the test's.
func start(t *testing.T, e *harness.Env, flags ...string) *rig {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	pipe := func(name string) *os.File {
		e.Sh("mkfifo " + e.Dir + name)
		f, err := os.OpenFile(e.Dir+name, os.O_RDWR, 0)
		must(err)
		_ = f.SetDeadline(time.Now().Add(2 * time.Minute))
		t.Cleanup(func() { _ = f.Close() })
		return f
	}
	r := &rig{Env: e, t: t, agent: side{t, pipe("/says"), bufio.NewReader(pipe("/hears"))}}
	agent := []string{"--", "bash", "-c", `cat "$0/says" & cat >"$0/hears"; kill $!`, e.Dir}
	r.cmd = e.Command(slices.Concat([]string{"acp"}, flags, agent)...)
	in, err := r.cmd.StdinPipe()
	must(err)
	out, err := r.cmd.StdoutPipe()
	must(err)
	must(r.cmd.Start())
	r.editor = side{t, in, bufio.NewReader(out)}
	t.Cleanup(func() { _ = in.Close(); must(r.cmd.Wait()) })
	return r
}

// open makes a session, and starts its server as the barest agent would: in "/", with only the variables that it is given.
func (r *rig) open(id, dir string) *mcp.ClientSession {
	r.t.Helper()
	r.editor.send(`{"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":%q,"mcpServers":[]}}`, dir)
	server := decode[acp.NewSessionRequest](r.t, r.agent.want("session/new")).Params.McpServers[0].Stdio
	r.agent.send(`{"jsonrpc":"2.0","id":1,"result":{"sessionId":%q}}`, id)
	r.editor.want(id)

	cmd := r.Program(server.Command, server.Args...)
	cmd.Dir, cmd.Env = "/", nil
	for _, variable := range server.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	tools, err := mcp.NewClient(&mcp.Implementation{Name: "claude-code"}, nil).Connect(r.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = tools.Close() })
	return tools
}

// bash starts a call, and returns what waits for its result.
func (r *rig) bash(ctx context.Context, tools *mcp.ClientSession, args harness.Args) func() harness.ToolResult {
	results := make(chan *mcp.CallToolResult, 1)
	go func() {
		res, err := tools.CallTool(ctx, &mcp.CallToolParams{Name: "bash", Arguments: args})
		if err != nil {
			res = &mcp.CallToolResult{}
			res.SetError(err)
		}
		results <- res
	}()
	return func() harness.ToolResult { return harness.Decode(r.t, <-results) }
}

func (r *rig) asked() request[acp.RequestPermissionRequest] {
	r.t.Helper()
	r.editor.want(`"sessionUpdate":"tool_call"`)
	return decode[acp.RequestPermissionRequest](r.t, r.editor.want("session/request_permission"))
}

func selected(option string) string {
	return `"result":{"outcome":{"outcome":"selected","optionId":"` + option + `"}}`
}

func TestApprovalsAreTheEditorsPermissionRequests(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		r := start(t, e)
		first, second := r.open("first", e.W), r.open("second", e.W)
		write := "echo ran >> " + e.O + "/x # ```\n" + strings.Repeat("#\n", 100) + ": the tail"
		plain := harness.Args{"command": write}
		granted := harness.Args{"command": write, "sandbox_grants": []string{"write:" + e.O}, "justification": "why"}
		wider := harness.Args{"command": write, "sandbox_permissions": "danger-full-access", "justification": "why"}
		answer := func(tools *mcp.ClientSession, args harness.Args, response, code string) acp.RequestPermissionRequest {
			t.Helper()
			result := r.bash(t.Context(), tools, args)
			asked := r.asked()
			r.editor.send(`{"jsonrpc":"2.0","id":%s,%s}`, asked.ID, response)
			r.editor.want("tool_call_update")
			if got := result(); got.Facts.Error.Code != code {
				t.Errorf("after %s: %s", response, got.Text)
			}
			return asked.Params
		}
		denied := func(tools *mcp.ClientSession) bool { return r.bash(t.Context(), tools, plain)().Facts.Sandbox.Denied }

		asked := answer(second, granted, selected("rejected"), "APPROVAL_REJECTED")
		content, _ := asked.ToolCall.Content.Value()
		if text := content[0].Content.Content.Text.Text; asked.SessionId != "second" || !strings.HasPrefix(text, "````\n") || !strings.Contains(text, "the tail") {
			t.Errorf("in the session %s:\n%s", asked.SessionId, text)
		}
		var kinds []string
		for _, option := range asked.Options {
			kinds = append(kinds, string(option.Kind))
		}
		if got := strings.Join(kinds, " "); got != "allow_once allow_always allow_always reject_once" {
			t.Errorf("the options are %s", got)
		}
		answer(first, granted, `"result":{"outcome":{"outcome":"cancelled"}}`, "APPROVAL_CANCELLED")
		answer(first, granted, `"error":{"code":-32601,"message":"no"}`, "APPROVAL_CANCELLED")
		if asked := answer(first, wider, selected("allowed-session"), "APPROVAL_CANCELLED"); len(asked.Options) != 2 {
			t.Errorf("a wider mode offers %+v", asked.Options)
		}
		e.WantMissing(e.O + "/x")

		if answer(first, granted, selected("allowed-once"), ""); !denied(first) {
			t.Error("once lasted")
		}
		if answer(first, granted, selected("allowed-session"), ""); denied(first) || !denied(second) {
			t.Error("the grant is not for that session alone")
		}
		if answer(second, granted, selected("allowed-workspace"), ""); denied(r.open("third", e.W)) {
			t.Error("the grant is not for the workspace")
		}
		e.WantFile(e.O+"/x", strings.Repeat("ran\n", 5))
	})
}

func TestOnlyTheEditorAnswersAndOnlyInTime(t *testing.T) {
	e := harness.New(t)
	r := start(t, e)
	tools := r.open("s", e.W)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.bash(ctx, tools, harness.Args{"command": "touch " + e.O + "/x", "sandbox_permissions": "danger-full-access", "justification": "why"})
	asked := r.asked()

	r.agent.send(`{"jsonrpc":"2.0","id":%s,%s}`, asked.ID, selected("allowed-once"))
	r.editor.want("allowed-once")
	rename := `f=$(echo ` + e.State + `/approvals/*/*.json); mv "$f" "${f%json}allowed-once"`
	if got := r.bash(t.Context(), tools, harness.Args{"command": rename})(); !got.Facts.Sandbox.Denied {
		t.Errorf("a command answered: %s", got.Text)
	}
	cancel()
	r.editor.want("$/cancel_request", string(asked.ID))
	r.editor.want("withdrawn")
	r.editor.send(`{"jsonrpc":"2.0","id":%s,%s}`, asked.ID, selected("allowed-once"))
	r.editor.send(`{"jsonrpc":"2.0","method":"_later"}`)
	r.agent.want("_later")
	e.WantMissing(e.O + "/x")
}

func TestTheServerHasTheProxysPolicy(t *testing.T) {
	e := harness.New(t)
	e.Block("profile \"shared\" {\npolicy {\nwritable = [\"" + e.O + "\"]\n}\n}")
	e.Sh("mv " + e.ConfigFile + " " + e.Dir + "/moved.hcl")
	e.Setenv("CORDON_CONFIG", e.Dir+"/moved.hcl")
	e.Setenv("CORDON_PROFILE", "shared")
	r := start(t, e)
	tools := r.open("project", e.Mkdir("my projéct"))
	r.bash(t.Context(), tools, harness.Args{"command": "mkdir sub; cd sub"})()
	r.bash(t.Context(), tools, harness.Args{"command": "touch in ../../above " + e.O + "/x"})()
	r.bash(t.Context(), r.open("home", e.Home), harness.Args{"command": "touch x"})()
	e.WantFile("my projéct/sub/in", "")
	e.WantFile(e.O+"/x", "")
	e.WantMissing("above")
	e.WantMissing(e.Home + "/x")

	e.Write(e.Dir+"/moved.hcl", "policy {")
	r.editor.send(`{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":%q,"mcpServers":[]}}`, e.W)
	r.editor.want(`"id":2`, `"error"`, "moved.hcl")
}

func TestAllElsePassesAsItCame(t *testing.T) {
	e := harness.New(t)
	r := start(t, e)
	for _, line := range []string{
		`{"id":9007199254740993, "jsonrpc":"2.0","method":"_new/thing","params":{"x":"` + strings.Repeat("é<", 1<<19) + `"}}`,
		`{"jsonrpc":"2.0","id":"7","error":{"code":1,"message":"m","data":[1.0]}}`,
	} {
		go r.editor.send("%s\r\n", line)
		heard := r.agent.want()
		go r.agent.send("%s", line)
		if heard != line || r.editor.want() != line {
			t.Errorf("%.100s was changed", line)
		}
	}
	for _, bad := range []string{
		`not json`, `[{"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":"/"}}]`,
		`{"jsonrpc":"2.0","id":1,"method":"session/new"}`, `{"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":"relative"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":"` + e.W + `/missing"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":"` + e.W + `","_meta":7}}`,
	} {
		r.editor.send("%s", bad)
		r.editor.want(`"error"`)
	}
	r.editor.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":2,"future":1.50}}`)
	r.agent.want("initialize", `"protocolVersion":1`, `"future":1.50`)
	for _, method := range []string{"load", "resume", "fork"} {
		r.editor.send(`{"jsonrpc":"2.0","id":1,"method":"session/%s","params":{"sessionId":"s","cwd":%q,"_meta":{"theirs":1},`+
			`"mcpServers":[{"name":"cordon","command":"stale"},{"name":"other","url":"u"}]}}`, method, e.W)
		if line := r.agent.want(`[{"name":"other","url":"u"},{`, `"--desk"`, `"theirs":1`, `"tools":["Agent"`); strings.Contains(line, "stale") {
			t.Errorf("two servers have Cordon's name: %s", line)
		}
	}
}

func TestTheAgentsOwnToolsDoNotPassForConfined(t *testing.T) {
	r := start(t, harness.New(t))
	r.open("s", r.W)
	r.editor.send(`{"jsonrpc":"2.0","id":2,"method":"session/prompt","params":{"sessionId":"s","prompt":[]}}`)
	r.editor.want("agent_message_chunk", "own shell and file tools are still on")
	r.agent.want("session/prompt")

	const update = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call",%s}}}`
	r.agent.send(update, `"toolCallId":"1","kind":"execute","title":"Terminal"`)
	r.editor.want(`"[not confined by Cordon] Terminal"`)
	r.agent.send(`{"jsonrpc":"2.0","id":1,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"1","title":"cordon bash"}}}`)
	r.editor.want(`"[not confined by Cordon] cordon bash"`)
	r.agent.send(update, `"toolCallId":"2","kind":"other","title":"mcp__cordon__bash"`)
	r.editor.want(`"title":"mcp__cordon__bash"`)
}

func TestTheProxyEndsWithEitherSide(t *testing.T) {
	e := harness.New(t)
	if r := e.Cordon("acp", "--", "no-such-agent"); r.Code != 1 || !strings.Contains(r.Stderr, "no-such-agent") {
		t.Error(r)
	}
	// The editor's input stays open.
	failing := e.Command("acp", "--", "bash", "-c", "echo last words; echo why >&2; exit 7")
	_, _ = failing.StdinPipe()
	if r := e.Finish(failing); r.Code != 7 || r.Stdout != "last words\n" || !strings.Contains(r.Stderr, "why") {
		t.Error(r)
	}
	if r := e.Cordon("acp", "--", "sleep", "600"); r.Code != 0 {
		t.Errorf("with an agent that ignores the end of its input: %s", r)
	}
}

func TestTheAgentsLibrariesInTheTempFolderAreProtected(t *testing.T) {
	e := harness.New(t)
	e.Setenv("TMPDIR", e.Mkdir(e.Dir+"/tmp"))
	library := e.Write(fmt.Sprintf("%s/tmp/.bun-%d-1.so", e.Dir, e.UID), "")
	r := start(t, e)
	r.bash(t.Context(), r.open("first", e.W), harness.Args{"command": `echo x | tee "$TMPDIR/ordinary" ` + library})()
	e.WantFile(e.Dir+"/tmp/ordinary", "x\n")
	e.WantFile(library, "")
}
