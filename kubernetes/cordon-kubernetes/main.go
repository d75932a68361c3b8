// Command cordon-kubernetes is the plugins bash-kubernetes and fs-kubernetes in one program, as they are shipped.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/kubernetes/internal/pods"
)

func main() {
	// As in the standard program, the name comes from the arguments and never from the target of a link.
	for _, name := range os.Args[:min(2, len(os.Args))] {
		switch filepath.Base(name) {
		case pods.ShellName:
			pods.ServeShell()
		case pods.FSName:
			pods.ServeFS()
		}
	}
	fmt.Fprintf(os.Stderr, "This program holds Cordon's plugins %s and %s, and was not told which one to be. "+
		"Start it under the plugin's own name, or add args = [\"NAME\"] to the plugin's block.\n", pods.ShellName, pods.FSName)
	os.Exit(1)
}
