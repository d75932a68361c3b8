//go:build linux || darwin

package cli

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// userSignals mean whatever a program makes of them.
var userSignals = []os.Signal{unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}

func signalNumber(name string) int { return int(unix.SignalNum(name)) }

// inForeground reports whether a terminal can be read without being stopped for it. The query fails if
// the terminal is not this process's controlling terminal, and such a terminal can always be read.
func inForeground(tty *os.File) bool {
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

// terminalReader reads a terminal only when input is waiting, so that it can be
// called off. O_NONBLOCK would be simpler, but the parent shell shares that flag.
type terminalReader struct {
	tty *os.File
	// wake becomes readable on release.
	wake     *os.File
	mu       sync.Mutex // held for the length of a Read
	released bool
}

// readTerminal returns a reader of tty. When release returns, no read is in progress, and later ones get EOF.
func readTerminal(tty *os.File) (input io.Reader, release func(), err error) {
	wake, waker, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	r := &terminalReader{tty: tty, wake: wake}
	return r, sync.OnceFunc(func() {
		_ = waker.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.released = true
		_ = wake.Close()
	}), nil
}

func (r *terminalReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !r.released {
		ready, err := r.wait()
		if ready {
			return r.tty.Read(p)
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
	return 0, io.EOF
}

// wait uses select, because poll does not work on macOS's terminals.
func (r *terminalReader) wait() (ready bool, err error) {
	tty, wake := int(r.tty.Fd()), int(r.wake.Fd())
	var fds unix.FdSet
	fds.Set(wake)
	// A job in the background leaves the keyboard to the shell, and looks again now and then.
	timeout := &unix.Timeval{Usec: 200_000}
	if inForeground(r.tty) {
		fds.Set(tty)
		timeout = nil
	}
	if _, err := unix.Select(max(tty, wake)+1, &fds, nil, nil, timeout); err != nil {
		return false, err
	}
	if fds.IsSet(wake) {
		return false, io.EOF
	}
	return fds.IsSet(tty) && inForeground(r.tty), nil
}
