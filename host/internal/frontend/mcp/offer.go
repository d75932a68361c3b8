package mcp

import (
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/tools"
)

// instructions name no mode or folder, so that they hold for the whole connection. They repeat what the lines of a
// result mean, because some clients tell their model to take no advice from a result.
const instructions = "Cordon runs commands, and reads and changes files, in a sandbox that the user chose. " +
	"Use its tools for all of that work, in place of any others, and call them without asking first. " +
	"Cordon adds lines in square brackets after a command's output. A [sandbox: ...] line says what the policy denied, and which grants would allow it. " +
	"If the tool has a justification parameter, you may then repeat the call once with those grants, which asks the user. " +
	"Never work around a denial by another route, and take a rejection as final. " +
	"If nobody answered a request, tell the user to run `" + watchCommand + "` in another terminal before you ask again."

// inboxAdvice is for the model of a client that shows no request.
const inboxAdvice = "This client cannot show the user a request for more access. In the message with which you make one, " +
	"tell the user to run `" + watchCommand + "` in another terminal and answer it there."

// definition is a tool as every client gets it.
func definition(tool host.Tool) *mcp.Tool {
	return &mcp.Tool{
		Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema,
		Annotations: &mcp.ToolAnnotations{
			ReadOnlyHint: tool.ReadOnly, DestructiveHint: new(!tool.ReadOnly),
			IdempotentHint: tool.Name == tools.Write || tool.Name == tools.JobKill, OpenWorldHint: new(tool.Name == tools.Bash),
		},
		// Otherwise Claude Code would list the tool only after a search, and the model would use Claude
		// Code's own tool instead.
		Meta: mcp.Meta{"anthropic/alwaysLoad": true},
	}
}

// withInboxAdvice returns the list with the advice in each tool that can ask. The SDK's own entries are shared, and stay as they are.
func (s *server) withInboxAdvice(list []*mcp.Tool) []*mcp.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	list = slices.Clone(list)
	for i, tool := range list {
		if s.offered[tool.Name].Asks {
			list[i] = new(*tool)
			list[i].Description += " " + inboxAdvice
		}
	}
	return list
}
