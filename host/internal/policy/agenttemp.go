package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/cordon/cordon/sdk"
)

// AgentTemp is what agents that run unconfined keep in the temp folders, where commands can write too. Its paths are absolute.
type AgentTemp struct {
	// Loaded is what they load or run. The last element of each may be a glob.
	Loaded []string
	// SocketDirs hold their sockets, on which they take orders from whoever asks.
	SocketDirs []string
	// Scratchpads are the folders among Loaded in which Claude Code has a folder for each project, where it tells its model to work.
	Scratchpads []string
}

func (u usualSockets) andAgents(t AgentTemp) usualSockets {
	for _, dir := range t.SocketDirs {
		u.patterns = append(slices.Clip(u.patterns), child(dir, "*"))
	}
	return u
}

// guardTemp claims the globs at that rank, and calls protect for each path that commands could otherwise write.
func (s *survey) guardTemp(t AgentTemp, rank rank, protect func(path string) route) {
	for _, path := range slices.Concat(t.Loaded, t.SocketDirs) {
		dir, name := s.trace(filepath.Dir(path)), filepath.Base(path)
		// A private temp folder holds nothing of the user's.
		if s.cfg.Tmp == TmpPrivate && slices.Contains(tempDirs(s.env), filepath.Dir(path)) || !s.places.cover(dir.path) {
			continue
		}
		if !strings.Contains(name, "*") {
			protect(path)
			continue
		}
		s.claim(child(dir.path, name), sdk.KindPattern, sdk.AccessRead, sdk.SourceAgentState, rank)
		matches, _ := fs.Glob(os.DirFS(dir.path), name)
		for _, match := range matches {
			protect(child(dir.path, match))
		}
	}
}

// protectAgentTemp keeps a command from planting code for the unconfined agent that runs it.
// It runs after all else that restricts, so that a scratchpad reopens only what is closed here.
func (s *survey) protectAgentTemp() {
	t := s.host.AgentTemp
	if !s.writes() || len(t.Loaded) == 0 || s.call.Agent != nil {
		return
	}
	for _, path := range t.Scratchpads {
		dir := s.trace(path)
		if dir.kind != sdk.KindDir || s.call.Mode != sdk.WorkspaceWrite || s.places.planted(dir) != "" {
			continue
		}
		entries, _ := os.ReadDir(dir.path)
		project := claudeProject(s.call.Root)
		for _, e := range entries {
			// A subfolder or a worktree of the project has a longer name.
			if !e.IsDir() || !strings.HasPrefix(e.Name()+"-", project+"-") {
				continue
			}
			if pad := child(dir.path, e.Name()); s.guardOf(pad).Access == sdk.AccessWrite {
				s.claim(pad, sdk.KindDir, sdk.AccessWrite, sdk.SourceTemp, rankTemp)
			}
		}
	}
	s.guardTemp(t, rankDefault, func(path string) route { return s.byDefault(path, sdk.SourceAgentState) })
}

// claudeProject returns how Claude Code's name for a project's folder begins. A name that it cuts short goes on with a hash.
func claudeProject(root string) string {
	const longest = 200
	var name []byte
	for _, unit := range utf16.Encode([]rune(root)) {
		if r := rune(unit); r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			unit = '-'
		}
		name = append(name, byte(unit))
	}
	return string(name[:min(len(name), longest)])
}
