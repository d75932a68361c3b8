// Package standard holds the standard plugins, for a program that is several of them.
package standard

import (
	_ "github.com/cordon/cordon/internal/early" // for the sake of start-up time and memory
	"github.com/cordon/cordon/plugins/internal/bashcontainer"
	"github.com/cordon/cordon/plugins/internal/bashlocal"
	"github.com/cordon/cordon/plugins/internal/bashsandbox"
	"github.com/cordon/cordon/plugins/internal/fscontainer"
	"github.com/cordon/cordon/plugins/internal/fslocal"
	"github.com/cordon/cordon/plugins/internal/fssandbox"
	"github.com/cordon/cordon/plugins/internal/permissionpresets"
	"github.com/cordon/cordon/plugins/internal/sandboxlocal"
	"github.com/cordon/cordon/plugins/internal/snapshotlocal"
	"github.com/cordon/cordon/plugins/internal/userapproval"
)

var plugins = map[string]func(){
	"bash-container":     bashcontainer.Main,
	"bash-local":         bashlocal.Main,
	"bash-sandbox":       bashsandbox.Main,
	"fs-container":       fscontainer.Main,
	"fs-local":           fslocal.Main,
	"fs-sandbox":         fssandbox.Main,
	"permission-presets": permissionpresets.Main,
	"sandbox-local":      sandboxlocal.Main,
	"snapshot-local":     snapshotlocal.Main,
	"user-approval":      userapproval.Main,
}

// Main returns the main function of the plugin with that name, or nil. That function does not return.
func Main(name string) func() { return plugins[name] }
