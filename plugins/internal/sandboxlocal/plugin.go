// Package sandboxlocal is the sandbox plugin for the machine that it runs on:
// namespaces, bubblewrap or Landlock on Linux, Seatbelt on macOS, or a runner of the operator's.
package sandboxlocal

import (
	"github.com/cordon/cordon/internal/timerslack"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// Main serves the plugin sandbox-local, and does not return.
func Main() {
	timerslack.Widen()
	plugin.Serve(sdk.Plugin[sdk.Sandbox]{
		Name:      "sandbox-local",
		Version:   version.String(),
		Schema:    schema,
		Configure: Configure,
	})
}
