package audit

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/gitfiles"
	"github.com/cordon/cordon/internal/gitconfig"
)

// config is a config file, without the settings that are to be taken out of it.
type config struct {
	// name is the path by which git found it, whose folder its includes start from.
	name     string
	settings []gitconfig.Setting
}

// value returns the last setting of a name. A nil config has none.
func (c *config) value(shape string) string {
	if c != nil {
		for _, setting := range slices.Backward(c.settings) {
			if setting.Is(shape) {
				return setting.Value
			}
		}
	}
	return ""
}

func (s *survey) userConfigs() (files []*config) {
	for _, path := range gitfiles.UserConfigs(s.getenv) {
		if dir := s.resolve("/", filepath.Dir(path)); dir != "" {
			if file := s.configIn(dir, filepath.Base(path), repository{}); file != nil {
				files = append(files, file)
			}
		}
	}
	return files
}

// removedNote stands in a config file where a setting was.
const removedNote = "removed by Cordon, because git could run it outside the sandbox; the file beside this one that ends in " + keptSuffix + " has it"

// placeMark starts the part of a setting's identity that says which folder holds it. No name or value holds a NUL.
const placeMark = "\x00place"

func isPlace(part string) bool { return strings.HasPrefix(part, placeMark) }

// configIn judges a config file in a canonical folder, and returns what stays of it, or nil.
func (s *survey) configIn(dir, name string, r repository) *config {
	found := filepath.Join(dir, name)
	if file, known := s.configs[found]; known {
		return file
	}
	s.configs[found] = nil
	path, info := s.follow(dir, name)
	if path == "" || path == unknowable || info.IsDir() {
		return nil
	}
	// A setting is the user's only in the folder that had it, which may have been moved since.
	place := fmt.Sprint(placeMark, filestat.Identify(filepath.Dir(path)), filepath.Base(path))
	raw, _, err := s.read(path)
	if err != nil {
		if !s.allows(path, "unread", place, fmt.Sprint(filestat.StampOf(info))) {
			s.threaten(threat{path: path, what: "a config file that cannot be read"})
		}
		return nil
	}
	text := string(raw)
	settings, understood := gitconfig.Parse(text)
	file := &config{name: found}
	var removed []gitconfig.Setting
	var names []string
	for _, setting := range settings {
		identity := []string{"setting", place, setting.Name(), setting.Value}
		switch {
		case s.harmless(setting, r) || s.known(path, identity...):
			file.settings = append(file.settings, setting)
		case s.allows(path, identity...):
			// The user has just made this setting. The baseline lacks what it leads to, which is theirs too.
		default:
			if removed = append(removed, setting); len(names) < maxNamed && !slices.Contains(names, setting.Name()) {
				names = append(names, setting.Name())
			}
		}
	}
	if understood < len(text) && !s.allows(path, "damage", place, text) {
		names = append(names, "text that is not a valid setting")
	}
	if len(names) > 0 {
		safe := &content{[]byte(gitconfig.Without(text, understood, removed, removedNote)), info.Mode()}
		s.threaten(threat{path: path, what: strings.Join(names, ", "), safe: safe})
	}
	s.configs[found] = file
	return file
}

// maxNamed bounds the settings that one finding names.
const maxNamed = 8

// harmless adds what depends on the disk to [gitconfig.Setting.Harmless].
func (s *survey) harmless(setting gitconfig.Setting, r repository) bool {
	switch remote, local := setting.LocalRemote(); {
	case r.gitDir == "", !local && !setting.PlainPath():
	case local && slices.Contains(s.remoteDirs(r, remote), unknowable):
		return false
	case setting.Is("core.worktree"):
		// Git would check files out wherever this leads, so it must be the repository's own checkout.
		dir := s.resolve(r.gitDir, setting.Value)
		return dir == "" || dir != unknowable && s.gitDirOf(dir) == r.gitDir
	case setting.Is("submodule.*.gitdir"):
		dir := s.resolve(r.workdir(), setting.Value)
		return dir == "" || dir != unknowable && s.reach.covers(dir)
	}
	return setting.Harmless()
}
