package attach

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/sdk"
)

// closeLimit is how long a host that is ending waits for its calls. One whose output nobody
// reads never returns, and then the plugins end as they do when a host is killed.
const closeLimit = sdk.StopGrace + 5*time.Second

// Host is the body of the process that [Start] starts. It returns when the host has ended, or at
// once if another already serves. The logger must write to stderr, which Host points at the host's log.
func Host(ctx context.Context, log hclog.Logger) error {
	// A signal that is caught is not ignored in commands, even if whoever started the host ignored it.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), append(stopSignals, syscall.SIGPIPE)...)

	var o order
	if err := gob.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return sdk.NewError(sdk.ErrInvalidArgs, "this command is for Cordon's own use").WithFix("use `cordon session start`")
	}
	s, notices, err := o.takeOver(ctx, log)
	// The error is ignored, because the host can serve even if the process that started it has gone.
	_ = gob.NewEncoder(os.Stdout).Encode(report{Failure: failureOf(err), Notices: notices})
	if s == nil {
		return nil
	}
	why := s.serve(ctx)
	log.Info("ending", "cause", why)
	return s.close(errors.Is(why, errIdle))
}

// takeOver returns no server and no error if a host that is fit to use already runs.
func (o order) takeOver(ctx context.Context, log hclog.Logger) (s *server, notices []string, err error) {
	t, p := o.Target, o.Target.Place
	lock, err := p.lock(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer lock.Release()
	defer p.abandon()

	c, err := t.reach(ctx)
	if err == nil {
		c.Close()
	}
	if !replaceable(err) {
		return nil, nil, err
	}
	old, err := p.open(os.O_RDWR)
	if err == nil {
		defer old.close()
		t, err = t.succeeding(old.Record)
	} else {
		t, err = t.AfterIdle()
	}
	if err != nil {
		return nil, nil, err
	}

	// The session is opened first, so that a mistake in the file or the flags ends none of the old host's commands.
	s = &server{place: p, idle: o.Idle, log: log}
	replacing := old != nil && old.running()
	if err := p.takeLog(replacing); err != nil {
		return nil, nil, p.cannotStart(err)
	}
	if err := s.load(ctx, t); err != nil {
		return nil, nil, err
	}
	if replacing {
		notices = append(notices, fmt.Sprintf("replaced the host that was process %d, and ended its commands", old.PID))
		// The old record stays until there is a new one, so that runs are refused if what follows fails.
		err = p.end(ctx, old)
	}
	if err == nil {
		err = s.publish()
	}
	if err != nil {
		return nil, nil, errors.Join(err, s.runtime.Close())
	}
	return s, append(notices, s.session.Notices()...), nil
}

func (p Place) cannotStart(cause error) error {
	return p.failure("could not be started").WithCause(cause).WithFix("check that the state folder is writable and its disk has room")
}

func (s *server) load(ctx context.Context, t Target) (err error) {
	p := s.place
	s.runtime, err = host.Open(ctx, host.Options{
		Config: t.File, Profile: t.Profile, Workspace: t.Workspace, Session: p.ID, StateDir: p.StateDir, Logger: s.log,
	})
	if err != nil {
		return err
	}
	if s.session, err = s.runtime.Session(ctx, host.SessionOptions{ID: p.ID, Workspace: t.Workspace, Mode: t.Mode}); err != nil {
		return errors.Join(err, s.runtime.Close())
	}
	return nil
}

// publish writes the record last, when callers can be served.
func (s *server) publish() (err error) {
	p := s.place
	loaded := s.runtime.Composition()
	record := Record{
		Version: recordVersion, PID: os.Getpid(), Started: time.Now().UTC(), IdleMS: (s.idle + time.Millisecond - 1).Milliseconds(),
		File: sessionlog.Text(loaded.File), Profile: loaded.Profile,
		Variables: slices.DeleteFunc(s.runtime.Variables(), func(name string) bool { return os.Getenv(name) == "" }),
	}
	if record.Program, err = program(); err == nil {
		s.listener, err = p.listen()
	}
	if err == nil {
		s.record, err = p.publish(record)
	}
	if err != nil {
		return p.cannotStart(err)
	}
	return nil
}

// takeLog points stderr at the log, which it empties unless another host is still writing there. The caller has the lock.
func (p Place) takeLog(shared bool) error {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !shared {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(p.logPath(), flags, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(redirect(2, file), file.Close())
}

// close ends the session and the plugins. The record is held until then, which is what [Place.Stop] waits for.
func (s *server) close(idle bool) error {
	defer func() { _ = s.record.Close() }()
	closed := make(chan error, 1)
	go func() {
		s.visits.Wait()
		closed <- s.runtime.Close()
	}()
	var err error
	select {
	case err = <-closed:
	case <-time.After(closeLimit):
		err = errors.New("the host ended while some of its calls were still running")
	}
	// No other host can take the place while this one holds the record that is there.
	if idle && s.place.isRecord(s.record) {
		err = errors.Join(err, s.place.retire())
	}
	return err
}
