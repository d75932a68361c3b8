package attach

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/cordon/cordon/sdk"
)

// unfit marks the error for a host that [Start] would replace.
type unfit struct{ error }

func (u unfit) Unwrap() error { return u.error }

func (p Place) unfit(format string, args ...any) error {
	return unfit{p.failure(format, args...).WithFix("replace it with `cordon session start %[1]s`, or run without a host after `cordon session stop %[1]s`", p.ID)}
}

// damaged is not [unfit], because a replacement host might serve another deployment than the damaged record named.
func (p Place) damaged(e *entry) error {
	return p.failure("has a record that cannot be used").WithCause(e.damage).WithFix("run `cordon session stop %s`", p.ID)
}

// replaceable reports whether an error of [Dial] is mended by starting a host.
func replaceable(err error) bool {
	_, is := errors.AsType[unfit](err)
	return is || errors.Is(err, ErrNoHost)
}

// errEnding means that a host that lives did not take the connection, as when it is just ending.
var errEnding = errors.New("the host did not take the connection")

// Dial attaches to the target's host, holds its session to the target's workspace, and switches its mode.
// It returns [ErrNoHost] only if no host has been started. After any other error nothing may run in the session.
func Dial(ctx context.Context, t Target) (*Client, error) {
	return t.dial(ctx, t.Workspace != "" || t.Mode != "")
}

// dial is [Dial]. Resuming also shows whether the host can still use the session's log.
func (t Target) dial(ctx context.Context, resume bool) (*Client, error) {
	c, err := t.reach(ctx)
	if err != nil || !resume {
		return c, err
	}
	if err := c.resume(ctx, t); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// reach tries until the host answers, or turns out to have ended.
func (t Target) reach(ctx context.Context) (*Client, error) {
	for deadline := time.Now().Add(handshakeLimit); ; pause(ctx) {
		c, err := t.try(ctx, deadline)
		switch {
		case !errors.Is(err, errEnding):
			return c, err
		case ctx.Err() != nil:
			return nil, errCancelled()
		case time.Now().After(deadline):
			return nil, t.Place.unfit("does not answer")
		}
	}
}

func (t Target) try(ctx context.Context, deadline time.Time) (*Client, error) {
	e, err := t.Place.open(os.O_RDWR)
	if err != nil {
		return nil, err
	}
	defer e.close()
	if err := t.vet(e); err != nil {
		return nil, err
	}
	conn, err := t.Place.connect()
	if errors.Is(err, os.ErrPermission) {
		return nil, t.Place.barred(err)
	}
	if err != nil {
		return nil, errEnding
	}
	c := &Client{place: t.Place, record: e.Record, link: newLink(conn)}
	_ = conn.SetDeadline(deadline)
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = c.open(e)
	if !stop() {
		err = errCancelled()
	}
	if err != nil {
		c.Close()
		// The record and the socket may have been those of two hosts, one replacing the other.
		if !t.Place.isRecord(e.file) || !e.running() {
			return nil, errEnding
		}
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return c, nil
}

// vet refuses a host by its record alone.
func (t Target) vet(e *entry) error {
	p := t.Place
	switch running := e.running(); {
	case !running && !p.isRecord(e.file):
		return errEnding
	case e.damage != nil:
		return p.damaged(e)
	case !running:
		return p.unfit("has died or is being stopped, so nothing ran")
	}
	if err := t.check(e.Record); err != nil {
		return err
	}
	own, err := program()
	if err != nil {
		return p.failure("cannot be compared with this program").WithCause(err).WithFix("mount /proc")
	}
	if own != e.Program {
		return p.unfit("runs another cordon program than this one, so nothing ran")
	}
	return nil
}

// open goes through the handshake, and takes the host's welcome.
func (c *Client) open(e *entry) error {
	var w welcome
	err := c.link.introduce(e)
	if err == nil {
		err = c.link.receive(&w)
	}
	if _, refused := errors.AsType[distrust](err); refused {
		return c.place.barred(err)
	}
	if _, other := errors.AsType[versionError](err); other {
		return c.place.unfit("is of another release: %v", err)
	}
	if err != nil {
		return errEnding
	}
	if w.Changed != "" {
		return c.place.unfit("is stale, because %s has changed, so nothing ran", sdk.Visible(w.Changed))
	}
	c.root = w.Root
	return nil
}
