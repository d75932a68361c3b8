// Command bash-local is the shell plugin that confines nothing.
package main

import (
	"context"

	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/plugins/internal/bash"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

func main() {
	plugin.Serve(sdk.Plugin[sdk.Shell]{
		Name:    "bash-local",
		Version: version.String(),
		Configure: func(_ context.Context, setup sdk.Setup) (sdk.Shell, error) {
			return bash.Unconfined(setup)
		},
	})
}
