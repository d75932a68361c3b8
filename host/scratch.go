package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// scratchParent is never trusted for programs, so a folder in it needs no record.
const scratchParent = "/tmp"

// makeScratch gives a read-only command a temp folder of its own, if the policy asks for that. An agent gets one unasked.
func (s *Session) makeScratch(p *plan, req request) error {
	asked := s.rt.deployment.Policy.Scratch && p.mode == sdk.ReadOnly
	if !asked && !ownTemp(req.agent, p.Policy) {
		return nil
	}
	if by := req.provider; by.World != sdk.HostWorld {
		s.notify("policy.scratch has no effect, because commands run in " + sdk.Visible(by.World))
		return nil
	}
	parent, err := filepath.EvalSymlinks(scratchParent)
	if err == nil {
		p.scratch, err = os.MkdirTemp(parent, "cordon-scratch-")
	}
	if err != nil {
		p.lent.giveBack()
		return sdk.NewError(sdk.ErrSandboxUnavailable, "the command's temp folder cannot be made, so it did not run").WithCause(err).
			WithFix("make room in %s, or unset policy.scratch", scratchParent)
	}
	dir := p.scratch
	p.lent = append(p.lent, func() { removeScratch(dir) })
	return nil
}

// removeScratch also removes folders from which a command took the permissions.
func removeScratch(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	// Another command may swap a name for a link, which a root does not follow out of itself.
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return
	}
	defer func() { _ = parent.Close() }()
	_ = fs.WalkDir(parent.FS(), filepath.Base(dir), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = parent.Chmod(name, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}

// commandPolicy is the policy that the shell is sent. The temp folder is one more rule in it, as a grant is, so a plugin needs no feature for it.
func (p plan) commandPolicy() sdk.Policy {
	sent := p.Policy
	if p.scratch != "" {
		sent.Mode = sdk.WorkspaceWrite
		sent.Rules = append(slices.Clone(sent.Rules), sdk.Rule{Path: p.scratch, Access: sdk.AccessWrite, Kind: sdk.KindDir, Source: sdk.SourceScratch})
		slices.SortFunc(sent.Rules, func(a, b sdk.Rule) int { return strings.Compare(a.Path, b.Path) })
	}
	return sent
}

// commandEnv is what a command gets on top of the host's environment.
func (p plan) commandEnv() []string {
	env := append(slices.Clone(p.Env), "CORDON_SANDBOX="+string(p.mode))
	if p.scratch != "" {
		env = append(env, "TMPDIR="+p.scratch)
	}
	if p.Policy.Mode == sdk.WorkspaceWrite {
		// Git's upkeep in the background would be killed with the call, and leave a lock that stops all later upkeep.
		const settings = "GIT_CONFIG_PARAMETERS"
		env = append(env, settings+"="+strings.TrimSpace(policy.Lookup(p.HostEnv, settings)+" 'gc.autodetach=false'"))
	}
	return env
}
