// Command fs-local is the fs plugin that reads and writes the host's files without enforcing a policy.
package main

import "github.com/cordon/cordon/plugins/internal/fslocal"

func main() { fslocal.Main() }
