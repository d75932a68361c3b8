package process

import (
	"errors"
	"os"
	"syscall"
)

// Group fails: Cordon runs no commands on Windows.
func Group(Spec) (Tree, error) {
	return nil, errors.New("commands cannot be run on Windows; use WSL 2")
}

// SignalName describes a signal.
func SignalName(sig syscall.Signal) string { return sig.String() }

func splice(_, _ *os.File) error { return errors.ErrUnsupported }

func pending(*os.File) int64 { return 0 }
