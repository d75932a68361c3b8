package timerslack

import (
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// wide is also about how long a goroutine may wait for the monitor to free a processor that is held in a system call.
const wide = 500 * time.Microsecond

// usual is the slack that the process started with, in nanoseconds, or zero if it still has that.
var usual int

// Widen is for the start of a main function. From then on, every program must be started under [Usual].
// It does nothing in a program that uses cgo.
func Widen() {
	was, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	// With only one processor, a late monitor thread would let each blocking system call hold up everything else.
	if err != nil || was == 0 || was >= int(wide) || runtime.GOMAXPROCS(0) < 2 {
		return
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(wide), 0); errno == 0 {
		usual = was
	}
}

// Usual calls start, whose child processes get the slack that this one started with.
func Usual(start func()) {
	if usual != 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		set(usual)
		defer set(int(wide))
	}
	start()
}

func set(slack int) { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) }
