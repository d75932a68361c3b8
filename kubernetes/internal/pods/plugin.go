// Package pods gives each session a Kubernetes pod, for the plugins bash-kubernetes and fs-kubernetes.
//
// A place is a Job, named for its key, and an instance is the one pod of that Job that Cordon has claimed. The pod's
// first process ends it when it is idle, and the cluster then removes the Job with all that it owns.
package pods

import (
	"context"
	"log/slog"

	"k8s.io/klog/v2"

	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/plugins/places"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// The plugins' names.
const (
	ShellName = "bash-kubernetes"
	FSName    = "fs-kubernetes"
)

// ServeShell serves the plugin bash-kubernetes, and does not return.
func ServeShell() { serve(ShellName, shellSchema(), newMaker, places.Shell) }

// ServeFS serves the plugin fs-kubernetes, and does not return.
func ServeFS() { serve(FSName, fsSchema(), newVisitor, places.FS) }

func serve[T any](name string, schema sdk.Schema, open func(sdk.Setup) (*keeper, error), seam func(places.Keeper, string) T) {
	// What client-go would log also reaches the caller, as an error.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	plugin.Serve(sdk.Plugin[T]{
		Name: name, Version: version.String(), Schema: schema,
		Configure: func(_ context.Context, setup sdk.Setup) (none T, _ error) {
			k, err := open(setup)
			if err != nil {
				return none, err
			}
			return seam(k, k.api.world()), nil
		},
	})
}
