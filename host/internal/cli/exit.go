package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// Exit statuses. Those of run and exec follow timeout(1) and env(1), which
// leaves the low ones to the command.
const (
	statusFailed   = 1
	statusUsage    = 2
	statusTimedOut = 124
	statusRefused  = 125
	statusSignal   = 128
)

// exitStatus ends a command that has already said all that there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake in the command line.
type usageError struct{ error }

func (usageError) Unwrap() error { return sdk.ErrInvalidArgs }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// conclude reports err, and returns the exit status.
func conclude(ctx context.Context, cmd *cobra.Command, args []string, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	_, usage := errors.AsType[usageError](err)
	switch message := strings.TrimRight(err.Error(), "\n"); {
	case cmd.Name() == "run" && wantsJSON(cmd, args) && printJSON(host.Result{Err: err}.Facts()) == nil:
	case usage:
		notef("%s", message)
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	case sdk.CodeOf(err) == sdk.ErrInternal:
		notef("%s", message)
	default:
		notef("%s: %s", sdk.CodeOf(err), message)
	}

	if status, ok := interrupted(ctx); ok {
		return int(status)
	}
	switch {
	case cmd.Name() == "run" || cmd.Name() == "exec":
		return statusRefused
	case usage:
		return statusUsage
	}
	return statusFailed
}

// wantsJSON also looks past a bad flag, where parsing stopped.
func wantsJSON(cmd *cobra.Command, args []string) bool {
	if flag := cmd.Flag("json"); flag.Changed || cmd.Flags().NArg() > 0 {
		return flag.Value.String() == "true"
	}
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json")
}

// statusOf is the exit status that stands for a command's outcome.
func statusOf(outcome *host.Outcome) exitStatus {
	if outcome.TimedOut {
		return statusTimedOut
	}
	status := outcome.ExitCode
	if outcome.Signal != "" {
		status = statusSignal + signalNumber(outcome.Signal)
	}
	if outcome.OutputError != "" && (status == 0 || status == statusSignal+int(syscall.SIGPIPE)) {
		return statusRefused
	}
	return exitStatus(status)
}
