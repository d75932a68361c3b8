// Command bash-container provides the shell seam in a Podman or Docker container.
package main

import (
	"context"

	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/plugins/internal/container"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

func main() {
	plugin.Serve(sdk.Plugin[sdk.Shell]{
		Name:    "bash-container",
		Version: version.String(),
		Schema:  container.Schema(),
		Configure: func(ctx context.Context, setup sdk.Setup) (sdk.Shell, error) {
			c, err := container.Open(ctx, setup)
			if err != nil {
				return nil, err
			}
			return newShell(c), nil
		},
	})
}
