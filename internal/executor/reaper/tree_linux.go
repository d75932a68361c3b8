package reaper

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// command is what a reaper knows of the command that it runs.
type command struct {
	leader int
	// tail is the argv that a runner wraps, or empty without a runner.
	tail []string
	// stopping says that the command was told to end, and killed that its grace is over.
	stopping, killed bool
}

// signal sends sig to the command's processes, or only to its first.
func (c *command) signal(all []int, sig syscall.Signal, firstOnly bool) {
	c.stopping, c.killed = c.stopping || !firstOnly, c.killed || !firstOnly && sig == syscall.SIGKILL
	targets := slices.DeleteFunc(slices.Clone(all), func(pid int) bool { return sig != syscall.SIGKILL && c.isRunner(commandLine(pid)) })
	switch {
	case len(targets) == 0:
		// The runner is still setting up.
		targets = all
	case !firstOnly && slices.Contains(all, c.leader) && !slices.Contains(targets, c.leader):
		// Pause the runner. Otherwise it would exit with the command's first process, and cut short the
		// grace period of the others.
		_ = unix.Kill(c.leader, unix.SIGSTOP)
	}
	if firstOnly {
		targets = targets[:min(1, len(targets))]
	}
	for _, pid := range targets {
		_ = unix.Kill(pid, sig)
		if !firstOnly {
			// A stopped process would not act on TERM, so wake it.
			_ = unix.Kill(pid, unix.SIGCONT)
		}
	}
}

// isRunner knows any runner by its arguments, which end with the command's.
func (c *command) isRunner(commandLine string) bool {
	return len(c.tail) > 0 && strings.HasSuffix(commandLine, "\x00"+strings.Join(c.tail, "\x00")+"\x00")
}

// processes lists the command's, parents first. It must not run on the filtered thread.
func (s *server) processes() []int {
	if s.machine != nil {
		return withDescendants(s.machine.topProcesses(s))
	}
	return withDescendants(childLister()(os.Getpid()))
}

// anyLeft reaps the children that have ended, and reports whether any process of the command is left.
func (s *server) anyLeft() (left bool) {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|s.waitOptions(), nil)
		if pid == 0 {
			return true
		}
		if errors.Is(err, unix.ECHILD) {
			break
		}
	}
	if s.machine != nil {
		unfiltered(func() { left = len(s.machine.orphansOf(s)) > 0 })
	}
	return left
}

// How long a reaper looks at what a command left, before it names and ends that.
const (
	lingerPause = 4 * time.Millisecond
	// settled is how long the processes must all have been waiting, and maxSettling bounds the wait for that.
	settled     = 20 * time.Millisecond
	maxSettling = 250 * time.Millisecond
)

// The limits on naming what was left.
const (
	maxNamed    = 8
	maxNameSize = 200
)

// linger waits for the processes that outlive the first, or only for those in a group. If the command was told to end,
// they have the rest of its grace. Otherwise they have a moment to finish, or to load the program that they are named
// after, and linger returns the command lines of those that remain.
func (s *server) linger(group int) (left []string) {
	began := time.Now()
	for quiet := began; ; time.Sleep(lingerPause) {
		s.mu.Lock()
		c := s.command
		s.mu.Unlock()
		var now []string
		busy := false
		unfiltered(func() { now, busy = c.describe(s.processes(), group) })
		if busy || !slices.Equal(now, left) {
			quiet = time.Now()
		}
		switch left = now; {
		case len(left) == 0 || c.killed:
			return []string{}
		case !c.stopping && (time.Since(quiet) > settled || time.Since(began) > maxSettling):
			return left
		}
	}
}

func (c *command) describe(pids []int, group int) (lines []string, busy bool) {
	for _, pid := range pids {
		line, st := commandLine(pid), statOf(strconv.Itoa(pid))
		if !st.hasEnded() && !c.isRunner(line) && (group == 0 || st.group == group) {
			lines = append(lines, strings.TrimSpace(strings.ReplaceAll(line[:min(len(line), maxNameSize)], "\x00", " ")))
			busy = busy || st.isBusy()
		}
	}
	return lines, busy
}

// sweepPause gives killed processes time to go.
const sweepPause = 200 * time.Microsecond

// sweep kills until nothing is left. Each death hands that process's children to the reaper, or to its machine.
func (s *server) sweep() {
	for stuck := false; !stuck && s.anyLeft(); time.Sleep(sweepPause) {
		unfiltered(func() {
			s.group.Kill()
			stuck = !killAll(s.processes())
		})
	}
}

// killAll returns false if it could kill none of the processes, as when an unconfined command started
// them all as another user.
func killAll(pids []int) bool {
	progress := len(pids) == 0
	own, _ := unix.Getsid(0)
	for _, pid := range pids {
		// Killing the group as well catches a process that forks faster than it is listed.
		// A reaper that leads no session shares one with its owner, whose groups it must spare.
		if session, err := unix.Getsid(pid); err == nil && (session != own || own == os.Getpid()) {
			if group, err := unix.Getpgid(pid); err == nil && group > 1 && group != unix.Getpgrp() {
				_ = unix.Kill(-group, unix.SIGKILL)
			}
		}
		progress = !errors.Is(unix.Kill(pid, unix.SIGKILL), unix.EPERM) || progress
	}
	return progress
}
