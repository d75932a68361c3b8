package timerslack

// This package must import nothing that takes time to initialise.
import (
	"runtime"
	"syscall"
	"time"
)

// wide is also about how long a goroutine may wait for the monitor to free a processor that is held in a system call.
const wide = uintptr(500 * time.Microsecond)

// usual is the slack that the process started with, in nanoseconds, or zero if it still has that.
var usual uintptr

// Widen is for the start of a program. From then on, every other program must be started under [Usual].
// It does nothing in a program that uses cgo, or the second time.
func Widen() {
	// With only one processor, a late monitor thread would let each blocking system call hold up everything else.
	if runtime.GOMAXPROCS(0) > 1 {
		widen()
	}
}

// WidenOthers is [Widen] for a program in which one locked thread does all the work. That thread keeps the usual slack.
func WidenOthers() {
	if widen(); usual != 0 {
		set(usual)
	}
}

func widen() {
	was, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0)
	if errno != 0 || was == 0 || was >= wide {
		return
	}
	if _, _, errno := syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, wide, 0); errno == 0 {
		usual = was
	}
}

// Usual calls start, whose child processes get the slack that this one started with.
func Usual(start func()) {
	if usual != 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		set(usual)
		defer set(wide)
	}
	start()
}

func set(slack uintptr) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, slack, 0)
}
