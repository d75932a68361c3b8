// Command cordon runs a coding agent's commands and file edits inside a kernel-enforced sandbox.
package main

import (
	"os"

	"github.com/cordon/cordon/host/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
