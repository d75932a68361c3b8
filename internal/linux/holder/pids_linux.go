package holder

import (
	"math/rand/v2"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// FirstPids are random places for a pid namespace to count on from, as text. If every namespace counted from 1,
// commands that run at once would share /tmp/file.$$, and an old pid file would name a new process.
// The first is for a namespace with the most pids that Linux allows, and the second for one with its default.
type FirstPids [2][8]byte

// NewFirstPids chooses them.
func NewFirstPids() *FirstPids {
	var p FirstPids
	copy(p[0][:], strconv.Itoa(1_000_000+rand.IntN(3_000_000))+"\n")
	copy(p[1][:], strconv.Itoa(10_000+rand.IntN(20_000))+"\n  ")
	return &p
}

var lastPidFile = [32]byte([]byte("/proc/sys/kernel/ns_last_pid\x00\x00\x00\x00"))

// Set is for the namespace's first process. Where the kernel refuses, the namespace counts from 1.
//
//go:nosplit
//go:norace
func (p *FirstPids) Set() {
	// The path is absolute, so the folder does not matter.
	fd, _, errno := syscall.RawSyscall6(unix.SYS_OPENAT, 0, uintptr(unsafe.Pointer(&lastPidFile)), unix.O_WRONLY|unix.O_CLOEXEC, 0, 0, 0)
	if errno != 0 {
		return
	}
	for i := range p {
		if _, _, errno := syscall.RawSyscall6(unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(&p[i])), uintptr(len(p[i])), 0, 0, 0); errno == 0 {
			break
		}
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, fd, 0, 0, 0, 0, 0)
}
