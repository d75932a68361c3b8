package executor

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// mergeEnv keeps the last value of each name.
func mergeEnv(lists ...[]string) []string {
	all := slices.Concat(lists...)
	merged, place := make([]string, 0, len(all)), make(map[string]int, len(all))
	for _, entry := range all {
		name, _, _ := strings.Cut(entry, "=")
		if i, seen := place[name]; seen {
			merged[i] = entry
			continue
		}
		place[name] = len(merged)
		merged = append(merged, entry)
	}
	return merged
}

func getenv(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func configHome(env []string) string {
	dir := getenv(env, "XDG_CONFIG_HOME")
	if dir == "" {
		// The home folder may be behind a link, and denials have canonical paths.
		home, _ := filepath.EvalSymlinks(getenv(env, "HOME"))
		dir = filepath.Join(home, ".config")
	}
	return dir
}

// throughEnv returns what sets the variables inside the sandbox, and then runs argv.
func throughEnv(variables, argv []string) []string {
	if len(variables) == 0 {
		return argv
	}
	if strings.Contains(argv[0], "=") {
		argv = throughShell(argv)
	}
	return slices.Concat([]string{"/usr/bin/env"}, variables, argv)
}

// throughRunner does the same with no program in between, for a runner that has [sdk.FeatureVariables].
func throughRunner(variables, argv []string) (words []string) {
	for _, variable := range variables {
		words = append(words, launch.SetFlag, variable)
	}
	return append(words, argv...)
}

// runnerPath returns the PATH for the runner. It prefers the host's trusted PATH, because only the host
// knows what earlier commands could write.
func runnerPath(own string, cmd sdk.Command) string {
	if cmd.TrustedPath != "" {
		return cmd.TrustedPath
	}
	writable := []string{cmd.Policy.Root}
	for _, r := range cmd.Policy.Rules {
		if r.Access.Writable() {
			writable = append(writable, r.Path)
		}
	}
	return safepath.New(writable).Path(own)
}
