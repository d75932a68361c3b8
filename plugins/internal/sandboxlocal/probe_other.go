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

// These are never reached, since the runners that need them are missing here.
var runInNamespaces, runAlone prober = runLikeACommand, runLikeACommand
