package policy

import (
	"path/filepath"
	"slices"
	"strings"
)

// environ is an environment by name.
type environ map[string]string

func parseEnviron(list []string) environ {
	env := make(environ, len(list))
	for _, variable := range list {
		if name, value, ok := strings.Cut(variable, "="); ok {
			env[name] = value
		}
	}
	return env
}

// dir returns a variable that holds an absolute path, and otherwise "".
func (e environ) dir(name string) string {
	if filepath.IsAbs(e[name]) {
		return e[name]
	}
	return ""
}

// home returns a path in the home folder, or "" if there is none.
func (e environ) home(path string) string { return under(e.dir("HOME"), path) }

// dirOr returns the variable, or else its default in the home folder.
func (e environ) dirOr(name, inHome string) string {
	if dir := e.dir(name); dir != "" {
		return dir
	}
	return e.home(inHome)
}

func (e environ) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && e.dir("HOME") != "" {
		return e.home(rest)
	}
	return path
}

// under returns path in dir, or "" if dir is unknown.
func under(dir, path string) string {
	if dir == "" {
		return ""
	}
	return child(dir, filepath.FromSlash(path))
}

// credentialWords mark a name wherever they stand in it, as in PGPASSWORD and npm_config__authToken.
var credentialWords = [...]string{"KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"}

// ordinaryWords hold a credential word by accident. They excuse only themselves: KEYCLOAK_SECRET is still removed.
var ordinaryWords = [...]string{
	"GIT_CONFIG_KEY_", "COREPACK_INTEGRITY_KEYS",
	"KEYBIND", "KEYBOARD", "KEYCHAIN", "KEYCLOAK", "KEYDB", "KEYMAP", "KEYPAD", "KEYRING", "KEYSERVER", "KEYSPACE",
	"KEYSTONE", "KEYTIMEOUT", "KEYVAULT", "KEYWORD", "DONKEY", "HOCKEY", "HOTKEY", "MONKEY", "TURKEY", "VALKEY", "WHISKEY",
	"TOKENIZ", "TOKENIS", "TIKTOKEN", "SECRETARY",
}

// credential reports whether a variable's name says that it holds a credential.
func credential(name string) bool {
	name = strings.ToUpper(name)
	marked := func() bool {
		return slices.ContainsFunc(credentialWords[:], func(word string) bool { return strings.Contains(name, word) })
	}
	if !marked() {
		return false
	}
	for _, word := range ordinaryWords {
		name = strings.ReplaceAll(name, word, "_")
	}
	// A model's limits, such as MAX_OUTPUT_TOKENS, are counts.
	if strings.Contains("_"+name, "_MAX_") {
		name = strings.TrimSuffix(name, "_TOKENS")
	}
	return marked()
}

// scrub returns the environment without its credentials, except for the allowed names.
func scrub(list, allowed []string) []string {
	return without(list, func(name, _ string) bool { return credential(name) && !slices.Contains(allowed, name) })
}

// Withheld returns the sorted names of the variables that commands do not get, without those that are empty anyway.
func Withheld(list, allowed []string) (names []string) {
	for name, value := range parseEnviron(list) {
		if value != "" && credential(name) && !slices.Contains(allowed, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// without returns a copy that has no spare capacity, so that callers who append to it do not share.
func without(list []string, drop func(name, value string) bool) []string {
	return slices.Clip(slices.DeleteFunc(slices.Clone(list), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return drop(name, value)
	}))
}

// escalatedEnv leaves out the variables through which an escalated command would load files that
// confined code wrote. BASH_ENV is removed whatever it names, since bash expands its value first.
func (s *survey) escalatedEnv() []string {
	return without(s.hostEnv, func(name, value string) bool { return name == "BASH_ENV" || s.namesWritableCache(name, value) })
}

// hookEnv leaves out each variable that points into a cache which commands can write to.
func (s *survey) hookEnv() []string {
	caches := CacheDir(s.host.StateDir, s.host.Environ)
	return without(s.hostEnv, func(name, value string) bool {
		inCaches := func(dir string) bool { return strings.Contains(value, child(filepath.Clean(dir), "")) }
		return s.namesWritableCache(name, value) || caches != "" && (inCaches(caches) || inCaches(s.trace(caches).path))
	})
}

// namesWritableCache reports whether a variable moves a tool's cache to where confined commands can write.
func (s *survey) namesWritableCache(name, value string) bool {
	if !slices.ContainsFunc(cacheVariables[:], func(v cacheVariable) bool { return v.name == name }) {
		return false
	}
	// GOPATH is a list. The others are one folder, whose name may hold the separator.
	return value != "" && slices.ContainsFunc(append(filepath.SplitList(value), value), func(dir string) bool {
		r := s.trace(from(s.call.Root, dir))
		return s.places.cover(r.path) || s.places.holding(r.path) != "" || s.places.planted(r) != ""
	})
}
