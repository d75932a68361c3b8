//go:build linux

// Package inside serves the shell and fs seams in a session's place, on its stdio, with the same runners, executor
// and file tools as the standard plugins. It is the plugins' half of the program cordon-inside.
package inside

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"

	"github.com/cordon/cordon/internal/protocol/duplex"
	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/plugins/internal/hostfs"
	"github.com/cordon/cordon/sdk"
)

// Options say how to serve.
type Options struct {
	// Activity, unless it is empty, is a file whose content changes every second while calls are made.
	Activity string
	// Boundary runs commands unconfined, with [sdk.GapUnconfined], if no runner works.
	Boundary bool
	// Outside is a TCP address that can be reached from the place unless its network is closed.
	Outside string
	// Untrusted is as in [sdk.Setup].
	Untrusted func() ([]string, error)
	// Consultant returns what answers the host's questions. It is called once, for the first of them.
	Consultant func(Tools) Consultant
}

// Tools are what the place confines commands with.
type Tools struct {
	// Sandbox says what would be enforced under a policy. Its argv is not for running.
	Sandbox sdk.Sandbox
	// Programs are started outside the sandbox, and must be protected.
	Programs []string
}

// Consultant answers [sdk.Places.Consult]. It is closed once the calls have ended.
type Consultant interface {
	Answer(ctx context.Context, question []byte) ([]byte, error)
	io.Closer
}

// Serve serves until stdin ends or goes silent, and then stops the commands that are running.
func Serve(options Options) error {
	stream, err := takeStdio()
	if err != nil {
		return err
	}
	busy := newActivity(options.Activity)
	// A connection that carries only file calls never starts a runner.
	s := &shell{options: options, busy: busy}
	s.start = sync.OnceValues(s.setUp)
	files := hostfs.Fenced()
	duplex.Serve(stream, func(server *grpc.Server) {
		wire.RegisterShell(server, func() (sdk.Shell, error) { return s, nil }, wire.NoDescriptors)
		wire.RegisterFS(server, func() (sdk.FS, error) {
			busy.begin()()
			return files, nil
		})
	})
	return s.close()
}

type stdio struct {
	io.ReadCloser
	io.Writer
}

// takeStdio moves stdin and stdout to where no child inherits them, and nothing prints to them.
func takeStdio() (io.ReadWriteCloser, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = null.Close() }()
	var moved [2]*os.File
	for fd := range moved {
		copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
		if err == nil {
			err = errors.Join(unix.Dup3(int(null.Fd()), fd, 0), unix.SetNonblock(copied, true))
		}
		if err != nil {
			return nil, err
		}
		moved[fd] = os.NewFile(uintptr(copied), "the connection")
	}
	return stdio{moved[0], moved[1]}, nil
}
