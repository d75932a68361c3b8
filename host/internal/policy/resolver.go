package policy

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/host/internal/secrets"
	"github.com/cordon/cordon/sdk"
)

// Resolver resolves the calls of one deployment. It is safe for concurrent use.
type Resolver struct {
	cfg  Config
	host Host
	env  environ
	// hostEnv is the host's environment without credentials.
	hostEnv []string
	sockets usualSockets
	goEnv   func() environ
	// mirrored holds a [mirrored] for each part of a cache that is kept up to date.
	mirrored sync.Map
	gitMemos *gitMemos
	// lastLook is the last call's look at the disk, and lastGitLook its look at repositories, unless those were large.
	lastLook, lastGitLook lastLook
	lastWeighing          atomic.Pointer[weighing]
	// fruitless holds each [fruitlessSearch].
	fruitless sync.Map
	indexes   *indexes
	// redactions holds a [redaction] for each file of settings among the secretStores.
	secretStores func() []secrets.Store
	redactions   sync.Map
}

// NewResolver returns a resolver for a deployment. It touches no file.
func NewResolver(cfg Config, host Host) *Resolver {
	env := parseEnviron(host.Environ)
	return &Resolver{
		cfg: cfg, host: host, env: env,
		hostEnv: scrub(host.Environ, cfg.EnvAllow),
		sockets: findUsualSockets(env).andAgents(host.AgentTemp), gitMemos: &gitMemos{},
		goEnv: sync.OnceValue(func() environ { return readGoEnv(env) }), indexes: &indexes{},
		secretStores: sync.OnceValue(func() []secrets.Store { return listSecrets(env, host.StateDir) }),
	}
}

// Getenv returns a variable of the environment that the resolver was made with.
func (r *Resolver) Getenv(name string) string { return r.env[name] }

// Resolve returns the policy and environment of one call, from the disk as it now is.
func (r *Resolver) Resolve(call Call) (Resolved, error) { return r.resolve(call, nil) }

// resolve refuses the aliased grants, which an earlier try found to be other names of restricted paths.
func (r *Resolver) resolve(call Call, aliased []sdk.Grant) (Resolved, error) {
	if _, err := sdk.ParseMode(string(call.Mode)); err != nil {
		return Resolved{}, err
	}
	s := r.survey(call)
	defer r.lastLook.keep(call.Root, s.disk, maxKeptNames)
	if err := s.checkRoot(); err != nil {
		return Resolved{}, err
	}
	caller := s.forCaller()
	out := Resolved{Policy: sdk.Policy{Mode: call.Mode, Root: call.Root}, HostEnv: caller.hostEnv, Standings: s.standings}
	switch {
	case call.Hook:
		out.HostEnv = s.hookEnv()
	case call.Escalated:
		out.HostEnv = caller.escalatedEnv()
	}
	s.admitAgent(&out)
	out.Policy.Limits = r.cfg.Limits.Tighten(call.Limits)
	if call.Mode == sdk.DangerFullAccess {
		out.Policy.RequireFull = r.cfg.RequireFull && !out.Policy.Limits.IsZero()
		s.guardSecrets(&out)
		return out, nil
	}

	s.grantRoots()
	cache := s.grantCache()
	s.grantGitFolders()
	s.protectControls()
	s.protectSetUps()
	s.protectLimits(out.Policy.Limits)
	s.protectConfigured()
	s.protectDefaults()
	s.uncoverReadable()
	openedInPassing := s.hideSecrets()
	out.matching = s.restrictMatches()
	out.Gaps = append(out.Gaps, out.matching.gaps...)
	s.hideBackups()
	s.protectAgentTemp()
	s.applyGrants(aliased)
	s.uncoverHarmless(openedInPassing)
	s.hideAgentHomes()
	s.confineAgent(&out)
	out.Policy.Network = s.network()
	s.noteOpenServices(&out)
	own := len(s.claims)
	s.coverOtherNames(&out)
	if g := s.aliasedGrant(s.claims[own:]); g != "" {
		return r.resolve(call, append(aliased, g))
	}

	rules, refused := r.weighAgain(call.Mode, s.claims)
	for _, rule := range refused {
		s.noteRefused(rule)
	}
	out.Policy.Rules, out.Opened = rules, opened(rules)
	if len(out.Opened) > 0 {
		// A read-only policy cannot have a writable rule. So a plugin gets a write grant under
		// read-only as a workspace-write policy with no other writable rule.
		out.Policy.Mode = sdk.WorkspaceWrite
	}
	out.Placeholders = s.neededPlaceholders(out.Policy)
	out.Policy.Patterns = s.withExceptions(out.matching, out.Policy)
	out.Policy.StandIns = standIns(openedInPassing, out.Policy)
	out.Policy.GitFolders = s.usableGitFolders(out.Policy)
	out.Policy.RequireFull = r.cfg.RequireFull
	out.Policy.Devices = s.devices(out.Policy)
	if cache != "" && !call.Hook {
		toolCache{s, cache, out.Policy}.seed()
		out.Env = toolCache{caller, cache, out.Policy}.environ()
	}
	s.guardSecrets(&out)
	out.Notes, out.Named = s.notes, s.named
	return out, out.Policy.Validate()
}

// survey is one call's look at the disk, and the claims that it leads to.
type survey struct {
	*Resolver
	disk
	call Call
	// cfg is the deployment's, with the call's own writable paths.
	cfg    Config
	places places
	claims []claim
	notes  []string
	named  []string
	// readable are the canonical entries of policy.readable.
	readable []string
	// keyPatterns are from [survey.hideKeysOneByOne].
	keyPatterns []sdk.Pattern
	// innerCheckouts are the worktrees of outside repositories in the workspace, and gitFolders those of every repository that was met.
	innerCheckouts []string
	gitFolders     []sdk.GitFolder

	standings      []Standing
	placeholders   []Placeholder
	grantedSockets []string
}

func (r *Resolver) survey(call Call) *survey {
	s := &survey{Resolver: r, disk: r.lastLook.take(call.Root), call: call, cfg: r.cfg, claims: make([]claim, 0, 80)}
	s.cfg.Writable = slices.Concat(r.cfg.Writable, call.Writable)
	s.places = s.writablePlaces(s.cfg, call.Root, r.env, call.Untrusted)
	if dir := CacheDir(r.host.StateDir, r.host.Environ); dir != "" {
		s.places = s.places.with(s.trace(dir).path)
	}
	if len(call.Grants) > 0 {
		s.places, s.standings = s.places.with(call.grantedForWriting()...), make([]Standing, len(call.Grants))
	}
	return s
}

func (s *survey) claim(path string, kind sdk.Kind, access sdk.Access, source sdk.Source, rank rank) {
	s.claims = append(s.claims, claim{Rule: sdk.Rule{Path: path, Access: access, Kind: kind, Source: source}, rank: rank})
}

// note records a remark for the user, once. Its arguments are paths.
func (s *survey) note(format string, paths ...string) {
	args := make([]any, len(paths))
	for i, path := range paths {
		args[i] = sdk.Visible(path)
	}
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

func (s *survey) noteRefused(rule sdk.Rule) {
	switch {
	case s.call.Mode != sdk.WorkspaceWrite:
	case rule.Exists():
		s.note("%s is not writable, because Cordon keeps its own state, config or programs there; move one of the two", rule.Path)
	default:
		s.note("%s is in policy.writable and does not exist, so it is left out; create it", rule.Path)
	}
}
