package host

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/plugins"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/trust"
	"github.com/cordon/cordon/sdk"
)

// Options choose a deployment. The zero value is what the cordon command uses.
type Options struct {
	// Config is the deployment file: by default $CORDON_CONFIG, else the user's, else the built-in one.
	Config string
	// Profile defaults to $CORDON_PROFILE.
	Profile string
	// Exact turns off the defaults of Config and Profile. An empty Config then means the built-in
	// deployment, and an empty Profile means no profile.
	Exact bool
	// Workspace replaces the deployment's default root.
	Workspace string
	// Session names the stored session that the runtime is opened for. If it
	// exists, and Workspace is empty, its root is the default root.
	Session string
	// Inspect opens the runtime to examine Session or change its settings, and not to serve its calls.
	// Unless Config or Profile is set, it loads the deployment that last served the session, because
	// the session's settings are relative to that deployment's defaults.
	Inspect bool
	// StateDir defaults as in [OpenStore].
	StateDir string
	// PluginDir holds the plugins that the deployment gives no path for. By
	// default they are beside the executable, or in ../libexec/cordon.
	PluginDir string
	// Seams limits the plugins that start to these and what they require. Nil starts all.
	Seams []sdk.Seam
	// ForAgent says that the calls come from a coding agent that runs unconfined on this machine. What such
	// agents load from the temp folders is then protected, as it is for those that `cordon setup` has set up.
	ForAgent bool
	// Logger gets the host's and the plugins' logs. Nil discards them.
	Logger hclog.Logger
}

// Runtime is a loaded deployment, whose plugins are running. If a plugin dies, its calls in flight fail
// with [sdk.ErrPluginFailed], and the runtime restarts it.
type Runtime struct {
	deployment *deploy.Deployment
	plugins    *plugins.Set
	store      *Store
	logger     hclog.Logger

	// inspecting is [Options.Inspect], and partial says that not every seam was asked for.
	inspecting, partial bool
	// forAgent is [Options.ForAgent].
	forAgent bool

	// root is the default root, and rootDefaulted says that nobody chose it.
	root          string
	rootDefaulted bool
	environ       []string
	resolver      *policy.Resolver
	trust         *trust.Keeper
	programs      trust.Programs
	loaded        loadedPrograms
	watch         deploymentWatch
	// ownFolders are the state folder and that of the caches, canonical.
	ownFolders func() []string
	// serverStale says that the inspected session has a live server, whose deployment file has changed since it started.
	serverStale bool

	// A seam that was not started is nil, and its traits are zero.
	sandbox  sdk.Sandbox
	shell    sdk.Shell
	fs       sdk.FS
	approval sdk.Approval
	presets  sdk.Presets
	snapshot sdk.Snapshot
	// places is set if the shell gives each session a place of its own, and owner once one has been asked for.
	places                sdk.Places
	owner                 atomic.Pointer[string]
	shellTraits, fsTraits sdk.Traits
	defaultApproval       sdk.ApprovalPolicy

	close func() error
	mu    sync.Mutex
	// sessions is nil once the runtime is closing.
	sessions map[*Session]bool
	// audits holds the auditor of each workspace root.
	audits map[string]*sharedAudit
}

// Open loads a deployment and starts its plugins, in parallel. ctx bounds only the start. All mistakes
// in the deployment are reported in one [sdk.ErrInvalidConfig] error, each with its file and line.
// Commands get this process's environment as it is now, without its credentials.
func Open(ctx context.Context, opts Options) (*Runtime, error) {
	r := &Runtime{logger: opts.Logger, sessions: map[*Session]bool{}, audits: map[string]*sharedAudit{}, inspecting: opts.Inspect, partial: opts.Seams != nil}
	r.forAgent = opts.ForAgent
	if r.logger == nil {
		r.logger = hclog.NewNullLogger()
	}
	var err error
	if r.store, err = OpenStore(opts.StateDir); err != nil {
		return nil, err
	}
	r.environ, r.trust = os.Environ(), trust.NewKeeper(r.store.dir, os.Getenv("PATH"))
	source := deploy.Source{Path: opts.Config, Profile: opts.Profile, Exact: opts.Exact}
	var server *sessionlog.Server
	if opts.Inspect && opts.Session != "" && opts.Config == "" && opts.Profile == "" {
		if server, err = r.store.logs().Server(opts.Session); err != nil {
			return nil, err
		}
	}
	if server != nil {
		source = deploy.Source{Path: string(server.File), Profile: server.Profile, Exact: true}
	}
	if opts.PluginDir != "" {
		source.PluginDirs = []string{opts.PluginDir}
	}
	if r.deployment, err = plugins.Load(ctx, source, r.trust); err != nil {
		return nil, err
	}
	r.loaded = loadedPrograms{}
	r.loaded.note(r.deployment.Programs...)
	// An error here is kept for later, because only the shell plugin can say whether the workspace has
	// to be on this machine.
	rootErr := r.chooseRoot(opts)
	if rootErr != nil && r.root == "" {
		return nil, rootErr
	} else if rootErr != nil && opts.Seams != nil {
		opts.Seams = append(slices.Clip(opts.Seams), sdk.SeamShell)
	}

	r.plugins, err = plugins.Start(ctx, r.deployment, plugins.Options{Seams: opts.Seams, Logger: r.logger, Trust: r.trust, Setup: sdk.Setup{
		StateDir: r.store.dir, SpillDir: r.store.spillDir(), Workspace: r.root,
	}})
	if err != nil {
		return nil, err
	}
	r.close = sync.OnceValue(r.shutDown)
	if r.places = r.plugins.Places(); rootErr != nil && r.places == nil {
		return nil, errors.Join(rootErr, r.Close())
	}
	if err := r.connect(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	// A server that is still running has the defaults that it loaded, whatever its file says now.
	if server != nil && r.store.logs().Live(opts.Session) {
		r.deployment.Policy.Mode, r.defaultApproval = server.Mode, cmp.Or(server.Approval, r.defaultApproval)
		r.serverStale = server.Digest != "" && server.Digest != r.deployment.Digest() || r.deployment.Changed() != ""
	}
	return r, nil
}

// chooseRoot sets the root even with an error, if the path could be that of a folder in a place.
func (r *Runtime) chooseRoot(opts Options) (err error) {
	if opts.Workspace == "" && opts.Session != "" {
		// If the root no longer exists, each call is refused, but the session can still be inspected.
		if header, err := r.store.logs().Header(opts.Session); err == nil {
			r.root = string(header.Root)
			// That root was chosen only for the named session, if at all, so for new sessions it counts as a default.
			r.rootDefaulted = r.root != r.deployment.Policy.WorkspaceRoot
			return nil
		}
	}
	dir := cmp.Or(opts.Workspace, r.deployment.Policy.WorkspaceRoot)
	r.rootDefaulted = dir == ""
	if r.root, err = r.canonicalRoot(cmp.Or(dir, ".")); err != nil {
		r.root = rootElsewhere(dir, err)
	}
	return err
}

// rootElsewhere is for a path that cannot be a root on this machine, for the given reason. It returns
// the root that the path stands for in a place, or "".
func rootElsewhere(dir string, refusal error) string {
	if !errors.Is(refusal, sdk.ErrInvalidWorkspace) || !path.IsAbs(dir) || policy.CheckPath(dir) != nil {
		return ""
	}
	return path.Clean(dir)
}

// usableRoot is [Runtime.canonicalRoot], except that the workspace of a place need not exist here.
func (r *Runtime) usableRoot(dir string) (string, error) {
	root, err := r.canonicalRoot(dir)
	if elsewhere := rootElsewhere(dir, err); r.places != nil && elsewhere != "" {
		return elsewhere, nil
	}
	return root, err
}

func (r *Runtime) canonicalRoot(dir string) (string, error) {
	untrusted, err := r.trust.Untrusted()
	if err != nil {
		return "", err
	}
	return r.deployment.Policy.Root(dir, r.environ, untrusted)
}

// connect asks the plugins for their traits and programs, and works out from those what every policy must protect.
func (r *Runtime) connect(ctx context.Context) (err error) {
	r.sandbox, r.shell, r.fs, r.approval, r.presets = r.plugins.Sandbox(), r.plugins.Shell(), r.plugins.FS(), r.plugins.Approval(), r.plugins.Presets()
	r.snapshot, r.ownFolders = r.plugins.Snapshot(), sync.OnceValue(r.findOwnFolders)
	for _, member := range r.plugins.Composition() {
		switch member.Seam {
		case sdk.SeamShell:
			r.shellTraits = member.Traits
		case sdk.SeamFS:
			r.fsTraits = member.Traits
		}
	}
	if r.approval != nil {
		if r.defaultApproval, err = r.approval.DefaultPolicy(ctx); err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "cannot find this program's own file, to protect it").WithCause(err).WithFix("mount /proc")
	}
	untrusted, err := r.trust.Untrusted()
	if err != nil {
		return err
	}
	r.programs = trust.Chosen(untrusted, r.plugins.Programs())
	r.loaded.note(append(r.plugins.Programs(), self)...)
	searched, err := r.plugins.SearchedDirs()
	if err != nil {
		return err
	}
	settings := r.agentSettings()
	r.resolver = policy.NewResolver(r.policyConfig(), policy.Host{
		StateDir: r.store.dir, ConfigDir: r.deployment.ConfigDir, ConfigFile: r.deployment.File,
		AgentSettings: settings, AgentTemp: r.agentTemp(len(settings) > 0),
		Programs: slices.Concat([]string{self}, r.deployment.Programs, r.plugins.Programs(), searched), Environ: r.environ,
	})
	return nil
}

func (r *Runtime) policyConfig() policy.Config {
	config := r.deployment.Policy
	// A shell plugin on another file system could not see the host's cache folder.
	config.Caches = config.Caches && (r.shell == nil || r.shellTraits.World == sdk.HostWorld)
	return config
}

// commands returns the provider that runs commands. If there is no shell plugin, that is this process, for Exec.
func (r *Runtime) commands() provider {
	if r.shell == nil {
		return inProcess
	}
	return provider{Traits: r.shellTraits}
}

func (r *Runtime) fileTools() provider { return provider{Traits: r.fsTraits, files: true} }

// confined reports whether modes have any effect. If there is no shell plugin, they apply to Exec.
func (r *Runtime) confined() bool {
	return r.commands().Confines || r.fileTools().Confines
}

// Close closes every session, ends the plugins, and returns when they are gone.
func (r *Runtime) Close() error { return r.close() }

func (r *Runtime) shutDown() error {
	r.mu.Lock()
	sessions := slices.Collect(maps.Keys(r.sessions))
	r.sessions = nil
	r.mu.Unlock()

	errs := make([]error, len(sessions))
	var wg sync.WaitGroup
	for i, s := range sessions {
		wg.Go(func() { errs[i] = s.Close() })
	}
	wg.Wait()
	r.plugins.Close()
	if r.resolver != nil {
		r.resolver.Close()
	}
	return errors.Join(errs...)
}

func (r *Runtime) remember(s *Session) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions == nil {
		return sdk.NewError(sdk.ErrSessionUnavailable, "the runtime is closed").WithFix("open another")
	}
	r.sessions[s] = true
	return nil
}

func (r *Runtime) forget(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, s)
}
