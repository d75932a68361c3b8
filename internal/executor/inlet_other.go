//go:build !linux

package executor

import (
	"context"
	"net"
)

// inlet leads nowhere: only on Linux has a command a network of its own.
type inlet struct{ _ bool }

func (*inlet) add(l net.Listener)                             { _ = l.Close() }
func (*inlet) close()                                         {}
func (*inlet) dial(context.Context, uint16) (net.Conn, error) { return nil, errLinuxOnly }
