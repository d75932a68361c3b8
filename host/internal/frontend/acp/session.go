package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"
)

// serverName is what the agent calls Cordon's MCP server.
const serverName = "cordon"

// session is one of the agent's, and the session of Cordon's that serves its tools.
type session struct {
	cordon, dir, root string
	// turns counts the prompts that are being answered, and introduced is true after the first began.
	turns      int
	introduced bool
	// unconfined are the calls in progress of the agent's own tools.
	unconfined map[string]bool
}

// open adds Cordon to a request that starts, loads, resumes or forks a session.
func (p *proxy) open(ctx context.Context, m message, line []byte) ([]byte, error) {
	var params struct {
		Cwd       string
		SessionID acp.SessionId
	}
	if json.Unmarshal(m.Params, &params) != nil || !filepath.IsAbs(params.Cwd) {
		return nil, errors.New("a session needs an absolute path as its cwd, which becomes the workspace")
	}
	p.mu.Lock()
	s := p.sessions[params.SessionID]
	p.mu.Unlock()
	if s == nil || s.dir != params.Cwd || m.Method == acp.AgentMethodSessionFork {
		s = &session{cordon: "acp-" + strings.ToLower(rand.Text()[:12]), dir: params.Cwd, unconfined: map[string]bool{}}
	}
	server, err := p.Server(ctx, s.cordon, params.Cwd)
	if err != nil {
		return nil, err
	}
	line, err = edit(line, []string{"params", "mcpServers"}, func(servers []json.RawMessage) []json.RawMessage {
		return append(slices.DeleteFunc(servers, hasOurName), encode(server.stdio()))
	})
	if err != nil {
		return nil, err
	}
	if line, err = withoutClaudeTools(line); err != nil {
		return nil, err
	}
	p.await(m, func(result json.RawMessage) {
		var response struct{ SessionID acp.SessionId }
		if json.Unmarshal(result, &response) == nil {
			s.root, p.sessions[cmp.Or(response.SessionID, params.SessionID)] = server.Root, s
		}
	})
	return line, nil
}

func hasOurName(server json.RawMessage) bool {
	var named struct{ Name string }
	return json.Unmarshal(server, &named) == nil && named.Name == serverName
}

func (s Server) stdio() acp.McpServerStdio {
	server := acp.McpServerStdio{Name: serverName, Command: s.Argv[0], Args: s.Argv[1:], Env: []acp.EnvVariable{}}
	for _, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		server.Env = append(server.Env, acp.EnvVariable{Name: name, Value: value})
	}
	return server
}

// prompt notes a turn. Before a session's first, it tells the person what is confined: an editor drops an update that comes sooner.
func (p *proxy) prompt(m message) {
	var params struct{ SessionID acp.SessionId }
	_ = json.Unmarshal(m.Params, &params)
	p.mu.Lock()
	s, introduction := p.sessions[params.SessionID], ""
	if s != nil {
		if !s.introduced {
			introduction = p.coverage(s)
		}
		s.introduced = true
		s.turns++
		p.awaited[m.key()] = func(json.RawMessage) { s.turns-- }
	}
	p.mu.Unlock()
	if introduction != "" {
		p.editor.update(params.SessionID, acp.UpdateAgentMessageText(introduction))
	}
}

// askedIn returns the agent's session in which to show a request from one of Cordon's sessions, or "".
// An agent may share one server among all its sessions in a folder. So a session that is at work in
// that folder is preferred to the server's owner, if the owner is idle.
func (p *proxy) askedIn(cordon string) acp.SessionId {
	for id, owner := range p.sessions {
		if owner.cordon != cordon {
			continue
		}
		for otherID, other := range p.sessions {
			if owner.turns == 0 && other.turns > 0 && other.dir == owner.dir {
				return otherID
			}
		}
		return id
	}
	return ""
}
