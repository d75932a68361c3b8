// Command fs-sandbox is the fs plugin that enforces the same policy on the file tools as commands get.
package main

import "github.com/cordon/cordon/plugins/internal/fssandbox"

func main() { fssandbox.Main() }
