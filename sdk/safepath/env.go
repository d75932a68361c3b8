package safepath

import (
	"slices"
	"strings"
)

// codePrefixes and codeVariables make a loader, a shell or an interpreter run code from somewhere else.
var (
	codePrefixes  = []string{"LD_", "DYLD_", "BASH_FUNC_", "LUA_PATH", "LUA_CPATH", "LUA_INIT"}
	codeVariables = []string{
		"BASH_ENV", "ENV", "ZDOTDIR", "GCONV_PATH", "LOCPATH", "NODE_OPTIONS", "NODE_PATH",
		"PERL5LIB", "PERLLIB", "PERL5OPT", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "PYTHONPYCACHEPREFIX",
		"RUBYLIB", "RUBYOPT", "CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "PHPRC", "PHP_INI_SCAN_DIR",
	}
)

// Env splits an environment in two, for a program that must load nothing that a confined command wrote.
// The safe part lacks every variable that can name code to load, and its PATH is trustedPath, such as
// [Untrusted.Path] returns. The withheld part is the remaining variables, unchanged.
func Env(env []string, trustedPath string) (safe, withheld []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case loadsCode(name):
			withheld = append(withheld, entry)
		case name == "PATH" && value != trustedPath:
			safe, withheld = append(safe, "PATH="+trustedPath), append(withheld, entry)
		default:
			safe = append(safe, entry)
		}
	}
	return safe, withheld
}

func loadsCode(name string) bool {
	return slices.Contains(codeVariables, name) ||
		slices.ContainsFunc(codePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
