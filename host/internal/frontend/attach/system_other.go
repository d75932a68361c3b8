//go:build !linux && !darwin

package attach

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
)

var errUnsupported = fmt.Errorf("%w: a host needs Linux or macOS", errors.ErrUnsupported)

var (
	stopSignals []os.Signal
	umask       os.FileMode
)

func peerOf(*net.UnixConn) (peer, error) { return peer{}, errUnsupported }
func openForWriting(*os.File) bool       { return false }
func readWithFiles(*net.UnixConn, []byte) (int, []*os.File, bool, error) {
	return 0, nil, false, errUnsupported
}
func writeWithFiles(*net.UnixConn, []byte, []*os.File) error { return errUnsupported }
func withShortPath(string, string, func(string) error) error { return errUnsupported }
func detach(*exec.Cmd) error                                 { return errUnsupported }
func redirect(int, *os.File) error                           { return errUnsupported }
func askToEnd(*os.Process) error                             { return errUnsupported }
