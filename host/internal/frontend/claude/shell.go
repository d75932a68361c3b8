// Package claude puts Claude Code's own tools under a session's policy. [Shell] is its shell prefix, and [Hook] its hook.
package claude

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/cwd"
	"github.com/cordon/cordon/host/internal/frontend/own"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/internal/writeerr"
	"github.com/cordon/cordon/sdk"
)

// sessionVariable names the conversation, which its subagents share.
const sessionVariable = "CLAUDE_CODE_SESSION_ID"

// projectVariable names the folder that Claude Code was started in. Only hooks have it.
const projectVariable = "CLAUDE_PROJECT_DIR"

func sessionID(conversation string) (string, error) {
	if conversation == "" {
		return "", sdk.NewError(sdk.ErrInvalidArgs, "Claude Code did not say which conversation this is, so nothing ran").
			WithFix("upgrade it, or use `cordon setup claude --mcp`")
	}
	return "claude-" + conversation, nil
}

// Shell runs one of Claude Code's scripts in the conversation's session.
func Shell(ctx context.Context, hosts own.Hosts, text string) (*host.Outcome, error) {
	id, err := sessionID(os.Getenv(sessionVariable))
	if err != nil {
		return nil, err
	}
	dir, err := own.Workdir()
	if err != nil {
		return nil, err
	}
	client, err := hosts.Attach(ctx, id, "")
	if err != nil {
		return nil, err
	}
	defer client.Close()

	s := parseScript(text)
	token := tokenIn(s.command)
	if token != "" {
		if s.command, err = client.Approved(ctx, token); err != nil {
			return nil, err
		}
	}
	cmd := host.Command{Dir: dir, Stderr: os.Stderr, Own: &host.OwnCommand{Text: s.command}}
	// The command may be unable to write the file for its folder, so it reports that folder in its output.
	script, trail := cwd.After(s.body())
	if cmd.Script = script; s.cwdFile == "" {
		cmd.Script = s.body()
	}
	// Claude Code gives both streams one file. Joining them in the shell keeps their order.
	if sameFile(os.Stdout, os.Stderr) {
		cmd.Script = "exec 2>&1; " + cmd.Script
	}
	if s.zsh {
		cmd.Script, cmd.Argv = "", []string{zsh(), "-c", cmd.Script}
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, sdk.NewError(sdk.ErrSpawnFailed, "cannot make a pipe for the command's output").WithCause(err)
	}
	copied, lost := make(chan int64, 1), ""
	go func() {
		// If Claude Code stops reading, the command gets SIGPIPE as it would without Cordon.
		size, err := io.Copy(trail.Filter(os.Stdout), r)
		lost = writeerr.Reason(err)
		trail.Flush()
		_ = r.Close()
		copied <- size
	}()
	cmd.Stdout = w
	var outcome *host.Outcome
	if token != "" {
		outcome, err = client.Redeem(ctx, cmd, token)
	} else {
		outcome, err = own.Run(ctx, client, cmd)
	}
	_ = w.Close()
	// A daemon that a full-access command left may hold the pipe open.
	_ = r.SetReadDeadline(time.Now().Add(drainLimit))
	size := <-copied
	if outcome != nil && lost != "" && outcome.OutputError == "" {
		outcome.OutputError, outcome.Markers = lost, append(outcome.Markers, render.OutputLost(lost)...)
	}
	noteCwd(s.cwdFile, trail.Moved())
	own.Report(os.Stderr, client, outcome)
	if size > safeOutput && outcome != nil && len(outcome.Markers) > 0 {
		first, _, _ := strings.Cut(s.command, "\n")
		about := fmt.Sprintf("[sandbox: the long output of the command that starts with %.80q ended with these lines]", first)
		_ = client.Remind(ctx, render.Lines(about, outcome.Markers...))
	}
	return outcome, err
}

// safeOutput is the most output whose end Claude Code is sure to give the model. Cordon's lines are at that end.
const safeOutput = 10_000

// drainLimit is how long output is waited for after the command has ended.
const drainLimit = 2 * time.Second

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// zsh is the shell whose functions and options Claude Code's script loads.
func zsh() string {
	if shell := cmp.Or(os.Getenv("CLAUDE_CODE_SHELL"), os.Getenv("SHELL")); filepath.IsAbs(shell) && strings.Contains(filepath.Base(shell), "zsh") {
		return shell
	}
	return "zsh"
}

// noteCwd makes a new file, since commands can write in its folder and could have put a link there. Without it, the cd does not last.
func noteCwd(path, dir string) {
	if path == "" {
		return
	}
	// Claude Code would read whatever a command had left there.
	_ = os.Remove(path)
	if !filepath.IsAbs(dir) {
		return
	}
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_, _ = file.WriteString(dir + "\n")
		_ = file.Close()
	}
}
