// Package examples holds the deployment file that is built into Cordon.
package examples

import _ "embed"

// Deploy is deploy.hcl: what applies when there is no deployment file, and what `cordon init` writes.
//
//go:embed deploy.hcl
var Deploy string
