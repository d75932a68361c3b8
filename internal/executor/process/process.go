// Package process runs a process tree to its end: pipes, timeout, and stopping.
package process

import (
	"context"
	"os"
	"syscall"
	"time"
)

// Spec is a process to start.
type Spec struct {
	// Argv[0] is an absolute path.
	Argv, Env []string
	Dir       string
	// Files become descriptors 0, 1, 2 and so on.
	Files []*os.File
	// Wrapped is the number of words at the end of Argv that are the command itself. The words before
	// them are a runner.
	Wrapped int
	// Terminal keeps the caller's session and process group. Otherwise the process leads a new group, in another session.
	Terminal bool
	// Contain ends every descendant with the process, where the platform can, and not only its group.
	Contain bool
	// Pauses says that the process is a runner that will be paused once its command has ended, so that
	// the reaper can see what the command left running.
	Pauses bool
	// Cgroup, if set, is the handle of a group that the process is in before its program starts. Only a reaper takes one.
	Cgroup string
}

// Tree is a started process and its descendants.
type Tree interface {
	// Signal sends sig to the command's processes. It spares a runner that only
	// waits for the command, which would take the command down with it at once.
	Signal(sig syscall.Signal)
	// Forward sends sig to the command's first process alone.
	Forward(sig syscall.Signal)
	// Wait is called once. It returns when the process has ended and what it left is gone.
	Wait() (Exit, error)
}

// Starter starts a tree. If the program could not be run, the error is a bare [syscall.Errno].
type Starter func(Spec) (Tree, error)

// Exit is how a process ended.
type Exit struct {
	Code int
	// Signal is zero unless one killed the process.
	Signal   syscall.Signal
	TimedOut bool
	// Sent is the last signal that was sent to stop the tree, if any.
	Sent syscall.Signal
	// Left is what was still running, and was ended. Only a reaper finds out.
	Left *Leftovers
}

// Leftovers counts processes, and has the command lines of the first few.
type Leftovers struct {
	Count    int
	Commands []string
}

// ExitOf decodes a wait status.
func ExitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// Supervise waits for a tree, and stops it when ctx ends or a timeout other than zero passes. It kills one that outlasts the grace.
func Supervise(ctx context.Context, tree Tree, timeout, grace time.Duration) (Exit, error) {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}

	ended, stopped := make(chan struct{}), make(chan Exit, 1)
	disarm := context.AfterFunc(limited, func() {
		stop := Exit{TimedOut: ctx.Err() == nil, Sent: syscall.SIGTERM}
		tree.Signal(stop.Sent)
		select {
		case <-ended:
		case <-time.After(grace):
			stop.Sent = syscall.SIGKILL
			tree.Signal(stop.Sent)
		}
		stopped <- stop
	})

	exit, err := tree.Wait()
	close(ended)
	if !disarm() {
		stop := <-stopped
		exit.TimedOut, exit.Sent = stop.TimedOut, stop.Sent
	}
	return exit, err
}
