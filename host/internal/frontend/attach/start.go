package attach

import (
	"bytes"
	"context"
	"encoding/gob"
	"os"
	"os/exec"
	"time"

	"github.com/cordon/cordon/internal/timerslack"
	"github.com/cordon/cordon/sdk"
)

// order is what a new host reads from its stdin.
type order struct {
	Target Target
	Idle   time.Duration
}

// report is what a new host writes to its stdout, once it serves or has given up.
type report struct {
	Failure *failure
	Notices []string
}

// Start returns a client of the target's host, and first starts one if there is none that is fit to use.
// It runs this program again with args, which must lead to [Host]. Any number of processes may start one host at once.
func Start(ctx context.Context, t Target, idle time.Duration, args ...string) (*Client, error) {
	c, err := t.dial(ctx, true)
	if !replaceable(err) {
		return c, err
	}
	notices, err := spawn(ctx, order{Target: t, Idle: idle}, args)
	if err != nil {
		return nil, err
	}
	// Another process may have started this host, so the host must still be told this caller's workspace and mode.
	if c, err = Dial(ctx, t); err != nil {
		return nil, err
	}
	c.notices = append(notices, c.notices...)
	return c, nil
}

func spawn(ctx context.Context, o order, args []string) (notices []string, err error) {
	cannot := o.Target.Place.failure("could not be started")
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(o); err != nil {
		return nil, cannot.WithCause(err)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, cannot.WithCause(err).WithFix("mount /proc")
	}
	cmd := exec.Command(self, args...)
	cmd.Stdin = &input
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = detach(cmd)
	}
	if err == nil {
		timerslack.Usual(func() { err = cmd.Start() })
	}
	if err != nil {
		return nil, cannot.WithCause(err)
	}
	defer context.AfterFunc(ctx, func() { _ = askToEnd(cmd.Process) })()

	var r report
	if err := gob.NewDecoder(output).Decode(&r); err != nil {
		return nil, cannot.WithCause(cmd.Wait()).WithFix("see %s", sdk.Visible(o.Target.Place.logPath()))
	}
	if r.Failure != nil {
		_ = cmd.Wait()
	}
	return r.Notices, r.Failure.err()
}
