//go:build !linux && !darwin

package client

import (
	"io"
	"net"
	"os"
	"syscall"
)

func socketPair() (*net.UnixConn, *os.File, error) {
	return nil, nil, &StartError{Cause: "cannot run on this platform, so no sandbox is available", Fix: "Use Linux, WSL 2 or macOS."}
}

func (*child) pass(io.Writer) uint64          { return 0 }
func processAttributes() *syscall.SysProcAttr { return nil }
func killGroup(int)                           {}
func resume(*os.Process)                      {}
func canHoldSockets(dir string) bool          { return dir == os.TempDir() }
