package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

func discardInput(tty *os.File) error {
	return unix.IoctlSetInt(int(tty.Fd()), unix.TCFLSH, unix.TCIFLUSH)
}
