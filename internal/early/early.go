// Package early sets up Go's runtime for each of the programs that share one binary. It is imported for that effect.
//
// By the time of main, initialising the other packages has cost what these settings save. A package that imports this little comes before them.
package early

import (
	"os"
	"runtime"
	"slices"

	"github.com/cordon/cordon/internal/timerslack"
)

func init() {
	switch role() {
	case "fs-sandbox", "permission-presets", "user-approval":
		// These have little to compute, and Go sets half a megabyte aside for each processor that it uses.
		runtime.GOMAXPROCS(1)
	case "cordon", "cordon-machine", "bash-sandbox", "sandbox-local", "snapshot-local":
		timerslack.Widen()
	}
}

// role returns the program's name, unless that is the command's and the first argument may name a plugin. Each plugin's
// name has a hyphen in the middle. The command loses only time by such a mistake, since its main widens the slack too.
func role() string {
	name := base(0)
	if plugin := base(1); name == "cordon" && plugin != "" && plugin[0] != '-' && slices.Contains([]byte(plugin), '-') {
		return plugin
	}
	return name
}

// base returns the last element of an argument, or "" if there is none.
func base(arg int) string {
	if arg >= len(os.Args) {
		return ""
	}
	path := os.Args[arg]
	start := len(path)
	for start > 0 && !os.IsPathSeparator(path[start-1]) {
		start--
	}
	return path[start:]
}
