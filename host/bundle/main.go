// Command bundle is the cordon command and the standard plugins in one program, which is shipped as
// cordon. Its processes share their code on disk and in memory. Each of them is the command or one plugin.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/host/internal/cli"
	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/internal/timerslack"
	"github.com/cordon/cordon/plugins/standard"
)

func main() {
	// The name comes from the deployment file, by way of the arguments, and never from the target of a
	// link. All the plugins have the same checksum, so if a link chose the plugin, changing the link
	// could swap one for another unnoticed.
	for _, name := range os.Args[:min(2, len(os.Args))] {
		if serve := standard.Main(filepath.Base(name)); serve != nil {
			serve()
		}
	}
	if len(os.Args) == 1 && os.Getenv(wire.CookieKey) == wire.CookieValue {
		fmt.Fprintln(os.Stderr, `This program holds all of Cordon's standard plugins, and was not told which one to be. `+
			`Start it under the plugin's own name, or add args = ["NAME"] to the plugin's block.`)
		os.Exit(1)
	}
	timerslack.Widen()
	os.Exit(cli.Main(os.Args[1:]))
}
