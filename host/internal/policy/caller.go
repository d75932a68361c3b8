package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// forCaller returns the survey that makes the command's variables. It sees the same disk and places
// as s, with the call's own environment if there is one. It must claim nothing.
func (s *survey) forCaller() *survey {
	if s.call.Environ == nil {
		return s
	}
	env := parseEnviron(s.call.Environ)
	caller := *s
	caller.Resolver = &Resolver{
		env: env, hostEnv: scrub(s.call.Environ, s.cfg.EnvAllow),
		goEnv: sync.OnceValue(func() environ { return readGoEnv(env) }),
	}
	return &caller
}

// meanings returns each absolute path that a variable's path is likely to stand for. Some programs expand a ~ themselves.
func (s *survey) meanings(path string) (paths []string) {
	if filepath.IsAbs(path) {
		return []string{path}
	}
	caller := parseEnviron(s.call.Environ)
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		paths = []string{s.env.home(rest), caller.home(rest)}
	} else {
		paths = []string{under(s.call.Root, path), under(s.call.Dir, path), under(s.env.dir("PWD"), path), under(caller.dir("PWD"), path)}
	}
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

// Lookup returns the last value of a variable in an environment, or "".
func Lookup(list []string, name string) string { return parseEnviron(list)[name] }

// Closes reports whether a variable says where a store of secrets or a service's socket is. A Cordon that
// is started without it leaves that place open.
func Closes(name string) bool {
	return slices.Contains(slices.Concat(secretVariables(), socketVariables, busVariables, placeVariables), name)
}
