package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Agent is what a call adds when its program is a whole agent. Its paths are absolute.
type Agent struct {
	// Keys are the variables that pass although they look like credentials, and Unset those that do not pass.
	Keys, Unset []string
	// Readable adds to the deployment's list.
	Readable []string
	// Home is the agent's folder in [AgentsDir], or empty. Writable is the part of it that the
	// agent can write to, under either confined mode, and Fixed is what stays protected in that.
	Home, Writable string
	Fixed          []string
	// Theirs are the files and folders that agents use when they run unconfined, and Settings the files there that name scripts.
	Theirs, Settings []string
	// Temp is what those agents keep in the temp folders.
	Temp AgentTemp
	// SharesLogin says that the tokens which the agent renews are copied to the user's login.
	SharesLogin bool
}

// AgentsDir is the folder that holds the homes of confined agents.
func AgentsDir(stateDir string) string { return filepath.Join(stateDir, "agents") }

// ConfigDir returns Cordon's config folder, or "".
func (r *Resolver) ConfigDir() string { return r.host.ConfigDir }

// admitAgent gives the agent its own secrets. A credential block takes its variable out again later.
func (s *survey) admitAgent(out *Resolved) {
	a := s.call.Agent
	if a == nil {
		return
	}
	keys := without(s.host.Environ, func(name, _ string) bool { return !slices.Contains(a.Keys, name) })
	rest := without(out.HostEnv, func(name, _ string) bool { return slices.Contains(a.Keys, name) || slices.Contains(a.Unset, name) })
	out.HostEnv, out.Passed = slices.Concat(rest, keys), a.Keys
	s.cfg.Readable = slices.Concat(s.cfg.Readable, a.Readable)
}

// hideAgentHomes hides the homes whenever anything is hidden, since they hold copies of logins and settings.
func (s *survey) hideAgentHomes() {
	if !filepath.IsAbs(s.host.StateDir) || !s.cfg.Hides() {
		return
	}
	if r := s.trace(AgentsDir(s.host.StateDir)); r.kind == sdk.KindDir {
		rule := sdk.Rule{Path: r.path, Access: sdk.AccessHidden, Kind: sdk.KindDir, Source: sdk.SourceSecret}
		s.claims = append(s.claims, claim{Rule: rule, rank: rankAlways, unlinked: true})
	}
}

// confineAgent opens the agent's home, and protects what an unconfined agent would load.
func (s *survey) confineAgent(out *Resolved) {
	a := s.call.Agent
	if a == nil || a.Home == "" {
		return
	}
	for _, path := range a.Fixed {
		s.restrict(path, sdk.AccessRead, sdk.SourceAgentHome, rankProtect)
	}
	if s.writes() {
		s.protectUnconfinedAgents(a, out)
	}
	for path, access := range map[string]sdk.Access{a.Home: sdk.AccessRead, a.Writable: sdk.AccessWrite} {
		rule := sdk.Rule{Path: path, Access: access, Kind: sdk.KindDir, Source: sdk.SourceAgentHome}
		s.claims = append(s.claims, claim{Rule: rule, rank: rankApproved, unlinked: true})
	}
	if a.SharesLogin {
		out.Gaps = append(out.Gaps, sdk.GapAgentLogin)
	}
}

func (s *survey) protectUnconfinedAgents(a *Agent, out *Resolved) {
	protect := func(path string) route {
		r := s.trace(path)
		if s.places.cover(r.path) || slices.ContainsFunc(r.links, s.places.cover) {
			s.restrict(path, sdk.AccessRead, sdk.SourceAgentState, rankProtect)
		}
		// Agents keep checkouts among their own files, and those must stay usable as workspaces.
		opens := func(c claim) bool {
			wins := c.Path != r.path || c.rank > rankProtect
			return c.Access.Writable() && wins && sdk.Within(c.Path, r.path) && !strings.HasPrefix(c.Path, child(r.path, "worktree"))
		}
		if i := slices.IndexFunc(s.claims, opens); i >= 0 {
			s.note("%s is writable, and an agent that you run unconfined may load what is in it", s.claims[i].Path)
			out.Gaps = append(out.Gaps, sdk.GapAgentState)
		}
		return r
	}
	for _, path := range a.Theirs {
		if r := protect(path); r.kind == sdk.KindDir {
			s.protectAgentDir(s.call.Root, "user", r.path)
		}
	}
	for _, path := range a.Settings {
		s.protectAgentScripts(s.call.Root, path)
	}
	s.guardTemp(a.Temp, rankProtect, protect)
}
