// Package fssandbox is the fs plugin that enforces the same policy on the file tools as commands get.
package fssandbox

import (
	"context"

	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/plugins/internal/hostfs"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// Main serves the plugin fs-sandbox, and does not return.
func Main() {
	plugin.Serve(sdk.Plugin[sdk.FS]{
		Name:      "fs-sandbox",
		Version:   version.String(),
		Configure: func(context.Context, sdk.Setup) (sdk.FS, error) { return hostfs.Fenced(), nil },
	})
}
