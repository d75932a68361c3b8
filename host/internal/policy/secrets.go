package policy

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/secrets"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

const (
	// maxSettings is the longest file of settings that is searched for secrets. A longer one is taken to have some.
	maxSettings = 16 << 20
	// maxStandIn bounds the size of the stand-in for one file, which is sent with every call.
	maxStandIn = 64 << 10
)

func listSecrets(env environ, stateDir string) []secrets.Store {
	places := secrets.Places{State: stateDir, Getenv: func(name string) string { return env[name] }}
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		places.Account = account.HomeDir
	}
	return secrets.List(places)
}

// secretVariables are those that move a store.
var secretVariables = sync.OnceValue(secrets.Variables)

// stores returns the well-known stores. One is a secret if either Cordon's variables or the caller's name it.
func (s *survey) stores() []secrets.Store {
	stores, env := s.secretStores(), s.env
	if s.call.Environ != nil {
		env = parseEnviron(s.call.Environ)
	}
	if slices.ContainsFunc(secretVariables(), func(name string) bool { return env[name] != "" && env[name] != s.env[name] }) {
		stores = withStores(stores, listSecrets(env, s.host.StateDir)...)
	}
	isRelative := func(store secrets.Store) bool { return !filepath.IsAbs(store.Path) }
	if !slices.ContainsFunc(stores, isRelative) {
		return stores
	}
	anchored := slices.DeleteFunc(slices.Clone(stores), isRelative)
	for _, store := range stores {
		if isRelative(store) {
			for _, store.Path = range s.meanings(store.Path) {
				anchored = withStores(anchored, store)
			}
		}
	}
	return anchored
}

// withStores adds those whose paths are new, and leaves the first list as it is.
func withStores(stores []secrets.Store, more ...secrets.Store) []secrets.Store {
	stores = slices.Clip(stores)
	for _, store := range more {
		if !slices.ContainsFunc(stores, func(known secrets.Store) bool { return known.Path == store.Path }) {
			stores = append(stores, store)
		}
	}
	return stores
}

// secret is a store that holds secrets now, or would if it existed.
type secret struct {
	secrets.Store
	route
	// standIn is what its readers may have in its place.
	standIn string
	// ssh is set for ssh's folder, unless policy.hide covers that too.
	ssh *sshFolder
}

// findSecrets looks at each well-known store.
func (s *survey) findSecrets() (found []secret) {
	home := s.trace(from(s.call.Root, s.env.dir("HOME"))).path
	for _, store := range s.stores() {
		at := secret{Store: store, route: s.trace(store.Path)}
		// Skip what cannot be a store. A variable or a link may name /dev/null, or a folder that holds
		// much more than a store.
		if isKernelFile(at.path) || sdk.Within(home, at.path) || at.path == s.call.Root || slices.Contains(systemTemp, at.path) {
			continue
		}
		holds := true
		if store.Redact != nil {
			at.standIn, holds = s.redacted(at)
		} else if store.Kind == secrets.Logs {
			// One that [survey.makeHiddenFolders] could not make will hold nothing.
			holds = at.exists()
		}
		if holds {
			found = append(found, at)
		}
	}
	return found
}

// redaction is what a file of settings came to, for as long as it has the stamp.
type redaction struct {
	stamp   filestat.Stamp
	standIn string
	holds   bool
}

// redacted returns a file of settings without its secrets, and whether it holds any.
func (s *survey) redacted(file secret) (standIn string, holds bool) {
	if file.kind != sdk.KindFile || !file.mode.IsRegular() {
		return "", false
	}
	stamp := filestat.StampOf(s.lstat(file.path).info)
	known, _ := s.redactions.Load(file.Path)
	if last, ok := known.(redaction); ok && last.stamp == stamp {
		return last.standIn, last.holds
	}
	reliable := stamp.Reliable()
	now := redaction{stamp: stamp, holds: true}
	// A file with a NUL is in UTF-16, in which no secret would be found.
	if raw, err := regular.Read(file.path, maxSettings); err == nil && len(raw) < maxSettings && !slices.Contains(raw, 0) {
		content := string(raw)
		clean := file.Redact(content)
		if now.holds = clean != content; now.holds && len(clean) <= maxStandIn {
			now.standIn = clean
		}
	}
	if reliable {
		s.redactions.Store(file.Path, now)
	}
	return now.standIn, now.holds
}

// plainSettings returns the files of settings that hide_secrets leaves open only because they hold no secret, or do not exist.
func (s *survey) plainSettings() (plain []secrets.Store) {
	if !s.cfg.HideSecrets {
		return nil
	}
	for _, store := range s.stores() {
		if store.Redact == nil {
			continue
		}
		at := secret{Store: store, route: s.trace(store.Path)}
		if _, holds := s.redacted(at); !holds && !slices.Contains(s.named, at.path) && !slices.Contains(s.readable, at.path) {
			plain = append(plain, store)
		}
	}
	return plain
}

// Exposed returns the files of settings that have gained a secret since a call was resolved, and that it could therefore read.
func (r *Resolver) Exposed(call Resolved) (paths []string) {
	if len(call.matching.plainSettings) == 0 {
		return nil
	}
	s := &survey{Resolver: r, disk: disk{}}
	for _, store := range call.matching.plainSettings {
		at := secret{Store: store, route: s.trace(store.Path)}
		if _, holds := s.redacted(at); holds && call.Policy.Decide(at.path).Access != sdk.AccessHidden && !slices.Contains(paths, at.path) {
			paths = append(paths, at.path)
		}
	}
	return paths
}

// makeHiddenFolders makes those of Cordon's own folders that the call is to hide. A runner can hide only
// what exists, and another session may make the first log or snapshot while the command runs.
func (s *survey) makeHiddenFolders() {
	if !s.cfg.Hides() || !filepath.IsAbs(s.host.StateDir) {
		return
	}
	dirs := []string{SnapshotDir(s.host.StateDir), AgentsDir(s.host.StateDir)}
	if s.cfg.HideSecrets {
		for _, store := range s.stores() {
			if store.Kind == secrets.Logs {
				dirs = append(dirs, store.Path)
			}
		}
	}
	for _, dir := range dirs {
		if r := s.trace(dir); r.kind == sdk.KindMissing && s.places.planted(r) == "" && os.MkdirAll(r.path, 0o700) == nil {
			clear(s.disk)
		}
	}
}

// hideSecrets claims the well-known stores. It returns those that programs open in passing, unless policy.hide covers them too.
func (s *survey) hideSecrets() (opened []secret) {
	if !s.cfg.HideSecrets {
		return nil
	}
	found := s.findSecrets()
	for i, at := range found {
		// With a link of its own, a command could pass any file off as a settings file, and so get a stand-in of it.
		if len(at.Readers) == 0 || !at.exists() || s.guardOf(at.path).Access == sdk.AccessHidden || s.places.planted(at.route) != "" {
			continue
		}
		if at.Kind == secrets.SSH && at.kind == sdk.KindDir {
			found[i].ssh = s.surveySSH(at)
		}
		opened = append(opened, found[i])
	}
	for _, at := range found {
		if at.ssh != nil && s.hideKeysOneByOne(at) {
			continue
		}
		first := len(s.claims)
		s.restrictUnlessNamed(at.Path, sdk.AccessHidden, sdk.SourceSecret)
		// These are large, and nobody links to what is in them.
		for i := first; i < len(s.claims) && (at.Kind == secrets.Browser || at.Kind == secrets.Logs); i++ {
			s.claims[i].unlinked = true
		}
	}
	return opened
}

// uncoverHarmless claims what lies among the secrets but is not secret: ssh's public files, the
// session's own spills, and the sockets that commands are meant to use.
func (s *survey) uncoverHarmless(opened []secret) {
	if !s.cfg.HideSecrets {
		return
	}
	for _, at := range opened {
		if at.ssh != nil {
			s.uncoverSSH(at.ssh)
		}
	}
	// The model is told to read its own long outputs there.
	if s.call.Spills != "" {
		if r := s.trace(s.call.Spills); r.kind == sdk.KindDir && s.places.planted(r) == "" {
			s.uncoverAmongSecrets(r)
		}
	}
	for _, socket := range append([]string{s.env.dir("SSH_AUTH_SOCK")}, s.cfg.AllowSockets...) {
		r := s.trace(from(s.call.Root, socket))
		if r.mode&fs.ModeSocket != 0 && s.places.planted(r) == "" {
			s.uncoverAmongSecrets(r)
		}
	}
}

// uncoverAmongSecrets uncovers those names of a route that only hide_secrets hides.
func (s *survey) uncoverAmongSecrets(r route) {
	for _, link := range r.links {
		if s.onlySecret(link) {
			s.uncoverName(link, sdk.KindSymlink, sdk.SourceSecret)
		}
	}
	if s.onlySecret(r.path) {
		s.uncoverName(r.path, r.kind, sdk.SourceSecret)
	}
}

// onlySecret reports whether hide_secrets hides a path, and policy.hide does not name it or a folder above it.
func (s *survey) onlySecret(path string) bool {
	guard := s.guardOf(path)
	return guard.Access == sdk.AccessHidden && guard.Source == sdk.SourceSecret && !slices.ContainsFunc(s.claims, func(c claim) bool {
		return c.Source == sdk.SourceHide && c.Access == sdk.AccessHidden && c.Covers(path) && !slices.ContainsFunc(s.readable, func(open string) bool {
			return sdk.Within(path, open) && c.Covers(open)
		})
	})
}

// standIns returns one for each of the stores that is still hidden.
func standIns(opened []secret, p sdk.Policy) (all []sdk.StandIn) {
	for _, at := range opened {
		if rule := p.Decide(at.path); at.ssh != nil || rule.Access == sdk.AccessHidden && rule.Source == sdk.SourceSecret {
			all = append(all, sdk.StandIn{Path: at.path, Programs: at.Readers, Content: at.standIn})
		}
	}
	return all
}

// Secret is a well-known store of secrets that exists.
type Secret struct {
	// Path is canonical.
	Path string
	Kind secrets.Kind
}

// Secrets returns the well-known stores that exist, and a workspace's .env files, whether or not the deployment hides them.
func (r *Resolver) Secrets(root string) (found []Secret) {
	s := r.survey(Call{Root: root})
	add := func(at route, kind secrets.Kind) {
		if at.exists() && !slices.ContainsFunc(found, func(known Secret) bool { return known.Path == at.path }) {
			found = append(found, Secret{at.path, kind})
		}
	}
	for _, at := range s.findSecrets() {
		add(at.route, at.Kind)
	}
	for _, match := range r.indexes.search([]sdk.Pattern{secrets.DotEnvPattern(root)}).Matches {
		if at := s.trace(match.Path); at.kind == sdk.KindFile && !isKernelFile(at.path) {
			add(at, secrets.DotEnv)
		}
	}
	return found
}
