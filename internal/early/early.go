// Package early sets up Go's runtime for each of the programs that share one binary. It is imported for that effect.
//
// By the time of main, initialising the other packages has cost what these settings save. A package that imports this little comes before them.
package early

import (
	"os"
	"runtime"

	"github.com/cordon/cordon/internal/timerslack"
)

func init() {
	if len(os.Args) == 0 {
		return
	}
	name := os.Args[0]
	for i := range name {
		if os.IsPathSeparator(os.Args[0][i]) {
			name = os.Args[0][i+1:]
		}
	}
	switch name {
	case "fs-sandbox", "permission-presets", "user-approval":
		// These have little to compute, and Go sets half a megabyte aside for each processor that it uses.
		runtime.GOMAXPROCS(1)
	case "cordon", "cordon-machine", "bash-sandbox", "sandbox-local", "snapshot-local":
		timerslack.Widen()
	}
}
