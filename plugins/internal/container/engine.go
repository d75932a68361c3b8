package container

import (
	"maps"
	"slices"
)

// engine is all that differs between engines: the arguments that make its CLI
// run a program in a container, with stdin attached and no terminal. The
// working folder, variables, signals and exit status are handled inside.
type engine func(container, user string) []string

func engines() map[string]engine {
	return map[string]engine{
		"docker": func(container, user string) []string {
			return slices.Concat([]string{"exec", "--interactive"}, userFlag(user), []string{container})
		},
		// Podman looks for its detach keys even in input that is not a terminal's.
		"podman": func(container, user string) []string {
			return slices.Concat([]string{"exec", "--interactive", "--detach-keys="}, userFlag(user), []string{container})
		},
	}
}

func engineNames() []string { return slices.Sorted(maps.Keys(engines())) }

func userFlag(user string) []string {
	if user == "" {
		return nil
	}
	return []string{"--user=" + user}
}
