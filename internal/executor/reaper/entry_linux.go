package reaper

import (
	"os"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/timerslack"
)

// Taking over in init spares these processes most of their binary's start-up. Go initialises packages in the order of
// their names, each once its imports are done. So importing net or path/filepath, even indirectly, would put this after gRPC.
func init() {
	if len(os.Args) != 1 {
		return
	}
	switch os.Args[0] {
	case reaperName:
		become(serveAlone)
	case machineName:
		become(serveMachine)
	}
}

func become(role func()) {
	runtime.LockOSThread()
	if !startedByOwner(requestFD) || sealDescriptors() != nil {
		os.Exit(launch.FailureExit)
	}
	comm, _ := unix.BytePtrFromString(os.Args[0])
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(comm)), 0)
	role()
	os.Exit(0)
}

// sealDescriptors keeps from commands whatever descriptors Cordon's own parent leaked.
func sealDescriptors() error {
	if unix.CloseRange(requestFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return nil
	}
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

func serveAlone() {
	timerslack.WidenOthers()
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil {
		(&server{requests: socket{fd: requestFD}, control: os.NewFile(controlFD, "control")}).serve()
	}
}
