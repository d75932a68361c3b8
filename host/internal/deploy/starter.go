package deploy

import "github.com/cordon/cordon/examples"

// Starter returns the text of a new deployment file, for every command that writes one.
func Starter() string { return examples.Deploy }
