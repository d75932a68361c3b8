// Package own has what is common to the agents that keep their own tools. Each conversation of such an agent is one
// session with a host. The agent starts Cordon as its shell, and calls it before and after each file tool.
package own

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/attach"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

// idle ends the host of an agent that exited without saying so. The next call starts another host.
const idle = 30 * time.Minute

// Hosts reaches sessions' hosts under one deployment.
type Hosts struct {
	Store           *host.Store
	Config, Profile string
	// Args are as for [attach.Start].
	Args []string
}

// Attach reaches a session's host, and starts it if need be. A new session has the root that `cordon run` would have
// in the project folder, to which this process moves. With no project, the session must exist.
func (h Hosts) Attach(ctx context.Context, id, project string) (*attach.Client, error) {
	target, err := attach.NewTarget(h.Store, h.Config, h.Profile, host.SessionOptions{ID: id})
	if err != nil {
		return nil, err
	}
	client, err := attach.Dial(ctx, target)
	if err == nil {
		return client, nil
	}
	if root, err := h.Store.Root(id); err == nil {
		project = root
	} else if project == "" {
		return nil, sdk.NewError(sdk.ErrSessionUnavailable, "Cordon's hooks have not run in this conversation, so its workspace is unknown and nothing ran").
			WithFix("turn the agent's hooks on and restart it; `cordon doctor` checks the set-up")
	}
	if err := os.Chdir(project); err != nil {
		return nil, sdk.NewError(sdk.ErrInvalidWorkspace, "the project folder cannot be used").WithCause(err).WithFix("start a new conversation in a folder that exists")
	}
	return attach.Start(ctx, target, idle, h.Args...)
}

// Running reaches a session's host only if one runs, and otherwise returns nil.
func (h Hosts) Running(ctx context.Context, id string) *attach.Client {
	target, err := attach.NewTarget(h.Store, h.Config, h.Profile, host.SessionOptions{ID: id})
	if err != nil {
		return nil
	}
	client, _ := attach.Dial(ctx, target)
	return client
}

// Stop ends a session's host, if it has one.
func (h Hosts) Stop(ctx context.Context, id string) error {
	place, err := attach.PlaceOf(h.Store, id)
	if err == nil {
		err = place.Stop(ctx)
	}
	if errors.Is(err, attach.ErrNoHost) {
		return nil
	}
	return err
}

// Workdir returns the folder that the agent started this process in. Call it before [Hosts.Attach].
func Workdir() (string, error) {
	// Ask the kernel, because $PWD may name the folder through a link, and the agent's hook would give the real path.
	dir, err := syscall.Getwd()
	if err != nil {
		return "", sdk.NewError(sdk.ErrInvalidWorkdir, "the current folder cannot be found").WithCause(err)
	}
	return dir, nil
}

// Confines reports whether the session's calls run in the sandbox.
func Confines(s attach.Standing) bool { return s.Confined && s.Mode != sdk.DangerFullAccess }

// Briefing is what a model is told at the start of a conversation.
func Briefing(s attach.Standing) string {
	if s.Approval != sdk.ApprovalAsk {
		return s.Context
	}
	return render.Lines(s.Context, render.OwnTools)
}

// Notices returns what the person should be told, as lines.
func Notices(client *attach.Client) string {
	var lines []string
	for _, notice := range client.Notices() {
		lines = append(lines, "cordon: "+notice)
	}
	return strings.Join(lines, "\n")
}

// Report ends a command's output with Cordon's own lines.
func Report(w io.Writer, client *attach.Client, outcome *host.Outcome) {
	var markers []string
	if outcome != nil {
		markers = outcome.Markers
	}
	if text := strings.TrimSpace(render.Lines(Notices(client), markers...)); text != "" {
		// The output may not have ended its last line.
		_, _ = fmt.Fprintf(w, "\n%s\n", text)
	}
}
