package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MCPOptions shape a client of `cordon mcp`.
type MCPOptions struct {
	// Flags follow `cordon mcp`.
	Flags []string
	// Protocol is the revision to speak. Empty means the newest.
	Protocol string
	// Client holds the client's handlers. Without one for elicitation, it lacks that capability.
	Client mcp.ClientOptions
	// Name is what the client calls itself, if that matters. Roots are the URIs that it lists.
	Name  string
	Roots []string
}

// Client is the official Go client, connected to a `cordon mcp` that ends with the test.
type Client struct {
	*mcp.ClientSession
	// Cmd is the server's process.
	Cmd *exec.Cmd

	t      testing.TB
	stderr lockedBuffer
}

// Args are a tool's arguments.
type Args = map[string]any

// ToolResult is a tool's answer.
type ToolResult struct {
	// Text is the result for the model, and Context the policy context and notices that follow it, if any.
	Text, Context string
	IsError       bool
	Facts         Facts
}

// MCP starts `cordon mcp flags...`, with a client that cannot be asked anything.
func (e *Env) MCP(flags ...string) *Client {
	e.t.Helper()
	return e.MCPWith(MCPOptions{Flags: flags})
}

// MCPWith starts `cordon mcp`.
func (e *Env) MCPWith(opts MCPOptions) *Client {
	e.t.Helper()
	c := &Client{Cmd: e.Command(append([]string{"mcp"}, opts.Flags...)...), t: e.t}
	c.Cmd.Stderr = &c.stderr
	ownGroup(c.Cmd.SysProcAttr)
	client := mcp.NewClient(&mcp.Implementation{Name: cmp.Or(opts.Name, "itest"), Version: "0"}, &opts.Client)
	for _, uri := range opts.Roots {
		client.AddRoots(&mcp.Root{URI: uri}) //nolint:staticcheck // Clients of the older revisions still offer roots.
	}
	session, err := client.Connect(e.t.Context(), &mcp.CommandTransport{Command: c.Cmd}, &mcp.ClientSessionOptions{ProtocolVersion: opts.Protocol})
	if err != nil {
		e.t.Fatalf("connecting to cordon mcp: %v\n%s", err, c.Stderr())
	}
	c.ClientSession = session
	e.t.Cleanup(func() { _ = session.Close() })
	return c
}

// Stderr returns what the server has logged so far.
func (c *Client) Stderr() string { return c.stderr.String() }

// Bash calls the bash tool.
func (c *Client) Bash(command string) ToolResult {
	c.t.Helper()
	return c.Call("bash", Args{"command": command})
}

// Call calls a tool. An error of the protocol fails the test; a tool's error is a result.
func (c *Client) Call(tool string, args Args) ToolResult {
	c.t.Helper()
	res, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		c.t.Fatalf("calling %s: %v\n%s", tool, err, c.Stderr())
	}
	return Decode(c.t, res)
}

// Decode reads a result that came from the client's own CallTool.
func Decode(t testing.TB, res *mcp.CallToolResult) ToolResult {
	t.Helper()
	var texts []string
	for _, content := range res.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	if len(texts) == 0 {
		t.Fatalf("the result has no text: %+v", res)
	}
	out := ToolResult{Text: texts[0], Context: strings.Join(texts[1:], "\n"), IsError: res.IsError}
	data, err := json.Marshal(res.Meta["cordon/result"])
	if err == nil {
		err = json.Unmarshal(data, &out.Facts)
	}
	if err != nil {
		t.Fatalf("reading the result's facts: %v", err)
	}
	return out
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
