// Package permissionpresets provides the presets seam: names for pairs of a
// sandbox mode and an approval policy.
package permissionpresets

import (
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// Main serves the plugin permission-presets, and does not return.
func Main() {
	plugin.Serve(sdk.Plugin[sdk.Presets]{
		Name:    "permission-presets",
		Version: version.String(),
		// A preset sets both a mode and an approval policy, so it needs the plugins that give each an effect.
		Requires: []sdk.Requirement{{Seam: sdk.SeamApproval}, {Seam: sdk.SeamShell, Confining: true}},
		Schema: sdk.Schema{Blocks: []sdk.Block{{
			Name: "preset", Labelled: true,
			Doc: "A name for a mode and an approval policy. Defining any preset replaces the built-in presets.",
			Attributes: []sdk.Attribute{
				{
					Name: "sandbox", Type: sdk.TypeString, Required: true, Doc: "The mode.",
					OneOf: []string{string(sdk.ReadOnly), string(sdk.WorkspaceWrite), string(sdk.DangerFullAccess)},
				},
				{
					Name: "approval", Type: sdk.TypeString, Required: true, Doc: "The approval policy.",
					OneOf: []string{string(sdk.ApprovalAsk), string(sdk.ApprovalNever)},
				},
			},
		}}},
		Configure: configure,
	})
}
