// Package examples holds the deployment file that is built into Cordon.
package examples

import _ "embed"

// Deploy is deploy.hcl: what applies when there is no deployment file. `cordon init` writes it with hide_secrets on.
//
//go:embed deploy.hcl
var Deploy string
