package attach

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// cancelLimit is how long a cancelled request waits for the host, which by then has ended even a plugin that hangs.
const cancelLimit = sdk.StopGrace + 12*time.Second

// Client is an attached session. Its methods are those of [host.Session], for one goroutine.
type Client struct {
	place   Place
	record  Record
	root    string
	link    *link
	notices []string
}

// Root is the session's workspace root.
func (c *Client) Root() string { return c.root }

// Record describes the host.
func (c *Client) Record() Record { return c.record }

// Notices returns what the person should be told, once.
func (c *Client) Notices() []string {
	notices := c.notices
	c.notices = nil
	return notices
}

// Close detaches. So does the death of this process, which ends its command.
func (c *Client) Close() { c.link.close() }

func (c *Client) resume(ctx context.Context, t Target) error {
	_, err := c.exchange(ctx, request{Kind: kindResume, Workspace: t.Workspace, Mode: t.Mode}, nil, nil, nil)
	return err
}

// Run is [host.Session.Run]. The umask is this process's, and so is a nil Environ. Stdout and Stderr must be files or nil,
// since the host writes to them itself. Stdin is read here, from when the command starts: only this process
// knows when it may read its terminal, and no read may outlast it.
func (c *Client) Run(ctx context.Context, cmd host.Command) (*host.Outcome, error) {
	return c.Redeem(ctx, cmd, "")
}

func commandOf(cmd host.Command) command {
	sent := command{
		Script: cmd.Script, Argv: cmd.Argv, Dir: cmd.Dir, Environ: cmd.Environ, Timeout: cmd.Timeout, MaxMode: cmd.MaxMode, Umask: umask,
		Escalate: cmd.Escalate, Justification: cmd.Justification, AskFor: cmd.AskFor, Grants: cmd.Grants, Limits: cmd.Limits,
		Stdin: cmd.Stdin != nil, Stdout: cmd.Stdout != nil, Stderr: cmd.Stderr != nil, Asks: cmd.Approve != nil, Own: cmd.Own,
	}
	if sent.Environ == nil {
		sent.Environ = os.Environ()
	}
	return sent
}

// Redeem is [Client.Run] with what a [Ticket] was allowed, unless the token is empty.
func (c *Client) Redeem(ctx context.Context, cmd host.Command, token string) (*host.Outcome, error) {
	var files []*os.File
	var input *os.File
	if cmd.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, sdk.NewError(sdk.ErrSpawnFailed, "cannot make a pipe for the command's input").WithCause(err)
		}
		defer closeAll([]*os.File{r, w})
		files, input = append(files, r), w
	}
	for _, w := range []io.Writer{cmd.Stdout, cmd.Stderr} {
		if file, ok := w.(*os.File); ok {
			files = append(files, file)
		} else if w != nil {
			return nil, sdk.Errorf(sdk.ErrInternal, "an attached command can write only to files")
		}
	}
	started := func(report *sdk.Report) {
		if cmd.Started != nil {
			cmd.Started(report)
		}
		if input != nil {
			go func() {
				// A command that stops reading is not an error.
				_, _ = io.Copy(input, cmd.Stdin)
				_ = input.Close()
			}()
		}
	}
	r, err := c.exchange(ctx, request{Kind: kindRun, Command: commandOf(cmd), Token: token}, files, started, cmd.Approve)
	return r.Outcome, err
}

// exchange makes one request, and serves the host until it is done.
func (c *Client) exchange(ctx context.Context, req request, files []*os.File, started func(*sdk.Report), ask sdk.Asker) (reply, error) {
	if ctx.Err() != nil {
		return reply{}, errCancelled()
	}
	// Set up the deadline before sending, because if the host is stopped, even the request may not fit in the socket.
	defer context.AfterFunc(ctx, func() { _ = c.link.conn.SetDeadline(time.Now().Add(cancelLimit)) })()
	if err := c.link.send(req, files...); err != nil {
		return reply{}, c.lost(err)
	}
	defer context.AfterFunc(ctx, func() { _ = c.link.send(request{Kind: kindCancel}) })()

	withdraw := func() {}
	defer func() { withdraw() }()
	for {
		var r reply
		if err := c.link.receive(&r); err != nil {
			return reply{}, c.lost(err)
		}
		withdraw()
		c.notices = append(c.notices, r.Notices...)
		switch r.Kind {
		case kindStarted:
			started(r.Report)
		case kindAsk:
			withdraw = c.put(ctx, ask, *r.Request)
		case kindDone:
			return r, r.Failure.err()
		}
	}
}

// put asks the person. When withdraw returns, the question is over, and nothing reads the answer.
func (c *Client) put(ctx context.Context, ask sdk.Asker, req sdk.ApprovalRequest) (withdraw func()) {
	ctx, cancel := context.WithCancel(ctx)
	over := make(chan struct{})
	go func() {
		defer close(over)
		verdict, err := ask(ctx, req)
		if err != nil {
			verdict = sdk.Unavailable
		}
		// A connection that is lost shows in the next receive.
		_ = c.link.send(request{Kind: kindAnswer, ID: req.ID, Verdict: verdict})
	}()
	return func() {
		cancel()
		<-over
	}
}

func (c *Client) lost(cause error) error {
	return c.place.failure("ended or stopped answering, and the command may have had effects").WithCause(cause).
		WithFix("see %s, and run `cordon session start %s`", sdk.Visible(c.place.logPath()), c.place.ID)
}
