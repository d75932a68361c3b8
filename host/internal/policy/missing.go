package policy

import (
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/sdk"
)

// writableKind returns what an entry of policy.writable is. One that is missing, and that
// no command could make for itself, gets a placeholder and is taken for a file or a folder by its name.
func (s *survey) writableKind(entry string, r route) sdk.Kind {
	if r.kind != sdk.KindMissing || s.call.Mode != sdk.WorkspaceWrite || r.barred != "" || !s.call.MakesWritable {
		return r.kind
	}
	if _, slipped := FindSlip(entry); slipped || isKernelFile(r.path) || slices.Contains(s.call.Unmakeable, r.path) {
		return r.kind
	}
	// Outside the home folder, a missing parent is not created, because it may be a disk that is not mounted.
	above, home := s.nearestExisting(r.path), s.env.dir("HOME")
	reachable := above.path == filepath.Dir(r.path) || home != "" && sdk.Within(above.path, s.trace(home).path)
	if above.kind != sdk.KindDir || !reachable || s.places.cover(above.path) {
		return r.kind
	}
	folder := entry[len(entry)-1] == '/' || !NamedLikeAFile(r.path)
	s.placeholders = append(s.placeholders, Placeholder{Path: r.path, Folder: folder})
	if folder {
		return sdk.KindDir
	}
	return sdk.KindFile
}

// fileName matches a name with an extension of letters, and the usual names of settings and history files.
var fileName = lazyre.New(`.\.[A-Za-z][A-Za-z0-9]{0,7}$|(rc|history|profile|[a-z]config|hosts|credentials)$|^\.zshenv$|^\.env($|[._~-])`)

// NamedLikeAFile reports whether a path that does not exist is more likely meant for a file than for a folder.
func NamedLikeAFile(path string) bool {
	name := filepath.Base(path)
	return fileName().MatchString(name) && !slices.Contains([]string{".d", ".git", ".app"}, filepath.Ext(name)) && name != "src"
}
