package confined

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// mergeEnv keeps the last value of each name.
func mergeEnv(lists ...[]string) []string {
	merged, place := []string{}, map[string]int{}
	for _, entry := range slices.Concat(lists...) {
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

// codeVariables make a loader or an interpreter run code from the paths that they name.
var codeVariables = []string{
	"BASH_ENV", "ENV", "GCONV_PATH", "LOCPATH", "NODE_OPTIONS", "NODE_PATH",
	"PERL5LIB", "PERL5OPT", "PYTHONHOME", "PYTHONPATH", "RUBYLIB", "RUBYOPT",
}

// withholdEnv keeps from the runner, which starts unconfined, every variable through
// which it could load code that a command wrote. They are set again inside the sandbox.
func withholdEnv(argv, env []string, policy sdk.Policy) (inner, runnerEnv []string) {
	var withheld []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case strings.HasPrefix(name, "LD_"), strings.HasPrefix(name, "DYLD_"), slices.Contains(codeVariables, name):
			withheld = append(withheld, entry)
		case name == "PATH" && trustedPath(value, policy) != value:
			withheld, runnerEnv = append(withheld, entry), append(runnerEnv, "PATH="+trustedPath(value, policy))
		default:
			runnerEnv = append(runnerEnv, entry)
		}
	}
	if len(withheld) == 0 {
		return argv, env
	}
	if strings.Contains(argv[0], "=") {
		argv = throughShell(argv)
	}
	return slices.Concat([]string{"/usr/bin/env"}, withheld, argv), runnerEnv
}

func trustedPath(path string, policy sdk.Policy) string {
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
		dir = filepath.Clean(dir)
		return !filepath.IsAbs(dir) || sdk.Within(dir, policy.Root) || policy.Decide(dir).Access.Writable()
	})
	if len(dirs) == 0 {
		// An empty PATH means the working folder.
		return "/usr/bin:/bin"
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}
