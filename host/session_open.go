package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/proxykit"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// SessionOptions choose a session.
type SessionOptions struct {
	// ID names the session to resume or create. Empty creates one with a random ID.
	ID string
	// Existing refuses to create the session.
	Existing bool
	// Ephemeral keeps no log on disk.
	Ephemeral bool
	// Workspace is a new session's root, instead of the runtime's default. For a
	// resumed session it must be empty, or the root that the session has.
	Workspace string
	// Mode, if set, changes the session's mode, as [Session.Set] does.
	Mode sdk.Mode
	// Approve puts a request to the person at this front end, when the approval
	// plugin chooses to. It must return when its context ends.
	Approve sdk.Asker
	// KeepCwd keeps the working folder from one call of the bash tool to the next, until the session closes.
	KeepCwd bool
}

// Session creates a session, or resumes a stored one after verifying its whole log.
func (r *Runtime) Session(ctx context.Context, opts SessionOptions) (*Session, error) {
	if opts.Existing && (opts.ID == "" || opts.Ephemeral) {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, "SessionOptions.Existing needs an ID, and cannot be combined with Ephemeral").
			WithFix("name a stored session")
	}
	id, err := idOrNew(opts.ID)
	if err != nil {
		return nil, err
	}
	// Check the options before anything is created, so that a refused mode leaves no session behind.
	root, err := r.checkOptions(opts.Workspace, opts.Mode)
	if err != nil {
		return nil, err
	}
	// A short-lived command must not be recorded as the session's server while a real server is running.
	serves := !r.inspecting && (!r.partial || opts.Ephemeral || !r.store.logs().Live(id))
	log, err := r.openLog(id, root, opts)
	if err != nil {
		return nil, err
	}
	s, err := r.adopt(log, opts.Approve, nil)
	if err != nil {
		return nil, err
	}
	if opts.KeepCwd {
		s.kept = &keptFolder{}
	}
	if err = s.begin(ctx, root, opts.Mode); err == nil && serves {
		err = s.recordServer()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.prepareSnapshots(ctx)
	return s, nil
}

// Resume applies [SessionOptions.Workspace] and [SessionOptions.Mode] to a session that is already
// open, as opening it again would. It is for a front end that lends one session to many callers.
func (s *Session) Resume(ctx context.Context, workspace string, mode sdk.Mode) error {
	root, err := s.rt.checkOptions(workspace, mode)
	if err != nil {
		return err
	}
	return s.begin(ctx, root, mode)
}

// checkOptions returns the canonical form of the workspace, or "" if none is given.
func (r *Runtime) checkOptions(workspace string, mode sdk.Mode) (root string, err error) {
	if err := r.checkSwitch(Switch{Mode: mode}); err != nil || workspace == "" {
		return "", err
	}
	return r.usableRoot(workspace)
}

// recordServer stores which deployment serves the session, for [Options.Inspect].
func (s *Session) recordServer() error {
	if !s.stored() {
		return nil
	}
	d := s.rt.deployment
	return s.rt.store.logs().SetServer(s.ID(), sessionlog.Server{
		File: sessionlog.Text(d.File), Profile: d.Profile, Mode: d.Policy.Mode, Approval: s.rt.defaultApproval, Digest: d.Digest(),
	})
}

func (r *Runtime) openLog(id, root string, opts SessionOptions) (*sessionlog.Log, error) {
	logs := r.store.logs()
	if !opts.Ephemeral {
		if log, err := logs.Open(id); !missing(err) || opts.Existing {
			return log, err
		}
	}

	var first []sessionlog.Payload
	switch {
	case opts.Mode != "":
		first = append(first, &sessionlog.ModeSet{Mode: opts.Mode, Source: sessionlog.SourceUser})
	case root == "" && r.rootDefaulted && r.confined() && holdsHome(r.root):
		first = append(first, &sessionlog.ModeSet{Mode: sdk.ReadOnly, Source: sessionlog.SourceDefaultRoot})
	}
	if root == "" {
		root = r.root
	}
	header := sessionlog.Header{ID: id, Root: sessionlog.Text(root)}
	if opts.Ephemeral {
		return sessionlog.InMemory(header, first...), nil
	}
	log, err := logs.Create(header, first...)
	if errors.Is(err, fs.ErrExist) {
		return logs.Open(id)
	}
	return log, err
}

// holdsHome reports whether root is the home folder or one above it, where MCP clients often start their servers.
func holdsHome(root string) bool {
	if root == string(os.PathSeparator) {
		return true
	}
	dir, err := home.Dir()
	if err != nil {
		return false
	}
	if canonical, err := policy.Root(dir); err == nil {
		dir = canonical
	}
	return sdk.Within(dir, root)
}

// begin applies to a session, new or resumed, the options that it was opened with.
func (s *Session) begin(ctx context.Context, root string, mode sdk.Mode) error {
	if root != "" && root != s.Root() {
		return sdk.NewError(sdk.ErrInvalidWorkspace,
			"the session %s has the root %s, which cannot change to %s", s.ID(), sdk.Visible(s.Root()), sdk.Visible(root)).
			WithFix("omit --workspace, or start another session")
	}
	if mode != "" {
		if err := s.Set(ctx, Switch{Mode: mode}); err != nil {
			return err
		}
	}
	state, err := s.log.State()
	if err != nil {
		return err
	}
	s.notify(s.rt.notices(state)...)
	switch {
	case !s.rt.confined():
		s.noteUnenforceable(state)
	case state.ModeOrigin.Source == sessionlog.SourceDefaultRoot:
		s.notify(fmt.Sprintf("starting read-only, because the workspace defaulted to %s, which is the home folder or above it; name the project with --workspace", sdk.Visible(s.Root())))
	}
	return nil
}

// adopt makes a session of a log, which it then owns. shared is the placement of its parent, if it has one.
func (r *Runtime) adopt(log *sessionlog.Log, approve sdk.Asker, shared *placement) (*Session, error) {
	spills := func() *capture.Spills {
		return capture.NewSpills(r.store.spillDir(), log.Header().ID, r.store.logs().Live)
	}
	s := &Session{rt: r, log: log, approve: approve, spills: spills(), runSpills: spills(), changing: semaphore.NewWeighted(1), noticed: map[string]bool{}}
	s.proxyKit = proxykit.New(r.store.dir)
	s.machine, s.workspaceGrants = rand.Text(), grants.NewStore(r.store.dir, s.Root())
	if r.places != nil {
		s.place, s.releaseAuditor = cmp.Or(shared, newPlacement(s.stored())), func() {}
		s.place.sessions.Add(1)
		s.spills.Shown = s.showSpill
	} else {
		s.local, s.releaseAuditor = r.localSite(s.Root())
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	if err := r.remember(s); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// localSite returns the site of a root on this machine, and a function that releases its auditor.
func (r *Runtime) localSite(root string) (_ *site.Local, release func()) {
	r.trust.Assume(policy.Writable(r.deployment.Policy, root, r.store.dir, r.environ)...)
	local := &site.Local{Root: root, StateDir: r.store.dir, Resolver: r.resolver, Trust: r.trust, Programs: r.programs, Sandbox: r.sandbox}
	for _, p := range r.deployment.Plugins {
		local.PluginDirs = append(local.PluginDirs, filepath.Dir(p.Path))
	}
	local.Auditor, release = r.auditorOf(root)
	local.Auditor.Rejoin()
	return local, release
}
