package host

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/jobs"
	"github.com/cordon/cordon/host/internal/proxykit"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// Session is one agent's workspace root, mode, jobs and log. It keeps no setting in memory. Each call
// reads the current settings from the log, so a change made by any process applies from the next call.
type Session struct {
	rt      *Runtime
	log     *sessionlog.Log
	approve sdk.Asker
	jobs    jobs.Table
	// kept is nil without [SessionOptions.KeepCwd].
	kept *keptFolder
	// workspaceGrants are shared, through the disk, with every session in this root.
	workspaceGrants *grants.Store
	// machine is the [sdk.Command.Session] of this session's commands. An ID would not do: ephemeral sessions may share one.
	machine string
	// Exactly one of local and place is set: see [Session.site].
	local *site.Local
	place *placement
	// releaseAuditor gives back local's auditor, which the runtime's other sessions in this root share.
	releaseAuditor func()
	// spills are the spill files of tool calls, which are removed when the session closes. The spill
	// files of Run stay, for the caller to read afterwards.
	spills, runSpills *capture.Spills
	proxyKit          *proxykit.Kit
	// commands are those that run in the foreground of a call, as all of an agent's own do.
	commands commandCount
	// changing is held by one write or edit at a time, until its result is logged, so that the next one
	// finds the file's new version in the log.
	changing *semaphore.Weighted

	// life ends when the session begins to close.
	life  context.Context
	end   context.CancelFunc
	calls sync.WaitGroup
	close func() error

	mu      sync.Mutex
	notices []string
	noticed map[string]bool
	// toldWithheld are the withheld variables that a result has named.
	toldWithheld []string
}

// ID names the session.
func (s *Session) ID() string { return s.log.Header().ID }

// Root is the canonical workspace root, which was fixed when the session was created.
func (s *Session) Root() string { return string(s.log.Header().Root) }

// Notices returns what the person should be told, such as a policy entry that was left out. Each notice
// is returned only once. Call Notices after opening the session, and after each call.
func (s *Session) Notices() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notices := s.notices
	s.notices = nil
	return notices
}

func (s *Session) notify(notices ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range notices {
		if !s.noticed[n] {
			s.noticed[n] = true
			s.notices = append(s.notices, n)
		}
	}
}

// Close stops the session's calls and jobs, waits for them, and removes its
// tools' spill files. A stored session can be opened again.
func (s *Session) Close() error { return s.close() }

func (s *Session) shutDown() error {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	// Stop the jobs now, so that their grace period runs at the same time as that of the calls.
	for _, j := range s.jobs.List() {
		j.Stop()
	}
	s.calls.Wait()
	s.jobs.StopAll()
	s.spills.Clear()
	s.proxyKit.Close()
	s.releaseAuditor()
	err := s.leavePlace()
	s.rt.forget(s)
	return errors.Join(err, s.log.Close())
}

// enter admits a call, whose context then ends with the session too.
func (s *Session) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, nil, sdk.NewError(sdk.ErrSessionUnavailable, "the session %s is closed", s.ID()).WithFix("open it again")
	}
	if ctx.Err() != nil {
		return nil, nil, errCancelled()
	}
	s.calls.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.life, cancel)
	return ctx, func() {
		stop()
		cancel()
		s.calls.Done()
	}, nil
}

func errCancelled() error { return sdk.Errorf(sdk.ErrCancelled, "the call was cancelled") }

func (s *Session) stored() bool { return s.log.Path() != "" }

// absolute does not clean the path: ".." means something else after a symbolic link.
func (s *Session) absolute(path string) string {
	switch {
	case path == "":
		return s.Root()
	case filepath.IsAbs(path):
		return path
	}
	return s.Root() + string(filepath.Separator) + path
}

// DelegateOptions choose a child session.
type DelegateOptions struct {
	// ID names the child, and must be new. Empty gives it a random one.
	ID string
	// Fork starts the child's log with a copy of the parent's history.
	Fork bool
}

// Delegate creates a session for a subagent. The child has the parent's workspace root and place, any mode that was
// set on the parent, and the approval policy [sdk.ApprovalNever]. It has the workspace's grants, but none of the
// parent's own. Later changes to the parent's settings do not affect the child, nor does closing the parent.
func (s *Session) Delegate(ctx context.Context, opts DelegateOptions) (*Session, error) {
	_, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	id, err := idOrNew(opts.ID)
	if err != nil {
		return nil, err
	}
	owner := ""
	if s.place != nil {
		if owner, err = s.rt.placeOwner(); err != nil {
			return nil, err
		}
	}
	log, err := s.log.Child(s.rt.store.logs(), id, opts.Fork, func(parent sessionlog.State) []sessionlog.Payload {
		var first []sessionlog.Payload
		if parent.Mode != "" {
			first = append(first, &sessionlog.ModeSet{Mode: parent.Mode, Source: sessionlog.SourceDelegation})
		}
		if place := parent.Place; s.place != nil || place.Key != "" {
			if s.place != nil {
				place.Key = s.keyOf(parent, owner)
			}
			place.UntoldTools, place.UntoldRun = false, false
			first = append(first, &place)
		}
		for _, h := range parent.Grants {
			if opts.Fork {
				first = append(first, &sessionlog.GrantRevoked{Grant: h.Grant, Scope: h.Scope, Source: sessionlog.SourceDelegation})
			}
		}
		return append(first, &sessionlog.ApprovalSet{Policy: sdk.ApprovalNever, Source: sessionlog.SourceDelegation})
	})
	if err != nil {
		return nil, err
	}
	child, err := s.rt.adopt(log, s.approve, s.place)
	if err != nil {
		return nil, err
	}
	if err := child.recordServer(); err != nil {
		return nil, errors.Join(err, child.Close())
	}
	return child, nil
}

func idOrNew(id string) (string, error) {
	if id == "" {
		return sessionlog.NewID(), nil
	}
	return id, sessionlog.CheckID(id)
}

func missing(err error) bool { return errors.Is(err, fs.ErrNotExist) }
