package mcp

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// rootsKey names the input request for roots, and is its request state.
	rootsKey = "roots"
	// rootsLimit ends the wait for a client that claims roots and never lists them.
	rootsLimit = 5 * time.Second
)

// settleRoot moves a session that has no project to the client's first root, once and before any call runs.
// It returns a result if the client must first be asked in that way.
//
//nolint:staticcheck // Revision 2026-07-28 deprecates roots, and clients have no other way to name their project.
func (s *server) settleRoot(ctx context.Context, req *mcp.CallToolRequest) *mcp.CallToolResult {
	if s.opts.Move == nil {
		return nil
	}
	var listed *mcp.ListRootsResult
	answered := req.Params.RequestState == rootsKey
	if answered {
		listed, _ = req.Params.InputResponses[rootsKey].(*mcp.ListRootsResult)
		req.Params.RequestState, req.Params.InputResponses = "", nil
	}

	s.settling.Lock()
	defer s.settling.Unlock()
	switch caps := req.ClientCapabilities(); {
	case s.settled:
		return nil
	case answered, caps == nil, caps.RootsV2 == nil:
	case req.ProtocolVersion() >= roundTripRevision:
		return &mcp.CallToolResult{RequestState: rootsKey, InputRequests: mcp.InputRequestMap{rootsKey: &mcp.ListRootsParams{}}}
	default:
		// Cancelling the first call must not decide for the later ones.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rootsLimit)
		defer cancel()
		var err error
		if listed, err = req.Session.ListRoots(ctx, nil); err != nil {
			s.log.Warn("the client did not list its roots", "error", err)
		}
	}
	s.settled = true
	if dir := firstFolder(listed); dir != "" {
		s.move(dir)
	}
	return nil
}

func (s *server) move(dir string) {
	s.mu.Lock()
	session, err := s.opts.Move(s.parked.lifetime, dir)
	if err == nil {
		s.session = session
	}
	s.mu.Unlock()
	if err == nil {
		err = s.watchTools(s.parked.lifetime, session)
	}
	if err != nil {
		s.log.Warn("cannot use the client's root as the workspace", "error", err)
	}
}

// firstFolder returns the path of the first root that is on this machine, or "".
//
//nolint:staticcheck // As for settleRoot.
func firstFolder(listed *mcp.ListRootsResult) string {
	if listed == nil {
		return ""
	}
	for _, root := range listed.Roots {
		if root == nil {
			continue
		}
		// A "?" or "#" that was not escaped would cut the path short, and so name a wider folder or another one.
		u, err := url.Parse(root.URI)
		if err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && !strings.ContainsAny(root.URI, "?#") && filepath.IsAbs(u.Path) {
			return u.Path
		}
	}
	return ""
}
