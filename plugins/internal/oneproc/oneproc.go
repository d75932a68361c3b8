// Package oneproc keeps the plugins that have little to compute to one processor, since Go sets
// half a megabyte aside for each that it uses. It is imported for that effect.
//
// By the time of main, initialising the other packages has spent that memory. A package that imports this little comes before them.
package oneproc

import (
	"os"
	"runtime"
	"strings"
)

func init() {
	if len(os.Args) == 0 {
		return
	}
	switch name := os.Args[0]; name[strings.LastIndexByte(name, os.PathSeparator)+1:] {
	case "fs-sandbox", "permission-presets", "user-approval":
		runtime.GOMAXPROCS(1)
	}
}
