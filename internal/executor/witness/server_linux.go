package witness

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is struct seccomp_notif.
type notification struct {
	id         uint64
	pid, flags uint32
	number     int32
	arch       uint32
	pc         uint64
	args       [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// answer is the witness's reply to a call. Its zero value reports success without making the call.
type answer struct {
	errno unix.Errno
	// proceed lets the kernel make the call, and sent says that the reply has gone already.
	proceed, sent bool
}

var proceed = answer{proceed: true}

// result answers with the outcome of something that the witness did itself.
func result(err error) answer {
	if err == nil {
		return answer{}
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return answer{errno: errno}
	}
	return answer{errno: unix.EIO}
}

// Available returns why this process could not witness the calls of its descendant pid, or nil.
func Available(pid int) error {
	// A kernel with openat2 also has every seccomp feature that is needed.
	if fd, err := unix.Openat2(unix.AT_FDCWD, "/", &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}); err != nil {
		return fmt.Errorf("openat2 (Linux 5.6) is missing: %w", err)
	} else if err := unix.Close(fd); err != nil {
		return err
	}
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another pid namespace")
	}
	// Nothing is mapped at address 1, and the permission is checked first.
	if err := (call{pid: pid}).read(1, make([]byte, 1)); !errors.Is(err, unix.EFAULT) {
		return fmt.Errorf("a child's memory cannot be read: %w", err)
	}
	return nil
}

// Server answers one filter's notifications, for one command at a time.
type Server struct {
	listener int
	// proc and ownFDs are /proc and /proc/self/fd, kept open to shorten look-ups.
	proc, ownFDs  int
	guard, shared bool
	// caps are the file capabilities of the serving thread.
	caps uint32
	buf  [unix.PathMax]byte

	mu    sync.Mutex
	watch *Watch
	// expecting says that the only process under the filter is a launcher on standby.
	expecting bool
}

// Serve takes over a listener, and serves it until every process under its filter is gone.
func Serve(listener int, profile Profile) (*Server, error) {
	s := &Server{listener: listener, guard: profile.Guard, shared: profile.Shared, proc: -1, ownFDs: -1}
	var err error
	if s.proc, err = openPath(unix.AT_FDCWD, "/proc"); err == nil {
		s.ownFDs, err = openPath(s.proc, "self/fd")
	}
	if err != nil {
		closeAll(listener, s.proc)
		return nil, err
	}
	// Waking each side on the other's processor makes a round trip several times faster (Linux 6.6).
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	go s.serve()
	return s, nil
}

// serve closes the listener however it ends, after which every watched call fails.
func (s *Server) serve() {
	defer closeAll(s.listener, s.proc, s.ownFDs)
	// The thread gives up capabilities, so it is never unlocked, and ends with the goroutine.
	runtime.LockOSThread()
	var err error
	if s.caps, err = limitThread(fileCaps); err != nil {
		return
	}
	// Before Linux 6.11 receiving would block for good once the last process had gone, so each one is polled for.
	for ready, direct := false, kernelAtLeast(6, 11); ready || s.await(); {
		var n notification
		// This fails if a signal has interrupted the call since.
		err := s.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
		if ready = direct && err == nil; err == nil {
			s.reply(n.id, s.handle(&n))
		}
	}
}

// await waits for a notification, and is false when there can be no more.
func (s *Server) await() bool {
	waiting := []unix.PollFd{{Fd: int32(s.listener), Events: unix.POLLIN}}
	for waiting[0].Revents&(unix.POLLIN|unix.POLLHUP|unix.POLLNVAL) == 0 {
		_, _ = unix.Poll(waiting, -1)
	}
	return waiting[0].Revents&unix.POLLIN != 0
}

func kernelAtLeast(major, minor int) bool {
	var name unix.Utsname
	var have [2]int
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &have[0], &have[1])
	}
	return have[0] > major || have[0] == major && have[1] >= minor
}

func (s *Server) handle(n *notification) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watch
	if w == nil && s.expecting {
		return proceed
	}
	if w == nil {
		return answer{errno: unix.EPERM}
	}
	if w.started {
		w.ran = true
	} else if n.number != unix.SYS_EXECVE && n.number != unix.SYS_EXECVEAT {
		// The runner is still setting up.
		return proceed
	}
	w.git.settle()
	w.lastStreak, w.streak = w.streak, streak{}
	return handlerOf[n.number](call{Watch: w, id: n.id, pid: int(n.pid), args: n.args})
}

func (s *Server) reply(id uint64, a answer) {
	if a.sent {
		return
	}
	r := response{id: id, errno: -int32(a.errno)}
	if a.proceed {
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	// The kernel hands this processor to the caller at once, which Go's scheduler would mistake for a
	// blocking call. A raw system call avoids that.
	for errno := unix.EINTR; errno == unix.EINTR; {
		_, _, errno = unix.RawSyscall(unix.SYS_IOCTL, uintptr(s.listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r)))
	}
}

func (s *Server) control(request uintptr, arg unsafe.Pointer) error {
	return ioctl(s.listener, request, arg)
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

func openPath(dir int, path string) (int, error) {
	return unix.Openat(dir, path, unix.O_PATH|unix.O_CLOEXEC, 0)
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}
