// Package fslocal is the fs plugin that reads and writes the host's files without enforcing a policy.
package fslocal

import (
	"context"

	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/plugins/internal/hostfs"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// Main serves the plugin fs-local, and does not return.
func Main() {
	plugin.Serve(sdk.Plugin[sdk.FS]{
		Name:      "fs-local",
		Version:   version.String(),
		Configure: func(context.Context, sdk.Setup) (sdk.FS, error) { return hostfs.Unfenced(), nil },
	})
}
