// Package bashsandbox is the shell plugin that runs each command under the deployment's sandbox.
package bashsandbox

import (
	"context"

	"github.com/cordon/cordon/internal/executor"
	"github.com/cordon/cordon/internal/timerslack"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/plugins/internal/bash"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

type config struct {
	Witness bool `json:"witness"`
}

// Main serves the plugin bash-sandbox, and does not return.
func Main() {
	timerslack.Widen()
	// It loads while the host is still connecting.
	spare := executor.Prestart()
	plugin.Serve(sdk.Plugin[sdk.Shell]{
		Name:     "bash-sandbox",
		Version:  version.String(),
		Requires: []sdk.Requirement{{Seam: sdk.SeamSandbox}},
		Schema: sdk.Schema{Attributes: []sdk.Attribute{
			{Name: "witness", Type: sdk.TypeBool, Doc: "Watch system calls to report denials exactly. Default: true."},
		}},
		Configure: func(_ context.Context, setup sdk.Setup) (sdk.Shell, error) {
			c := config{Witness: true}
			if err := setup.Decode(&c); err != nil {
				return nil, err
			}
			return bash.Confined(setup, executor.Options{Witness: c.Witness, Spare: spare})
		},
	})
}
