package policy

import (
	"slices"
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

// Lookup returns the last value of a variable in an environment, or "".
func Lookup(list []string, name string) string { return parseEnviron(list)[name] }

// Closes reports whether a variable says where a store of secrets or a service's socket is. A Cordon that
// is started without it leaves that place open.
func Closes(name string) bool {
	return slices.Contains(slices.Concat(secretVariables(), socketVariables, busVariables, placeVariables), name)
}
