// Package procs finds the processes that belong to one test, by reading Linux's /proc.
package procs

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Process is a live process.
type Process struct {
	PID, Parent int
	Argv        []string
}

// Marked returns the processes that were started with a variable, given as
// NAME=value. Cordon's plugins and commands inherit the host's, so a variable that
// only one test sets finds exactly that test's processes, orphans included.
func Marked(variable string) []Process {
	var found []Process
	for _, pid := range all() {
		if !slices.Contains(fields(pid, "environ"), variable) {
			continue
		}
		if argv := fields(pid, "cmdline"); argv[0] != "" {
			found = append(found, Process{PID: pid, Parent: Status(pid, "PPid"), Argv: argv})
		}
	}
	return found
}

// Plugin returns the id of a host's plugin, or 0 if it is not running.
func Plugin(host int, name string) int {
	for _, pid := range all() {
		if Status(pid, "PPid") == host && filepath.Base(fields(pid, "cmdline")[0]) == name {
			return pid
		}
	}
	return 0
}

// Status returns a number from a process's status file, such as "Threads", or 0.
func Status(pid int, name string) int {
	status, _ := os.ReadFile(path(pid, "status"))
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.Atoi(strings.TrimSpace(line))
	return n
}

// Descriptors returns what each of a process's descriptors refers to.
func Descriptors(pid int) []string {
	var targets []string
	links, _ := filepath.Glob(path(pid, "fd/*"))
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// WantNone fails the test unless the marked processes are soon all gone.
func WantNone(t testing.TB, variable string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		left := Marked(variable)
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("these processes survived: %v", left)
		}
	}
}

func all() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func path(pid int, file string) string { return filepath.Join("/proc", strconv.Itoa(pid), file) }

func fields(pid int, file string) []string {
	data, _ := os.ReadFile(path(pid, file))
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}
