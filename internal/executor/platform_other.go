//go:build !linux

package executor

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"

	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/internal/executor/witness"
	"github.com/cordon/cordon/sdk"
)

// Without a reaper or a witness there is nothing to keep between commands.
type (
	cells struct{}
	cell  struct{}
)

func newCells(Options) *cells                                     { return &cells{} }
func (*cells) take(placement) (*cell, error)                      { return &cell{}, nil }
func (*cells) anticipate(Guess)                                   {}
func (*cells) close()                                             {}
func (*cell) witnessed() bool                                     { return false }
func (*cell) watch(witness.Subject) func(bool) witness.Account    { return nil }
func (*cell) start(spec process.Spec) (process.Tree, error)       { return process.Group(spec) }
func (*cell) release(string)                                      {}
func (*cell) switchboard() *switchboard                           { return nil }
func (*cell) pauseOnWrite(*os.File)                               {}
func localAddress(*os.File) netip.AddrPort                        { return netip.AddrPort{} }
func terminalArgv(cmd sdk.Command, bash string) ([]string, error) { return commandArgv(cmd, bash) }
func outputPaths([]*os.File) []string                             { return nil }
func isPlainPipe(*os.File) bool                                   { return false }

func callersGroup() *witness.Group { return &witness.Group{Scoped: true} }

func watchMounts() func() bool { return nil }

func impatient(_ context.Context, w io.Writer) (io.Writer, func()) { return w, func() {} }

var errLinuxOnly = errors.New("the runner asks for a kind of descriptor that only Linux has")

func openExactly(string) (*os.File, error)                { return nil, errLinuxOnly }
func listenerChannel() (*net.UnixConn, *os.File, error)   { return nil, nil, errLinuxOnly }
func receiveListener(*net.UnixConn) (net.Listener, error) { return nil, errLinuxOnly }

func askRunner(*net.UnixConn) socketSource                     { return nil }
func connectSocket(*os.File, netip.AddrPort) (net.Conn, error) { return nil, errLinuxOnly }

// ProbeWitness fails: only Linux has the witness.
func ProbeWitness() error { return errors.New("only Linux has it") }

// Spare is a helper process that was started ahead, of which there is none here.
type Spare struct{}

// Prestart does nothing.
func Prestart() Spare { return Spare{} }
