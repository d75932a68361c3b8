// Package acp stands between an editor and an agent that speak the Agent Client Protocol. It adds Cordon's MCP server to
// each session, turns off the agent's own tools where it can, and brings Cordon's requests for approval to the editor.
//
// The SDK's types make Cordon's own messages. Its connection is not used, since it would drop the members that it does not know.
package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/internal/timerslack"
	"github.com/cordon/cordon/sdk"
)

// Options say which agent to run, and how it reaches Cordon.
type Options struct {
	// Agent is the agent's command line.
	Agent []string
	// Server returns the MCP server for a session of Cordon's in a folder, or why it would not start.
	Server func(ctx context.Context, session, dir string) (Server, error)
	// Desk is where those servers leave their requests for approval.
	Desk approvalinbox.Inbox
	// Stderr gets the agent's.
	Stderr io.Writer
	Log    hclog.Logger
}

// Server is how to start `cordon mcp`.
type Server struct {
	Argv []string
	// Env is NAME=value. An agent may show it to other processes, so it holds no secret.
	Env []string
	// Root is the session's canonical workspace root.
	Root string
}

type proxy struct {
	Options
	editor, agent peer
	// restricted are the agents whose own tools the command line or the environment turns off, by their names in the protocol.
	restricted []string
	program    string

	mu sync.Mutex
	// agentName is what the agent calls itself.
	agentName string
	// awaited has what to do with the result of each of the editor's requests that matters here. The result is nil after an error.
	awaited  map[string]func(result json.RawMessage)
	sessions map[acp.SessionId]*session
	// asked are the requests for approval that the editor has, by their IDs.
	asked map[string]*approval
}

// Serve runs the agent until it ends. It stops the agent when the editor's input ends or ctx is done.
// An agent that fails by itself gives an [*exec.ExitError].
func Serve(ctx context.Context, in io.Reader, out io.Writer, opts Options) error {
	p := &proxy{
		Options: opts, editor: peer{out: out},
		awaited: map[string]func(json.RawMessage){}, sessions: map[acp.SessionId]*session{}, asked: map[string]*approval{},
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer func() { _ = p.Desk.Remove() }()

	cmd := exec.CommandContext(ctx, opts.Agent[0], opts.Agent[1:]...)
	if err := p.restrict(cmd); err != nil {
		return err
	}
	toAgent, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	fromAgent, agentOut := io.Pipe()
	p.agent.out, p.program, cmd.Stdout, cmd.Stderr = toAgent, cmd.Path, agentOut, opts.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return errors.Join(toAgent.Close(), cmd.Process.Signal(syscall.SIGTERM)) }, sdk.StopGrace
	if timerslack.Usual(func() { err = cmd.Start() }); err != nil {
		return sdk.NewError(sdk.ErrSpawnFailed, "cannot start the agent %s", sdk.Visible(opts.Agent[0])).WithCause(err).
			WithFix("install it, or give its absolute path")
	}

	go func() {
		if err := eachLine(in, func(line []byte) { p.fromEditor(ctx, line) }); err != nil {
			p.Log.Warn("cannot read from the editor", "error", err)
		}
		_ = toAgent.Close()
		time.AfterFunc(sdk.StopGrace, stop)
	}()
	var running sync.WaitGroup
	running.Go(func() { _ = eachLine(fromAgent, p.fromAgent) })
	running.Go(func() { p.watchDesk(ctx) })

	err = cmd.Wait()
	if ctx.Err() != nil || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	stop()
	_ = agentOut.Close()
	running.Wait()
	return err
}

func (p *proxy) fromEditor(ctx context.Context, line []byte) {
	var m message
	if err := json.Unmarshal(line, &m); err != nil {
		// A message that is not understood here could open a session without Cordon, so it is never
		// passed to the agent.
		refusal := &acp.RequestError{Code: codeInvalidRequest, Message: "the line is not one JSON-RPC message: " + err.Error()}
		if !json.Valid(line) {
			refusal.Code = codeParseError
		}
		p.editor.send(message{ID: json.RawMessage("null"), Error: refusal})
		return
	}
	var err error
	switch m.Method {
	case "":
		if p.answered(m) {
			return
		}
	case acp.AgentMethodInitialize:
		line, err = p.initialize(m, line)
	case acp.AgentMethodSessionNew, acp.AgentMethodSessionLoad, acp.AgentMethodSessionResume, acp.AgentMethodSessionFork:
		line, err = p.open(ctx, m, line)
	case acp.AgentMethodSessionPrompt:
		p.prompt(m)
	}
	if err == nil {
		p.agent.relay(line)
	} else if len(m.ID) > 0 {
		p.editor.send(message{ID: m.ID, Error: &acp.RequestError{Code: codeInvalidParams, Message: "cordon: " + err.Error()}})
	}
}

// JSON-RPC's error codes.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
)

func (p *proxy) fromAgent(line []byte) {
	var m message
	if json.Unmarshal(line, &m) == nil {
		p.mu.Lock()
		switch m.Method {
		case "":
			if then := p.awaited[m.key()]; then != nil {
				delete(p.awaited, m.key())
				then(m.Result)
			}
		case acp.ClientMethodSessionUpdate, acp.ClientMethodSessionRequestPermission:
			line = p.labelled(m, line)
		}
		p.mu.Unlock()
	}
	p.editor.relay(line)
}

// await arranges for then to be called, under the lock, before the editor gets the response to m.
func (p *proxy) await(m message, then func(result json.RawMessage)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaited[m.key()] = then
}

// initialize keeps both sides to the version whose messages are understood here.
func (p *proxy) initialize(m message, line []byte) ([]byte, error) {
	p.await(m, func(result json.RawMessage) {
		var response struct{ AgentInfo struct{ Name string } }
		_ = json.Unmarshal(result, &response)
		p.agentName = response.AgentInfo.Name
	})
	return edit(line, []string{"params", "protocolVersion"}, func(wanted int) int {
		return min(cmp.Or(wanted, acp.ProtocolVersionNumber), acp.ProtocolVersionNumber)
	})
}
