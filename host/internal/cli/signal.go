package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// stopSignals end a command in good order: plugins shut down, and nothing is left running.
var stopSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// signalled is the cause of a context that a signal ended.
type signalled struct{ signal syscall.Signal }

func (s signalled) Error() string { return "stopped by signal: " + s.signal.String() }

func untilSignal(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := catch(stopSignals...)
	go func() {
		select {
		case sig := <-signals:
			cancel(signalled{sig.(syscall.Signal)})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// catch leaves out the signals that the parent had ignored, as nohup does.
func catch(signals ...os.Signal) <-chan os.Signal {
	caught := make(chan os.Signal, 8)
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught
}

// surviveBrokenPipe turns a reader that went away into a failed write. The signal is caught and not
// ignored, because children would inherit an ignored signal.
func surviveBrokenPipe() { catch(syscall.SIGPIPE) }

// interrupted returns the exit status for the signal that ended ctx, if one did.
func interrupted(ctx context.Context) (exitStatus, bool) {
	cause, ok := errors.AsType[signalled](context.Cause(ctx))
	return exitStatus(statusSignal + int(cause.signal)), ok
}
