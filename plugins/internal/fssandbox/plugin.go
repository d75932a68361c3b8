// Package fssandbox is the fs plugin that holds the file tools to the same policy as the shell.
package fssandbox

import (
	"context"
	"runtime"

	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/plugins/internal/hostfs"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// Main serves the plugin fs-sandbox, and does not return.
func Main() {
	// It has little to compute, and each further processor would keep half a megabyte for itself.
	runtime.GOMAXPROCS(1)
	plugin.Serve(sdk.Plugin[sdk.FS]{
		Name:      "fs-sandbox",
		Version:   version.String(),
		Configure: func(context.Context, sdk.Setup) (sdk.FS, error) { return hostfs.Fenced(), nil },
	})
}
