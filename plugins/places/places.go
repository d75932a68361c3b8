// Package places builds the shell and fs seams on a [Keeper], for plugins that are not part of the standard install.
// Every call goes to cordon-inside in the session's place, over a connection that is kept open, and none is sent twice.
package places

import (
	"github.com/cordon/cordon/plugins/internal/remote"
	"github.com/cordon/cordon/sdk"
)

// Keeper makes and reaches one kind of place.
type Keeper = remote.Keeper

// Shell returns the shell seam on a keeper's places. It is also an [sdk.Places].
func Shell(keeper Keeper, world string) sdk.Shell { return remote.Shell(keeper, world) }

// FS returns the fs seam on a keeper's places.
func FS(keeper Keeper, world string) sdk.FS { return remote.FS(keeper, world) }
