//go:build !linux && !darwin

package cli

import (
	"errors"
	"io"
	"os"
)

// There is no sandbox here, so there is no denial to ask about.

var userSignals []os.Signal

func signalNumber(string) int { return 0 }

func inForeground(*os.File) bool { return false }

func discardInput(*os.File) error { return errors.ErrUnsupported }

func readTerminal(tty *os.File) (io.Reader, func(), error) { return tty, func() {}, nil }
