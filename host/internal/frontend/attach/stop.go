package attach

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/cordon/cordon/host/internal/sessionlog"
)

// killAfter is how long a host has to end by itself.
const killAfter = closeLimit + 4*time.Second

// Stop ends the session's host and its commands, and removes its record, also if the host is dead.
// It uses signals rather than the protocol, so it works on a host that hangs or is of another
// release. It takes no room on the disk. For a session with no host it returns [ErrNoHost].
func (p Place) Stop(ctx context.Context) error {
	if _, err := os.Lstat(p.dir()); errors.Is(err, fs.ErrNotExist) {
		return p.noHost()
	}
	lock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	e, err := p.open(os.O_RDWR)
	if errors.Is(err, ErrNoHost) {
		if err := p.forget(); err != nil {
			return p.barred(err)
		}
	}
	if err != nil {
		return err
	}
	defer e.close()
	if err := p.end(ctx, e); err != nil {
		return err
	}
	if err := p.forget(); err != nil {
		return p.barred(err)
	}
	return nil
}

// noHost returns one error for a session that has no host, and another for an ID that names no session.
func (p Place) noHost() error {
	if _, err := sessionlog.Dir(p.StateDir).Header(p.ID); errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return ErrNoHost
}

// retire sets the record aside last, since a new host may bind its socket as soon as that is gone.
func (p Place) retire() error {
	return errors.Join(os.Remove(p.socketPath()), os.Rename(p.recordPath(), p.idlePath()))
}

// forget leaves nothing of any host that a later run would go by. The caller has the lock.
func (p Place) forget() error {
	for _, path := range []string{p.socketPath(), p.idlePath(), p.recordPath()} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// end returns once the entry's host has ended. The caller has the lock.
func (p Place) end(ctx context.Context, e *entry) error {
	var process *os.Process
	began := time.Now()
	for ; e.running(); pause(ctx) {
		var err error
		switch waited := time.Since(began); {
		case ctx.Err() != nil:
			return errCancelled()
		case waited > killAfter+handshakeLimit:
			return p.failure("does not end").WithFix("kill the process %d", e.PID)
		case process == nil:
			if process, err = p.find(e); process != nil {
				err = askToEnd(process)
			}
		case waited > killAfter:
			err = process.Kill()
		}
		if err != nil && !errors.Is(err, os.ErrProcessDone) {
			return p.barred(err)
		}
	}
	return nil
}

// find returns the host's process. It asks the kernel who listens on the socket, because in this pid namespace the pid
// in the record may belong to another process. It returns nil for a host that no longer listens, and so is ending.
func (p Place) find(e *entry) (*os.Process, error) {
	conn, err := p.connect()
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil {
		return nil, nil
	}
	l := newLink(conn)
	defer l.close()
	host, err := e.listener(l)
	if err == nil {
		err = mayInspect(host.pid)
	}
	var process *os.Process
	if err == nil {
		process, err = os.FindProcess(host.pid)
	}
	// If the host is still alive now, the pid cannot have been reused in the meantime.
	if !e.running() {
		return nil, nil
	}
	return process, err
}
