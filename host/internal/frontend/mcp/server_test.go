package mcp

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host"
)

// buggySession has the one fault that no real session can be made to show.
type buggySession struct{}

func (buggySession) Tools(context.Context) ([]host.Tool, error) {
	return []host.Tool{{Name: "tool", InputSchema: json.RawMessage(`{"type":"object"}`)}}, nil
}

func (buggySession) WatchTools(ctx context.Context) <-chan struct{} { return ctx.Done() }

func (buggySession) Call(_ context.Context, call host.ToolCall) host.Result {
	if strings.Contains(string(call.Arguments), "panic") {
		panic("boom")
	}
	return host.Result{Text: "fine"}
}

func (buggySession) PolicyContext(context.Context) (string, error) { return "", nil }
func (buggySession) Status(context.Context) (host.Status, error)   { panic("boom") }
func (buggySession) Notices() []string                             { return nil }

func TestAPanicFailsOnlyItsRequest(t *testing.T) {
	for _, revision := range []string{"2025-06-18", roundTripRevision} {
		t.Run(revision, func(t *testing.T) {
			serverIn, clientOut := io.Pipe()
			clientIn, serverOut := io.Pipe()
			served := make(chan error, 1)
			go func() {
				served <- Serve(t.Context(), buggySession{}, serverIn, serverOut, Options{Log: hclog.NewNullLogger()})
			}()
			client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return nil, nil },
			})
			c, err := client.Connect(t.Context(), &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
			if err != nil {
				t.Fatal(err)
			}

			if res, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "tool", Arguments: json.RawMessage(`{"panic":1}`)}); err == nil && !res.IsError {
				t.Errorf("a tool's panic passed for success: %+v", res)
			}
			if _, err := c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: policyURI}); err == nil || !strings.Contains(err.Error(), "boom") {
				t.Errorf("a resource's panic gave %v", err)
			}
			if res, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "tool"}); err != nil || res.IsError {
				t.Errorf("the next call gave %+v, %v", res, err)
			}
			_ = c.Close()
			if err := <-served; err != nil {
				t.Errorf("Serve: %v", err)
			}
		})
	}
}
