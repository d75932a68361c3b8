package policy

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/secrets"
	"github.com/cordon/cordon/internal/sshconfig"
	"github.com/cordon/cordon/sdk"
)

// maxSSHFiles bounds what is uncovered in ~/.ssh, since each file takes a mount.
const maxSSHFiles = 128

// sshFolder is what ssh needs of ~/.ssh in order to use an agent: its configuration, the known hosts and the public keys.
type sshFolder struct {
	// files hold no key. Some lie outside the folder, behind a link in it.
	files []route
	// listed are the canonical folders in which the configuration includes files by a pattern.
	listed []string
}

func (s *survey) surveySSH(at secret) *sshFolder {
	folder, paths := &sshFolder{}, []string{child(at.path, "config")}
	for i := 0; i < min(len(paths), maxSSHFiles); i++ {
		// A file that commands can write must not decide what is uncovered.
		if s.places.cover(s.trace(paths[i]).path) {
			continue
		}
		included, listed := sshconfig.Included(s.read(paths[i]), at.path, filepath.Dir(at.Path))
		for _, path := range included {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
		for _, dir := range listed {
			if r := s.trace(dir); sdk.Within(r.path, at.path) {
				folder.listed = append(folder.listed, r.path)
			} else if len(r.links) > 0 {
				folder.files = append(folder.files, onlyLinks(r))
			}
		}
	}
	entries, _ := list(at.path)
	for _, e := range entries {
		if path := child(at.path, e.Name()); secrets.IsPublicSSHFile(e.Name()) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	for _, path := range paths[:min(len(paths), maxSSHFiles)] {
		r := s.trace(path)
		if r.kind != sdk.KindFile || !r.mode.IsRegular() || s.isPrivateKey(r.path) {
			continue
		}
		if sdk.Within(r.path, at.path) {
			folder.files = append(folder.files, r)
		} else if len(r.links) > 0 {
			folder.files = append(folder.files, onlyLinks(r))
		}
	}
	return folder
}

// onlyLinks ends a route at its last link, so that uncovering it cannot uncover another store.
func onlyLinks(r route) route {
	return route{path: r.links[len(r.links)-1], kind: sdk.KindSymlink, links: r.links}
}

// isPrivateKey guards against a key with a public name, as after `Include *`.
func (s *survey) isPrivateKey(path string) bool {
	// The list of known hosts can be megabytes long.
	return !strings.HasPrefix(filepath.Base(path), "known_hosts") && secrets.HoldsPrivateKey(s.read(path))
}

// holds reports whether a canonical path is one of the harmless files, or a link on the way to one.
func (f *sshFolder) holds(path string) bool {
	return slices.ContainsFunc(f.files, func(r route) bool { return r.path == path || slices.Contains(r.links, path) })
}

// hideKeysOneByOne is for a configuration that has ssh list the folder itself, which then cannot be hidden whole.
// It reports whether that is so, and leaves a pattern for all else in the folder.
func (s *survey) hideKeysOneByOne(at secret) bool {
	if !slices.Contains(at.ssh.listed, at.path) || slices.Contains(s.named, at.path) || slices.Contains(s.readable, at.path) {
		return false
	}
	pattern := sdk.Pattern{Dir: at.path, Glob: "*", Access: sdk.AccessHidden, Source: sdk.SourceSecret}
	agent := s.trace(from(s.call.Root, s.env.dir("SSH_AUTH_SOCK")))
	entries, _ := list(at.path)
	for _, e := range entries {
		path := child(at.path, e.Name())
		isAgent := agent.mode&fs.ModeSocket != 0 && s.trace(path).path == agent.path
		if isAgent || at.ssh.holds(path) || s.holdsOnlyHarmless(at.ssh, path) {
			pattern.Except = append(pattern.Except, literalGlob(e.Name()))
		}
	}
	slices.Sort(pattern.Except)
	s.keyPatterns = append(s.keyPatterns, pattern)
	return true
}

// holdsOnlyHarmless reports whether dir is a folder that ssh lists, and in which there is no secret.
func (s *survey) holdsOnlyHarmless(folder *sshFolder, dir string) bool {
	if !slices.Contains(folder.listed, dir) {
		return false
	}
	entries, complete := list(dir)
	return complete && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		path := child(dir, e.Name())
		return !folder.holds(path) && (!e.Type().IsRegular() || s.isPrivateKey(path))
	})
}

func (s *survey) uncoverSSH(folder *sshFolder) {
	for _, r := range folder.files {
		s.uncoverAmongSecrets(r)
	}
	for _, dir := range folder.listed {
		if s.onlySecret(dir) && s.holdsOnlyHarmless(folder, dir) {
			s.uncoverName(dir, sdk.KindDir, sdk.SourceSecret)
		}
	}
}
