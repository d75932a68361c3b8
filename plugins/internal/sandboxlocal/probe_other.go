//go:build !linux

package sandboxlocal

import (
	"context"

	"github.com/cordon/cordon/internal/executor/process"
)

func runLikeACommand(ctx context.Context, spec process.Spec) (process.Exit, error) {
	return runToEnd(ctx, process.Group, spec)
}

func hasMountSetattr() bool { return false }

// runInNamespaces is never reached, since the runner that needs it is missing here.
var runInNamespaces prober = runLikeACommand

// Nor is runAlone.
var runAlone prober = runLikeACommand
