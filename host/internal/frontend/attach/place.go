package attach

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

// ErrNoHost means that no host has been started for the session, or that it was stopped or ended when idle.
var ErrNoHost = errors.New("the session has no host")

const (
	socketName = "socket"
	// lockPatience covers another process's stopping one host and loading the next.
	lockPatience = 2 * time.Minute
	// pollInterval is the pause between looks at a host that is starting or ending.
	pollInterval = 5 * time.Millisecond
)

// Place is where a session's host keeps its record, socket, lock and log.
type Place struct{ StateDir, ID string }

// PlaceOf returns the place of a session's host. It touches no file.
func PlaceOf(store *host.Store, id string) (Place, error) {
	return Place{StateDir: store.Dir(), ID: id}, sessionlog.CheckID(id)
}

func (p Place) dir() string        { return sessionlog.Dir(p.StateDir).HostDir(p.ID) }
func (p Place) recordPath() string { return filepath.Join(p.dir(), "host.json") }
func (p Place) idlePath() string   { return filepath.Join(p.dir(), "idle.json") }
func (p Place) socketPath() string { return filepath.Join(p.dir(), socketName) }
func (p Place) lockPath() string   { return filepath.Join(p.dir(), "lock") }
func (p Place) logPath() string    { return filepath.Join(p.dir(), "log") }

// lock shuts out every other process that would start or stop this session's host.
func (p Place) lock(ctx context.Context) (*filelock.Lock, error) {
	for deadline := time.Now().Add(lockPatience); ctx.Err() == nil; {
		lock, err := filelock.Acquire(p.lockPath(), filelock.Exclusive, 100*time.Millisecond)
		switch {
		case err == nil:
			return lock, nil
		// A start that fails removes the folder while other processes are waiting for its lock.
		case !errors.Is(err, filelock.ErrLocked) && !errors.Is(err, fs.ErrNotExist):
			return nil, p.barred(err)
		case time.Now().After(deadline):
			return nil, p.failure("is being started or stopped by another process").WithCause(err).WithFix("resume or end that process")
		}
		pause(ctx)
	}
	return nil, errCancelled()
}

// abandon removes the folder if it holds no record. The caller has the lock.
func (p Place) abandon() {
	if _, err := os.Lstat(p.recordPath()); errors.Is(err, fs.ErrNotExist) {
		for _, path := range []string{p.socketPath(), p.logPath(), p.lockPath(), p.dir()} {
			_ = os.Remove(path)
		}
	}
}

// listen takes the place of any earlier socket. The caller has the lock.
func (p Place) listen() (listener *net.UnixListener, err error) {
	_ = os.Remove(p.socketPath())
	err = withShortPath(p.dir(), socketName, func(path string) error {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(p.socketPath(), 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (p Place) connect() (conn *net.UnixConn, err error) {
	err = withShortPath(p.dir(), socketName, func(path string) error {
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: path})
		return err
	})
	return conn, err
}

// failure is an error whose message goes on from "the host of the session ID".
func (p Place) failure(format string, args ...any) *sdk.Error {
	return sdk.NewError(sdk.ErrSessionUnavailable, "the host of the session %s "+format, append([]any{p.ID}, args...)...)
}

// barred is the error for a process that may not use the host.
func (p Place) barred(cause error) error {
	return p.failure("cannot be reached from this process").WithCause(cause).
		WithFix("only the host's own user can start, use or stop it, from outside any sandbox, with a state folder that can be written")
}

func errCancelled() error { return sdk.Errorf(sdk.ErrCancelled, "the call was cancelled") }

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
}
