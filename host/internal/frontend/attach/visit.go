package attach

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// visit is the host's end of one caller's connection.
type visit struct {
	*server
	link *link
	// answers holds, by the ID of each open question, the channel that takes its verdict.
	answers sync.Map
}

// serve returns when the caller has gone, or life has ended, and the caller's command is over.
func (v *visit) serve(life context.Context) {
	w := welcome{Root: v.session.Root(), Changed: v.runtime.Changed()}
	if v.link.send(w) != nil || w.Changed != "" {
		return
	}
	// When the host ends, only the reading side is closed, so that the caller still hears how its command ended.
	defer context.AfterFunc(life, func() { _ = v.link.conn.CloseRead() })()

	var working sync.WaitGroup
	cancel := func() {}
	defer func() {
		cancel()
		working.Wait()
	}()
	for {
		var req request
		if v.link.receive(&req) != nil {
			return
		}
		switch req.Kind {
		case kindCancel:
			cancel()
		case kindAnswer:
			if verdicts, open := v.answers.LoadAndDelete(req.ID); open {
				verdicts.(chan sdk.Verdict) <- req.Verdict
			}
		case kindResume, kindRun, kindStanding, kindPetition, kindShown, kindApproved, kindOpen, kindSettle, kindRemind:
			// A caller makes one request at a time, so the last one has been answered.
			cancel()
			working.Wait()
			cancel = v.begin(life, req, &working)
		default:
			return
		}
	}
}

// begin works on a request in the background, and sends its one done.
func (v *visit) begin(life context.Context, req request, working *sync.WaitGroup) context.CancelFunc {
	ctx, cancel := context.WithCancel(life)
	files, err := v.link.take(req.Command.streams())
	working.Go(func() {
		done := reply{Kind: kindDone}
		switch {
		case err != nil:
			err = v.place.failure("cannot take the command's stdio, so nothing ran").WithCause(err).WithFix("raise its limit on open files")
		case req.Kind == kindResume:
			err = v.session.Resume(ctx, req.Workspace, req.Mode)
		case req.Kind == kindRun:
			done.Outcome, err = v.run(ctx, v.command(req.Command, files), req.Token)
		default:
			err = v.serveOwn(ctx, req, &done)
		}
		// Whoever reads the caller's output waits for these to close.
		closeAll(files)
		done.Failure, done.Notices = failureOf(err), v.session.Notices()
		if life.Err() != nil {
			done.Notices = append(done.Notices, fmt.Sprintf("the host of the session %s was stopped", v.place.ID))
		}
		// A caller that has gone needs no answer.
		_ = v.link.send(done)
	})
	return cancel
}

func (v *visit) run(ctx context.Context, cmd host.Command, token string) (_ *host.Outcome, err error) {
	if token != "" {
		if cmd.Permit, err = v.desk.redeem(token); err != nil {
			return nil, err
		}
	}
	return v.session.Run(ctx, cmd)
}

func (c command) streams() (n int) {
	for _, has := range []bool{c.Stdin, c.Stdout, c.Stderr} {
		if has {
			n++
		}
	}
	return n
}

func (v *visit) command(c command, files []*os.File) host.Command {
	cmd := host.Command{
		Script: c.Script, Argv: c.Argv, Dir: c.Dir, Timeout: c.Timeout, Escalate: c.Escalate, Justification: c.Justification,
		AskFor: c.AskFor, Grants: c.Grants, Limits: c.Limits, Own: c.Own, MaxMode: c.MaxMode,
		// An empty environment arrives as nil, which would mean the host's.
		Environ: append([]string{}, c.Environ...),
		// The notices of its planning go now, or the next caller to finish would get them.
		Started: func(report *sdk.Report) {
			_ = v.link.send(reply{Kind: kindStarted, Report: report, Notices: v.session.Notices()})
		},
	}
	if c.Stdin {
		cmd.Stdin, files = files[0], files[1:]
	}
	if c.Stdout {
		cmd.Stdout, files = files[0], files[1:]
	}
	if c.Stderr {
		cmd.Stderr = files[0]
	}
	if c.Umask != umask {
		cmd.Umask = &c.Umask
	}
	if c.Asks {
		cmd.Approve = v.ask
	}
	return cmd
}

// ask puts a request to the person at the caller's terminal.
func (v *visit) ask(ctx context.Context, req sdk.ApprovalRequest) (sdk.Verdict, error) {
	verdicts := make(chan sdk.Verdict, 1)
	v.answers.Store(req.ID, verdicts)
	defer v.answers.Delete(req.ID)
	if err := v.link.send(reply{Kind: kindAsk, Request: &req}); err != nil {
		return sdk.Unavailable, err
	}
	select {
	case verdict := <-verdicts:
		return verdict, nil
	case <-ctx.Done():
		_ = v.link.send(reply{Kind: kindWithdraw})
		return sdk.Cancelled, nil
	}
}
