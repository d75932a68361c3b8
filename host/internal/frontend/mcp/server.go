// Package mcp serves one session's tools over the Model Context Protocol.
package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/internal/stack"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
)

const (
	policyURI = "cordon://policy"
	factsKey  = "cordon/result"
)

// Session is the part of a [host.Session] that is served.
type Session interface {
	Tools(ctx context.Context) ([]host.Tool, error)
	WatchTools(ctx context.Context) <-chan struct{}
	Call(ctx context.Context, call host.ToolCall) host.Result
	PolicyContext(ctx context.Context) (string, error)
	Status(ctx context.Context) (host.Status, error)
	Notices() []string
}

// Options are the server's settings.
type Options struct {
	Log hclog.Logger
	// Inbox is where a request is looked for, to tell the person that it waits there.
	Inbox approvalinbox.Inbox
	// MaxResult, unless it is zero, replaces the client's own limit on the bytes of a result's text.
	MaxResult int
	// Ask, if set, puts requests to the person in place of the client's forms.
	Ask sdk.Asker
	// Move is set for a session that has no project. It returns the one that takes its place in dir.
	Move func(ctx context.Context, dir string) (Session, error)
}

type server struct {
	opts Options
	// session changes only while the root is settled, under mu. No call runs before that.
	session Session
	mcp     *mcp.Server
	log     hclog.Logger
	parked  parking
	order   *order

	settling sync.Mutex
	settled  bool

	mu sync.Mutex
	// offered is each tool as the SDK last got it.
	offered map[string]host.Tool
}

// Serve speaks to one client, until its input or ctx ends. Either cancels the calls in progress.
func Serve(ctx context.Context, session Session, in io.Reader, out io.Writer, opts Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn := newLineConn(in, out, maxMessage)
	s := &server{opts: opts, session: session, log: opts.Log, offered: map[string]host.Tool{}, parked: parking{lifetime: ctx}, order: conn.order}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "cordon", Version: version.String()}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}, Resources: &mcp.ResourceCapabilities{}},
		// Everything here belongs to one session, and a switch can change it at any time.
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { *c = mcp.Cacheable{CacheScope: "private"} },
	})
	s.mcp.AddReceivingMiddleware(s.recoverPanics, s.refreshToolList)
	s.mcp.AddResource(&mcp.Resource{
		URI: policyURI, Name: "policy", MIMEType: "text/plain",
		Description: "The file, network and approval policy that is in force in this session.",
	}, s.readPolicy)

	if err := s.watchTools(ctx, session); err != nil {
		return err
	}

	// The SDK cancels its handlers when input ends, but not when its context does.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := s.mcp.Run(context.WithoutCancel(ctx), conn); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// watchTools offers the session's tools, and keeps them up to date until it or ctx ends.
func (s *server) watchTools(ctx context.Context, session Session) error {
	changes := session.WatchTools(ctx)
	go func() {
		for range changes {
			if err := s.syncTools(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("cannot update the tool list", "error", err)
			}
		}
	}()
	return s.syncTools(ctx)
}

// syncTools hands the SDK each tool that changed, and the SDK tells the client.
// A session's tools change their schemas, but never come or go.
func (s *server) syncTools(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tools, err := s.session.Tools(ctx)
	if err != nil {
		return err
	}
	for _, tool := range tools {
		if old, ok := s.offered[tool.Name]; ok && old.Description == tool.Description && bytes.Equal(old.InputSchema, tool.InputSchema) {
			continue
		}
		s.offered[tool.Name] = tool
		s.mcp.AddTool(definition(tool), s.callTool)
	}
	return nil
}

func (s *server) refreshToolList(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		listing, ok := req.(*mcp.ListToolsRequest)
		if !ok {
			return next(ctx, method, req)
		}
		if err := s.syncTools(ctx); err != nil {
			return nil, err
		}
		res, err := next(ctx, method, req)
		if list, ok := res.(*mcp.ListToolsResult); ok && err == nil && s.cannotAsk(listing) {
			list.Tools = s.withInboxAdvice(list.Tools)
		}
		return res, err
	}
}

// recoverPanics fails one request, where the SDK would let the process and every job end.
func (s *server) recoverPanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (res mcp.Result, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				res, err = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: s.panicked(method, cause)}
			}
		}()
		stack.Grow()
		return next(ctx, method, req)
	}
}

// panicked logs a recovered panic, and returns what to tell the client.
func (s *server) panicked(doing string, cause any) string {
	s.log.Error("panic", "in", doing, "cause", cause, "stack", string(debug.Stack()))
	return fmt.Sprintf("Cordon hit a bug in %s: %v; the details are in its log", doing, cause)
}

func (s *server) readPolicy(ctx context.Context, _ *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, err := s.session.Status(ctx)
	if err != nil {
		return nil, err
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: status.Context}}}, nil
}
