// Package opencode puts opencode's own tools under a session's policy. The plugin that `cordon setup`
// writes makes [Shell] its shell, and calls [Hook] around its other tools.
package opencode

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/own"
)

// A command in a slash command's template belongs to no conversation, and gets a session of its own.
func sessionID(conversation string) string {
	return "opencode-" + cmp.Or(conversation, fmt.Sprintf("%d-%d", os.Getppid(), os.Getpid()))
}

// Shell runs one of opencode's commands in the conversation's session. A request goes to the inbox:
// opencode's own dialog shows a plugin's text only in part, and its settings can answer that dialog.
func Shell(ctx context.Context, hosts own.Hosts, script string) (*host.Outcome, error) {
	dir, err := own.Workdir()
	if err != nil {
		return nil, err
	}
	conversation := os.Getenv("CORDON_OPENCODE_SESSION")
	id := sessionID(conversation)
	client, err := hosts.Attach(ctx, id, cmp.Or(os.Getenv("CORDON_OPENCODE_PROJECT"), dir))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if conversation == "" {
		defer func() { _ = hosts.Stop(context.WithoutCancel(ctx), id) }()
	}
	cmd := host.Command{Script: script, Dir: dir, Stdout: os.Stdout, Stderr: os.Stderr, Own: &host.OwnCommand{Text: script}}
	outcome, err := own.Run(ctx, client, cmd)
	own.Report(os.Stderr, client, outcome)
	return outcome, err
}
